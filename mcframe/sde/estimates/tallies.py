"""Sums over independent samples, which are taken in rounds and added in index order."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import attrs
import numpy as np

from mcframe.analysis import Estimate, Moments
from mcframe.analysis.pareto import pareto_k
from mcframe.core.errors import warn
from mcframe.sde.loop import LANES
from mcframe.sde.runs import Run

FIRST_PATHS = 2**12  # before any error bar is believed
TAIL_SAMPLES = 2**16


@attrs.frozen(eq=False)
class Tally:
    """A sample is a weighted sum of the values that some runs give to the path of one index."""

    terms: tuple[tuple[float, Run], ...]
    shaped: Callable[[np.ndarray], np.ndarray]  # makes samples of the sums, a row for each
    includes_start: bool = False  # whether the samples' first axis is time, from t0 on
    moments: Any = None
    tail: tuple[int, float] = (0, math.nan)  # under a control: some samples, and their Pareto shape

    @property
    def count(self) -> int:
        return 0 if self.moments is None else self.moments.count

    @property
    def steps(self) -> int:
        """In one sample, if no path stops early."""
        return sum(run.grid.length for _, run in self.terms)

    @property
    def control(self) -> Any:
        return self.terms[0][1].job.control

    def extended(self, count: int) -> Tally:
        """With samples up to this count. The present count must be a whole number of blocks."""
        tally, rows = self, min(self.terms[0][1].round, count - self.count)
        with ExitStack() as stack:
            sources = [
                (factor, stack.enter_context(run.valuing(rows, count - self.count)))
                for factor, run in self.terms
            ]
            for first in range(self.count, count, rows):
                paths = range(first, min(first + rows, count))
                with np.errstate(all="ignore"):
                    parts = [f(paths) if c == 1 else c * f(paths) for c, f in sources]
                    tally = tally._with(self.shaped(sum(parts[1:], parts[0])))
        return tally

    def _with(self, samples: np.ndarray) -> Tally:
        """Overwrites the samples."""
        columns = np.ascontiguousarray(samples.reshape(len(samples), -1).T)
        low, high = columns.min(axis=1), columns.max(axis=1)
        if not np.isfinite(high - low).all():
            bad = np.count_nonzero(~np.isfinite(columns).all(axis=0))
            raise ValueError(
                f"The value of {bad:,} of {self.count + len(samples):,} paths isn't finite. "
                + self.terms[0][1].job.tracker.if_not_finite
            )
        tail = self.tail
        if self.control and tail[0] < min(len(samples), TAIL_SAMPLES):
            tail = len(samples), _tail_shape(abs(columns).max(axis=0))
        mean = columns.mean(axis=1)
        columns -= mean[:, None]
        sums = [np.einsum(",".join(["ij"] * n) + "->i", *[columns] * n) for n in (2, 3)]
        columns *= columns
        rows = [0 * mean + len(samples), mean, *sums, np.einsum("ij,ij->i", columns, columns)]
        moments = Moments(np.reshape([*rows, low, high], (7, *samples.shape[1:])))
        moments = moments if self.moments is None else self.moments + moments
        return attrs.evolve(self, moments=moments, tail=tail)

    def estimate(self, dt: float | None, quiet: bool = False) -> Estimate:
        heavy = bool(self.control) and self.tail[1] > self.control.heaviest_tail
        if heavy and not quiet:
            warn(
                f"The weights are heavy-tailed (Pareto k = {self.tail[1]:.2f}), so the error bar "
                f"can't be trusted. {self.control.if_heavy}"
            )
        found = (_from_start if self.includes_start else Moments.estimate)(
            self.moments, dt, quiet=quiet or heavy
        )
        if self.control:  # a count of steered paths bounds no probability
            return attrs.evolve(found, event=False, reliable=found.reliable and not heavy)
        return found

    def to_error(self, stderr: float, most: int, dt: float | None) -> Estimate:
        """Add samples until every error bar is sound, and within `stderr`."""
        tally = self.extended(min(FIRST_PATHS, most))
        while True:
            found = tally.estimate(dt, quiet=True)
            growth = (np.max(found.stderr) / stderr) ** 2 if found.reliable else 4.0
            if growth <= 1:
                return found
            if tally.count == most:
                break
            tally = tally.extended(min(whole_blocks(tally.count * min(1.05 * growth, 16)), most))
        if found.reliable:
            warn(
                f"The budget of {most:,} paths gave a standard error of {np.max(found.stderr):.2g}"
                f". For {stderr:g}, raise it to about paths={1.1 * growth * most:.2g}."
            )
        return tally.estimate(dt)


def whole_blocks(paths: float) -> int:
    return math.ceil(paths / LANES) * LANES


def _from_start(moments: Moments, dt: float | None, *, quiet: bool) -> Estimate:
    """Values that all paths share at t0 are certain, where later they might hide a rare event."""
    table, certain = moments.table.copy(), moments.table[5] == moments.table[6]
    certain[1:] = False
    # They pass through the analysis as a normal sample, which raises no doubt.
    table[2:, certain] = np.array([1, 0, 3 / moments.count, -np.inf, np.inf])[:, None]
    found = Moments(table).estimate(dt, quiet=quiet)
    return attrs.evolve(found, stderr=np.where(certain, 0.0, found.stderr))


def _tail_shape(sizes: np.ndarray) -> float:
    sizes = sizes[sizes > 0]
    # A tail matters only if it carries the variance.
    if len(sizes) < 50 or np.sum((sizes / sizes.max()) ** 2) > 100:
        return math.nan
    return pareto_k(sizes / sizes.max())
