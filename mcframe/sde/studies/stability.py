"""Mean-square stability, after Saito and Mitsui (1996), "Stability analysis of numerical schemes
for stochastic differential equations".
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from mcframe.analysis import Estimate
from mcframe.core import arguments
from mcframe.core.compiler import Program
from mcframe.core.components import cleaned
from mcframe.core.errors import CompileError, InterpreterWarning, warn
from mcframe.core.state import State
from mcframe.sde.calculus import Converted, in_sense_of
from mcframe.sde.coefficients import Coefficients
from mcframe.sde.grid import Grid, interval
from mcframe.sde.integrator import Integrator
from mcframe.sde.models import GeometricBrownianMotion
from mcframe.sde.simulator import Simulator
from mcframe.sde.studies.batches import Cohort, Means, slope_weights

NEAR_ZERO = 2.0**-60  # a step that isn't linear in x, like a tamed one, is linearised at 0
MOST_TIMES = 50
FEWEST_DOF = 20  # for a mean square to rest on more than a handful of paths


@attrs.frozen(eq=False, repr=False)
class StabilityRegion:
    """What one step does to E[X²] on the Itô equation dX = mu X dt + sigma X dW.

    Attributes:
        scheme: The integrator, as text.
        rate: The values of mu dt.
        variance: The values of sigma² dt. The equation is stable where 2 rate + variance < 0.
        growth: The factor on E[X²], shaped (variance, rate); NaN where the step can fail.
    """

    scheme: str
    rate: np.ndarray
    variance: np.ndarray
    growth: np.ndarray

    @property
    def stable(self) -> np.ndarray:
        return self.growth < 1

    def __repr__(self) -> str:
        return f"StabilityRegion({self.scheme}, stable at {self.stable.mean():.0%} of its points)"


def stability_region(
    integrator: Integrator, rate: Any = None, variance: Any = None
) -> StabilityRegion:
    """Apply any scheme's step to the linear equation, and integrate over the noise by quadrature.

    `rate` (mu dt) and `variance` (sigma² dt) are numbers or lists: by default -5 to 1 and 0 to 5.
    """
    arguments.instance_of("integrator", integrator, Integrator)
    rate = _axis("rate", np.linspace(-5, 1, 181) if rate is None else rate)
    variance = _axis("variance", np.linspace(0, 5, 126) if variance is None else variance)
    if variance.min() < 0:
        raise ValueError(f"variance is sigma² dt, and can't be negative: {variance.min()}.")
    integrator, example = cleaned(integrator), GeometricBrownianMotion(-1.0, 1.0)
    integrator.check(Coefficients.of(in_sense_of(example, integrator.stratonovich), 0.0, 1.0, 1.0))
    mu, sigma = np.meshgrid(rate, np.sqrt(variance))
    table = State.wrapping({"mu": mu.ravel(), "sigma": sigma.ravel(), "growth": 0 * mu.ravel()}, 1)
    nodes = _quadrature(integrator.uses_area)
    try:
        Program(_fill_growth, table, nodes, integrator)()
    except CompileError as problem:
        warn(f"The interpreter runs the step, much more slowly. {problem}", InterpreterWarning)
        _fill_growth(table, nodes, integrator)
    return StabilityRegion(repr(integrator), rate, variance, table.growth.reshape(mu.shape))


def _axis(name: str, values: Any) -> np.ndarray:
    axis = np.atleast_1d(arguments.finite_array(name, values))
    if axis.ndim > 1 or not axis.size:
        raise ValueError(f"{name} must be a number or a list of numbers, not {values!r}.")
    return axis


def _quadrature(uses_area: bool) -> State:
    """Gauss-Hermite nodes for dw and dh. Their counts are even, so that signs are fair coins."""
    dw, dw_weights = np.polynomial.hermite_e.hermegauss(32)
    dh, dh_weights = np.polynomial.hermite_e.hermegauss(6 if uses_area else 1)
    weights = np.outer(dw_weights, dh_weights).ravel() / (2 * math.pi)
    return State(dw=dw.repeat(len(dh)), dh=np.tile(dh / math.sqrt(12), len(dw)), weight=weights)


def _fill_growth(table: State, nodes: State, integrator: Any) -> None:
    for i in range(len(table.growth)):
        model = GeometricBrownianMotion(table.mu[i], table.sigma[i])
        sde = Coefficients(Converted(model) if integrator.stratonovich else model, 0.0)
        for k in range(len(nodes.dw)):
            noise = (nodes.dw[k], nodes.dh[k]) if integrator.uses_area else (nodes.dw[k],)
            factor = integrator.step(sde, 0.0, NEAR_ZERO, 1.0, *noise) / NEAR_ZERO
            table.growth[i] += nodes.weight[k] * factor**2


@attrs.frozen(eq=False, repr=False)
class MeanSquare:
    """E|X - about|² against time.

    Attributes:
        scheme: The integrator, as text.
        t: The times.
        mean_square: An `Estimate` for each time; inf once any path has failed.
        rate: The slope of its logarithm, over the later half of the trusted times.
        trusted: The times before any path fails, or a handful of paths make up the mean.
        failed: How many paths had failed by each time.
        seed: Repeats the study.
    """

    scheme: str
    t: np.ndarray
    mean_square: Estimate
    rate: Estimate
    trusted: np.ndarray
    failed: np.ndarray
    seed: int

    def __repr__(self) -> str:
        failed = f", {self.failed[-1]:,} paths failed" if self.failed[-1] else ""
        return f"MeanSquare({self.scheme}, rate {self.rate}{failed})"


def mean_square(
    simulator: Simulator,
    x0: Any,
    t_end: float,
    *,
    about: Any = 0.0,
    paths: int | None = None,
    t0: float = 0.0,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> MeanSquare:
    """Follow the mean square distance from the equilibrium `about`, on 100,000 paths by default.

    A negative `rate` says that the paths seen decay. Rarer ones may still explode.
    """
    arguments.instance_of("simulator", simulator, Simulator)
    ends, cohort = interval(t0, t_end), Cohort.of(x0, paths, 100_000, seed, threads, progress)
    about = arguments.finite_array("about", about)
    if about.shape not in ((), cohort.x.shape):
        raise ValueError(f"about must be shaped like x0, {cohort.x.shape}, not {about.shape}.")
    # Saving only where a step ends anyway leaves the steps, and so their stability, as they are.
    steps = Grid.through(ends, simulator.dt).length
    taken = np.append(np.arange(0, steps, -(-steps // MOST_TIMES)), steps)
    times, failed = np.interp(taken, [0, steps], ends), np.zeros(len(taken), int)

    def squares() -> Iterator[np.ndarray]:
        for batch in cohort.batches(len(times) * cohort.x.size):
            x = batch.run(simulator, t_end, t0=t0, save_at=times).x
            square = ((x - about) ** 2).reshape(batch.paths, len(times), -1).sum(axis=2)
            failed[:] += np.isnan(square).sum(axis=0)
            yield square

    means = Means.of(squares())
    means = attrs.evolve(means, value=np.where(failed > 0, math.inf, means.value))
    steady = (means.dof >= min(FEWEST_DOF, cohort.paths / 10)) | (times == times[0])
    trusted = np.logical_and.accumulate(np.isfinite(means.stderr) & steady)
    _warn_of_doubts(times, trusted, failed)
    estimate = means.estimate(reliable=bool(trusted.all()), dt=simulator.dt)
    rate = _rate(times, means, trusted)
    if failed[-1]:
        rate = Estimate(math.inf, math.nan, cohort.paths, reliable=False)
    return MeanSquare(
        repr(simulator.integrator), times, estimate, rate, trusted, failed, cohort.seed
    )


def _warn_of_doubts(times: np.ndarray, trusted: np.ndarray, failed: np.ndarray) -> None:
    if failed[-1]:
        warn(
            f"{failed[-1]:,} paths failed, the first by t = {times[(failed > 0).argmax()]:.6g}: "
            "the scheme's mean square is infinite from then on."
        )
    elif not trusted.all():
        warn(
            f"From t = {times[trusted.argmin()]:.6g} a handful of paths make up the mean square, "
            "which is then usually too low. The rate leaves those times out. Take more paths."
        )


def _rate(times: np.ndarray, means: Means, trusted: np.ndarray) -> Estimate:
    (usable,) = np.nonzero(trusted & (means.value > 1e-300))
    if len(usable) < 2:
        return Estimate(math.nan, math.nan, means.paths, reliable=False)
    used = usable[(len(usable) - 1) // 2 :]
    logs, covariance = means.logs(used)
    weights = slope_weights(covariance, times[used])
    stderr = math.sqrt(max(weights @ covariance @ weights, 0.0))
    return Estimate(weights @ logs, stderr, means.paths, dof=means.dof[used].min())
