"""What the simulation loop keeps of its paths. All but `new_fields` is compiled."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.core.hints import in_range, rarely, side_by_side
from mcframe.core.state import State
from mcframe.sde.loop import SHORT, Job

PAGE = 64  # numbers for each path, which fill a few lines of the cache


class Rows(NamedTuple):
    """Where a block's paths are in the arrays."""

    first: int
    paths: int
    skipped: int  # the columns before those that the arrays hold


@attrs.frozen(eq=False)
class Recorder:
    """Fills `out`, by path and time, with a column for each stop from `first_stop` on."""

    out: State
    status: State  # failed_at, by path
    window: State  # the `first` path, `column` and `step` that the arrays hold
    first_stop: int

    def new_fields(self, x: Any, lanes: int) -> dict[str, State]:
        """What each block holds for the recorder."""
        return {}

    def rows(self, first: int, paths: int) -> Rows:
        return Rows(first - self.window.first, paths, self.window.column)

    def on_increments(self, path: int, step: int, dw: Any, dh: Any) -> None:
        pass

    def after_step(self, block: State, rows: Rows, steps: int) -> None:
        pass

    def at_stop(self, job: Job, block: State, rows: Rows, stop: int) -> None:
        column = stop - self.first_stop - rows.skipped
        if 0 <= column < self.out.x.shape[1]:
            self.keep(job, block, rows, column)

    def keep(self, job: Any, block: State, rows: Rows, column: int) -> None:
        for lane in range(rows.paths):
            in_range(self.out.x, rows.first + lane, column)[...] = self.entry(job, block, lane)

    def flush(self, block: State, rows: Rows) -> None:
        """Write out whatever `keep` has held back."""

    def at_end(self, job: Job, block: State, rows: Rows) -> None:
        failed_at = self.status.failed_at[rows.first :]
        for lane in range(min(rows.paths, len(failed_at))):
            failed_at[lane] = block.failed_at[lane]

    def entry(self, job: Any, block: State, lane: int) -> Any:
        return rarely(block.failed_at[lane] < math.inf, math.nan, block.x.T[lane])


@attrs.frozen(eq=False)
class Saving(Recorder):
    """Keeps states, at the stops or at every step, and perhaps the increments.

    Paths that step together are far apart in `out`. So short states are gathered on a page, from
    which each path takes several at once.
    """

    every_step: bool
    increments: Any  # dw and perhaps dh, by path and step; or None

    def new_fields(self, x: Any, lanes: int) -> dict[str, State]:
        if lanes == 1 or np.size(x) > SHORT:
            return {}
        states = np.zeros((PAGE // np.size(x), *np.shape(x), lanes))
        return {"page": State(x=states, count=0, end=0)}  # which go just before the column `end`

    def on_increments(self, path: int, step: int, dw: Any, dh: Any) -> None:
        if self.increments is not None:
            place = path - self.window.first, step - self.window.step
            self.increments.dw[place] = dw
            if dh is not None:
                self.increments.dh[place] = dh

    def after_step(self, block: State, rows: Rows, steps: int) -> None:
        if self.every_step:
            self.keep(None, block, rows, steps - rows.skipped)

    def at_stop(self, job: Job, block: State, rows: Rows, stop: int) -> None:
        if stop == 0 or not self.every_step:
            super().at_stop(job, block, rows, stop)

    def keep(self, job: Any, block: State, rows: Rows, column: int) -> None:
        if not hasattr(block, "page"):
            super().keep(job, block, rows, column)
            return
        page = block.page
        states = in_range(page.x, page.count).T
        for lane in side_by_side(rows.paths, len(block.failed_at)):
            states[lane] = self.entry(job, block, lane)
        page.count, page.end = page.count + 1, column + 1
        if page.count == len(page.x):
            self.flush(block, rows)

    def flush(self, block: State, rows: Rows) -> None:
        if hasattr(block, "page"):
            page = block.page
            for lane in range(rows.paths):
                row = in_range(self.out.x, rows.first + lane)
                for i in range(page.count):
                    in_range(row, page.end - page.count + i)[...] = in_range(page.x, i).T[lane]
            page.count = 0


@attrs.frozen(eq=False)
class Valuing(Recorder):
    """Keeps the value of f, times the likelihood ratio if there is a control."""

    failed_value: Any

    def entry(self, job: Job, block: State, lane: int) -> Any:
        alive = block.failed_at[lane] == math.inf
        value = np.where(alive, job.tracker.value(block, lane), self.failed_value)
        return value if job.control is None else value * job.control.weight(block.control, lane)
