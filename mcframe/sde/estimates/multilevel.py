"""Estimates from runs with different steps along one Brownian path.

The algorithm is that of Giles (2015), "Multilevel Monte Carlo methods", section 3.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.analysis import Estimate
from mcframe.analysis.findings import MIN_HITS
from mcframe.core.errors import warn
from mcframe.core.printing import Table, Tabulated
from mcframe.core.running import Course
from mcframe.sde.estimates.estimators import at_end
from mcframe.sde.estimates.tallies import Tally, whole_blocks
from mcframe.sde.runs import Run

BIAS_SHARE = 0.25  # of the squared error
FIRST_LEVELS, FIRST_SAMPLES, NEW_SAMPLES = 3, 1024, 256


class Level(NamedTuple):
    """`mean` and `variance` are of f on the first level, and after that of the correction to it."""

    dt: float
    paths: int
    steps: int
    mean: Any
    variance: Any


@attrs.frozen(repr=False)
class MultilevelEstimate(Tabulated, Estimate):
    """An Estimate at the finest `dt` of its `levels`, with the size of the `bias` that is left."""

    bias: float = attrs.field(kw_only=True)
    levels: tuple[Level, ...] = attrs.field(kw_only=True, eq=False)

    @property
    def steps(self) -> int:
        """Of all paths, fine and coarse, had none stopped early."""
        return sum(level.steps for level in self.levels)

    @property
    def error(self) -> Any:
        """The root mean square error: the standard error and the bias together."""
        return np.hypot(self.stderr, self.bias)

    def _table(self) -> Table:
        rows = [[f"{level.dt:g}", f"{level.paths:,}", f"{level.steps:,}"] for level in self.levels]
        total = f"(root mean square error {np.max(self.error):.2g}, bias included)"
        return Table(f"Multilevel estimate: {self}", [["dt", "paths", "steps"], *rows], [total])


def _weak_order(run: Run) -> float:
    return min(run.job.integrator.weak_order or 1, run.job.tracker.weak_order)


def step_bias(run: Run, course: Course) -> Estimate:
    """Richardson's extrapolation, from steps a quarter as long."""
    fine, coarse = run.coupled(4)
    gain = 1 / (1 - 4.0 ** -_weak_order(run))
    return Tally(((-gain, fine), (gain, coarse)), at_end).of_count(run.paths, None, course)


def multilevel_estimate(run: Run, error: float, budget: int, course: Course) -> MultilevelEstimate:
    integrator = run.job.integrator
    if not integrator.follows_brownian_path:
        raise ValueError(
            f"{type(integrator).__name__} doesn't follow the Brownian path, so its levels can't be "
            "coupled. Use a scheme such as EulerMaruyama or Milstein."
        )
    # Where corrections shrink slowly, fewer levels that are further apart cost less.
    factor = 2 if (integrator.strong_order or 0) >= 1 else 4

    def level(number: int) -> Tally:
        own = run.branch(number, min(run.paths, 2**60 // (run.grid.length * factor**number)))
        if number == 0:
            return Tally(((1.0, own),), at_end)
        fine, coarse = own.refined(factor ** (number - 1)).coupled(factor)
        return Tally(((1.0, fine), (-1.0, coarse)), at_end)

    tallies = [level(number).extended(FIRST_SAMPLES, course) for number in range(FIRST_LEVELS)]
    while True:
        found = _combined(tallies, factor, _weak_order(run))
        course.keep(attrs.evolve(found, reliable=False))
        counts = np.array([tally.count for tally in tallies])
        wanted = _allocation(tallies, factor, (1 - BIAS_SHARE) * error**2)
        if np.all(wanted <= counts):
            if not found.reliable:
                wanted = 2 * counts
            elif found.bias <= math.sqrt(BIAS_SHARE) * error:
                return found
            else:
                tallies.append(level(len(tallies)))
                wanted = np.append(counts, NEW_SAMPLES)
        sizes = [
            whole_blocks(min(1.02 * more, 32 * tally.count or more)) if more > tally.count else 0
            for tally, more in zip(tallies, wanted, strict=True)
        ]
        if sum(max(n, t.count) * t.steps for t, n in zip(tallies, sizes, strict=True)) > budget:
            reached = f"an error of {np.max(found.error):.2g}" if found.reliable else "no sound bar"
            warn(
                f"The budget of {budget:.2g} steps can't reach an error of {error:g}: there is "
                f"{reached} so far. Raise budget=, or use a scheme of higher order."
            )
            return attrs.evolve(found, reliable=False)
        tallies = [t.extended(n, course) if n else t for t, n in zip(tallies, sizes, strict=True)]


def _allocation(tallies: list[Tally], factor: int, variance: float) -> np.ndarray:
    """The counts that reach this variance in the fewest steps."""
    variances = [np.max(tally.moments.table[2]) / tally.count for tally in tallies]
    for i in range(2, len(variances)):  # a few samples can miss what makes up a level's variance
        variances[i] = max(variances[i], variances[i - 1] / (2 * factor**2))
    costs = np.array([float(tally.steps) for tally in tallies])
    return np.sqrt(variances / costs) * np.sum(np.sqrt(variances * costs)) / variance


def _bias(corrections: list[float], factor: int, order: float) -> float:
    """The sum of the corrections to come, if they shrink as the last did, and never faster than
    the weak order allows. The last may be small by chance, so its forerunners count too."""
    last = np.array(corrections[:-5:-1])
    if last.min() > 0:
        rate = np.polyfit(np.arange(len(last)), np.log(last), 1)[0] / math.log(factor)
        order = min(max(rate, 0.5), order)
    shrinking = factor**order
    return float(np.max(last[:3] / shrinking ** np.arange(len(last[:3]))) / (shrinking - 1))


def _combined(tallies: list[Tally], factor: int, order: float) -> MultilevelEstimate:
    count, mean, m2, _, m4, _, _ = np.stack([tally.moments.table for tally in tallies], axis=1)
    variances = m2 / (count - 1)
    noise = np.sum(variances / count, axis=0)
    with np.errstate(all="ignore"):
        carriers = noise**2 / np.sum(m4 / count**4, axis=0)  # the samples that make up the variance
        ess = variances[0] / noise
    levels = tuple(
        Level(tally.terms[0][1].dt, tally.count, tally.count * tally.steps, *moments)
        for tally, *moments in zip(tallies, mean, variances, strict=True)
    )
    return MultilevelEstimate(
        mean.sum(axis=0),
        np.where(noise > 0, np.sqrt(noise), math.nan),
        ess,
        reliable=bool(np.all(carriers >= MIN_HITS)),
        dt=levels[-1].dt,
        bias=_bias([np.max(abs(level.mean)) for level in levels[1:]], factor, order),
        levels=levels,
    )
