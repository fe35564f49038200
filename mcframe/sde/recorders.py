"""What the simulation loop keeps of its paths. These methods are compiled."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import call_user
from mcframe.core.state import State

Span = tuple[int, int]  # a block's first path, and how many it has


class Recorder:
    __slots__ = ()

    def after_step(self, block: State, paths: Span, steps: int) -> None:
        pass

    def at_stop(self, block: State, paths: Span, stop: int) -> None:
        pass

    def at_end(self, block: State, paths: Span, index: int) -> None:
        pass


@attrs.frozen(eq=False)
class Saving(Recorder):
    """Keeps the states at every step, or at the stops from `first_stop` on that `out` has room for."""

    out: State  # x, by path and time
    status: State  # failed_at, by path
    every_step: bool
    first_stop: int

    def after_step(self, block: State, paths: Span, steps: int) -> None:
        if self.every_step:
            self._save(block, paths, steps)

    def at_stop(self, block: State, paths: Span, stop: int) -> None:
        column = stop - self.first_stop
        if stop == 0 if self.every_step else 0 <= column < self.out.x.shape[1]:
            self._save(block, paths, column)

    def at_end(self, block: State, paths: Span, index: int) -> None:
        first, count = paths
        for lane in range(count):
            self.status.failed_at[first + lane] = block.failed_at[lane]

    def _save(self, block: State, paths: Span, column: int) -> None:
        first, count = paths
        for lane in range(count):
            alive = block.failed_at[lane] == math.inf
            self.out.x[first + lane, column] = np.where(alive, block.x.T[lane], math.nan)


@attrs.frozen(eq=False)
class Averaging(Recorder):
    """Keeps each block's moments of f at the end, in the form that `Moments` takes."""

    f: Callable[[Any], Any]
    failed_value: Any  # shaped like f's
    table: State  # a row for each block of a round

    def at_end(self, block: State, paths: Span, index: int) -> None:
        first, count = paths
        row = self.table[index % len(self.table.failures)]
        values = np.empty((*np.shape(self.failed_value), len(block.failed_at)))
        for lane in range(count):
            value = call_user(self.f, block.x.T[lane], like=self.failed_value)
            values[..., lane] = np.where(
                block.failed_at[lane] == math.inf, value, self.failed_value
            )
        failed_at = block.failed_at[:count]
        row.failures = np.sum(failed_at < math.inf)
        if row.failures:
            row.failed_path, row.failed_at = first + np.argmin(failed_at), np.min(failed_at)
        for k, samples in enumerate(values.reshape(-1, len(block.failed_at))):
            _summarise(samples[:count], row.moments[k * 7 : k * 7 + 7])


def _summarise(samples: np.ndarray, out: np.ndarray) -> None:
    mean = np.sum(samples) / len(samples)
    deviations = samples - mean
    out[0], out[1] = len(samples), mean
    out[2], out[3], out[4] = np.sum(deviations**2), np.sum(deviations**3), np.sum(deviations**4)
    out[5], out[6] = np.min(samples), np.max(samples)
