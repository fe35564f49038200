"""The strong and weak order of a scheme on an equation, measured along shared Brownian paths."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from mcframe.analysis import Estimate
from mcframe.analysis.result import to_the_error
from mcframe.core import arguments
from mcframe.core.errors import warn
from mcframe.core.printing import Table, Tabulated
from mcframe.core.running.mapping import mapped
from mcframe.sde.coefficients import Coefficients
from mcframe.sde.grid import Grid, interval
from mcframe.sde.simulator import Simulator
from mcframe.sde.studies.batches import Batch, Cohort, Means, slope_weights

RESOLVED = 3  # standard errors between an error and 0, for its logarithm to mean something
ROUNDING = 1e-13  # differences under this fraction of the state are no error of the scheme's


@attrs.frozen(eq=False, repr=False)
class OrderStudy(Tabulated):
    """Errors against the step, and the slope of the one against the other on log axes.

    Attributes:
        kind: "strong" or "weak".
        scheme: The integrator's name.
        dt: The steps, longest first.
        error: An `Estimate` with an entry for each step. A weak error keeps its sign.
        order: The slope. Its error bar covers sampling, and a bend that the points show or
            could hide, since the order is the slope as dt goes to 0.
        used: Which errors were far enough from 0 to be fitted.
        seed: Repeats the study.
    """

    kind: str
    scheme: str
    dt: np.ndarray
    error: Estimate
    order: Estimate
    used: np.ndarray
    seed: int

    def _table(self) -> Table:
        order = " ± ".join(to_the_error(self.order.value, self.order.stderr))
        errors = map(to_the_error, self.error.value, self.error.stderr)
        rows = [
            [f"{dt:.4g}", *error, "" if used else "not fitted"]
            for dt, error, used in zip(self.dt, errors, self.used, strict=True)
        ]
        notes = [] if self.order.reliable else ["(unreliable)"]
        title = f"{self.scheme}: {self.kind} order {order}"
        return Table(title, [["dt", "error", "stderr", ""], *rows], notes)


def strong_order(
    simulator: Simulator,
    x0: Any,
    t_end: float,
    *,
    levels: int = 5,
    paths: int | None = None,
    reference: Simulator | None = None,
    t0: float = 0.0,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> OrderStudy:
    """The root-mean-square error at `t_end`, as the simulator's step is halved again and again.

    Each level is compared with the next, which shows the rate but can't show a wrong limit.
    To test that too, give a `reference`: a simulator that you trust, with a much shorter step
    or an exact one. There are 4,000 paths by default.
    """
    cohort = Cohort.of(x0, paths, 4000, seed, threads, progress)
    ladder = _Ladder.of(simulator, t0, t_end, levels, cohort)
    gaps = ladder.gaps(lambda states: states, reference)
    squares = Means.of((gap**2).reshape(*gap.shape[:2], -1).sum(axis=2) for gap in gaps)
    return ladder.study("strong", squares.root())


def weak_order(
    simulator: Simulator,
    f: Callable[[Any], Any],
    x0: Any,
    t_end: float,
    *,
    levels: int = 5,
    paths: int | None = None,
    exact: float | None = None,
    reference: Simulator | None = None,
    t0: float = 0.0,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> OrderStudy:
    """The error in the mean of the number f(X) at `t_end`, as the step is halved.

    It is measured from the `exact` mean, if you know it; else as in `strong_order`, where shared
    Brownian paths cancel most of the noise. There are 100,000 paths by default.
    """
    cohort = Cohort.of(x0, paths, 100_000, seed, threads, progress)
    ladder = _Ladder.of(simulator, t0, t_end, levels, cohort)
    if exact is None:
        gaps = ladder.gaps(lambda x: _one_each(mapped(f, x, threads), len(x)), reference)
        return ladder.study("weak", Means.of(gaps))
    if reference is not None:
        raise ValueError("Give exact or reference, not both.")
    exact = arguments.finite_number("exact", exact)
    seeds = np.random.default_rng(cohort.seed).integers(2**63, size=len(ladder.steps))
    means = [
        ladder.with_steps(simulator, steps).estimate(
            f,
            x0,
            t_end,
            paths=cohort.paths,
            t0=t0,
            seed=int(seed),
            threads=threads,
            progress=progress,
        )
        for steps, seed in zip(ladder.steps, seeds, strict=True)
    ]
    errors = _one_each(np.array([mean.value for mean in means]), len(means)) - exact
    variances = np.ravel([mean.stderr for mean in means]) ** 2
    dof = np.ravel([mean.dof for mean in means])
    return ladder.study("weak", Means(errors, np.diag(variances), cohort.paths, dof))


def _one_each(values: np.ndarray, count: int) -> np.ndarray:
    if values.size != count:
        raise ValueError(f"f must return one number, but its shape is {values.shape[1:]}.")
    if not np.isfinite(values).all():
        raise ValueError("f isn't finite at the end of some path, so it has no mean.")
    return values.ravel()


@attrs.frozen(eq=False)
class _Ladder:
    simulator: Simulator
    t0: float
    t_end: float
    steps: list[int]  # by level
    cohort: Cohort

    @classmethod
    def of(cls, simulator: Any, t0: Any, t_end: Any, levels: Any, cohort: Cohort) -> _Ladder:
        arguments.instance_of("simulator", simulator, Simulator)
        ends, levels = interval(t0, t_end), arguments.whole_number("levels", levels, least=3)
        fewest = Grid.through(ends, simulator.dt).length
        steps = [fewest * 2**level for level in range(levels)]
        return cls(simulator, ends[0], ends[1], steps, cohort)

    def with_steps(self, simulator: Simulator, steps: int) -> Simulator:
        return Simulator(simulator.sde, simulator.integrator, dt=(self.t_end - self.t0) / steps)

    def gaps(self, f: Callable[[Any], Any], reference: Simulator | None) -> Iterator[np.ndarray]:
        """f at each level less f at the next, or at the reference. Shaped (path, level, ...)."""
        finest = 2 * self.steps[-1], self.simulator
        if reference is not None:
            arguments.instance_of("reference", reference, Simulator)
            wanted = Grid.through(np.array([self.t0, self.t_end]), reference.dt).length
            halvings = max(math.ceil(math.log2(wanted / self.steps[-1])), 0)
            finest = self.steps[-1] * 2**halvings, reference
        for ends in self._ends([finest, *((n, self.simulator) for n in self.steps[::-1])]):
            values = np.stack([f(states) for states in ends[::-1]], axis=1)
            gap = values[:, :-1] - (values[:, 1:] if reference is None else values[:, -1:])
            yield np.where(abs(gap) > ROUNDING * abs(values[:, :-1]), gap, 0.0)

    def _ends(self, runs: list[tuple[int, Simulator]]) -> Iterator[list[np.ndarray]]:
        """For each batch, the final states of each run. The runs come finest first."""
        x, most = self.cohort.x, runs[0][0]
        shape = most, *Coefficients.of(self.simulator.sde, self.t0, x, self.t_end).noise_shape(x)
        uses_area = any(simulator.integrator.uses_area for _, simulator in runs)
        root = math.sqrt((self.t_end - self.t0) / most)
        for batch in self.cohort.batches(max(math.prod(shape), len(runs) * x.size)):
            rng, size = np.random.default_rng(batch.seed), (batch.paths, *shape)
            dw = rng.normal(0, root, size)
            dh = rng.normal(0, root / math.sqrt(12), size) if uses_area else None
            ends = []
            for steps, simulator in runs:
                while dw.shape[1] > steps:
                    dw, dh = _in_pairs(dw, dh)
                increments = (dw, dh) if simulator.integrator.uses_area else dw
                ends.append(self._end(self.with_steps(simulator, steps), batch, increments))
            yield ends

    def _end(self, simulator: Simulator, batch: Batch, increments: Any) -> np.ndarray:
        run = batch.run(
            simulator, self.t_end, t0=self.t0, save_at=self.t_end, increments=increments
        )
        if run.failed.any():
            raise FloatingPointError(
                f"A path failed at t = {np.nanmin(run.failure_time):.6g} with dt = "
                f"{simulator.dt:g}, so the error there is infinite. Begin with a shorter dt."
            )
        return run.x[:, 0]

    def study(self, kind: str, errors: Means) -> OrderStudy:
        dt = (self.t_end - self.t0) / np.array(self.steps)
        used = abs(errors.value) > RESOLVED * errors.stderr
        doubt = _doubt(errors, used)
        order = Estimate(math.nan, math.nan, errors.paths, reliable=False)
        if doubt:
            warn(f"The {kind} order can't be measured: {doubt}")
        else:
            dof = np.min(errors.dof, where=used, initial=math.inf)
            slope = _slope(dt[used], 0.5 if kind == "strong" else 1.0, *errors.logs(used))
            order = Estimate(*slope, errors.paths, dof=dof)
        scheme = type(self.simulator.integrator).__name__
        return OrderStudy(kind, scheme, dt, errors.estimate(), order, used, self.cohort.seed)


def _in_pairs(dw: np.ndarray, dh: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    """The increments and areas of the same Brownian paths over steps twice as long."""
    early, late = dw[:, ::2], dw[:, 1::2]
    return early + late, None if dh is None else (dh[:, ::2] + dh[:, 1::2]) / 2 + (early - late) / 4


def _doubt(errors: Means, used: np.ndarray) -> str:
    if not errors.value.any():
        return "the scheme is exact on this equation, to rounding."
    if used.sum() < 3:
        return (
            f"only {used.sum()} of the errors stand out from their noise, and a slope needs 3. "
            "Take more paths, or change the first dt."
        )
    if np.ptp(np.sign(errors.value[used])):
        return "the error changes its sign. Begin with a shorter dt."
    return ""


def _slope(
    dt: np.ndarray, power: float, logs: np.ndarray, covariance: np.ndarray
) -> tuple[float, float]:
    straight = slope_weights(covariance, np.log(dt))
    # Errors go as dt^order (1 + c dt^power). What the second term would change is error too.
    bend = slope_weights(covariance, np.log(dt), dt**power) - straight
    excess = max((bend @ logs) ** 2, bend @ covariance @ bend)  # as seen, or as noise could hide
    return straight @ logs, math.sqrt(max(straight @ covariance @ straight, 0.0) + excess)
