"""What the simulation loop keeps of its paths. These methods are compiled."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.hints import in_range, rarely
from mcframe.core.state import State
from mcframe.sde.loop import Job

Span = tuple[int, int]  # a block's first path, and how many it has


@attrs.frozen(eq=False)
class Recorder:
    """Fills `out`, by path and time, with a column for each stop from `first_stop` on."""

    out: State
    status: State  # failed_at, by path
    window: State  # the `first` path, `column` and `step` that the arrays hold
    first_stop: int

    def on_increments(self, path: int, step: int, dw: Any, dh: Any) -> None:
        pass

    def after_step(self, block: State, paths: Span, steps: int) -> None:
        pass

    def at_stop(self, job: Job, block: State, paths: Span, stop: int) -> None:
        first, count = paths
        column = stop - self.first_stop - self.window.column
        if 0 <= column < self.out.x.shape[1]:
            rows = self.out.x[first - self.window.first :, column]
            for lane in range(min(count, len(rows))):
                rows[lane] = self.entry(job, block, lane)

    def at_end(self, job: Job, block: State, paths: Span) -> None:
        first, count = paths
        rows = self.status.failed_at[first - self.window.first :]
        for lane in range(min(count, len(rows))):
            rows[lane] = block.failed_at[lane]

    def entry(self, job: Any, block: State, lane: int) -> Any:
        return rarely(block.failed_at[lane] < math.inf, math.nan, block.x.T[lane])


@attrs.frozen(eq=False)
class Saving(Recorder):
    """Keeps states, at the stops or at every step, and perhaps the increments."""

    every_step: bool
    increments: Any  # dw and perhaps dh, by path and step; or None

    def on_increments(self, path: int, step: int, dw: Any, dh: Any) -> None:
        if self.increments is not None:
            place = path - self.window.first, step - self.window.step
            self.increments.dw[place] = dw
            if dh is not None:
                self.increments.dh[place] = dh

    def after_step(self, block: State, paths: Span, steps: int) -> None:
        if self.every_step:
            first, column = paths[0] - self.window.first, steps - self.window.column
            for lane in range(paths[1]):
                in_range(self.out.x, first + lane, column)[...] = self.entry(None, block, lane)

    def at_stop(self, job: Job, block: State, paths: Span, stop: int) -> None:
        if stop == 0 or not self.every_step:
            super().at_stop(job, block, paths, stop)


@attrs.frozen(eq=False)
class Valuing(Recorder):
    """Keeps the value of f, times the likelihood ratio if there is a control."""

    failed_value: Any

    def entry(self, job: Job, block: State, lane: int) -> Any:
        alive = block.failed_at[lane] == math.inf
        value = np.where(alive, job.tracker.value(block, lane), self.failed_value)
        return value if job.control is None else value * job.control.weight(block.control, lane)
