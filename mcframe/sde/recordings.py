"""Runs that keep a row for each path: its states, or its values."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.core.errors import warn
from mcframe.core.running import Arrays, Course, Part, Piece, Reached, Work, drive, tables_for
from mcframe.core.state import State
from mcframe.sde.blocks import Blocks, failures, refuse_failures, slots_for
from mcframe.sde.paths import Paths
from mcframe.sde.recorders import Saving, Valuing
from mcframe.sde.runs import Run


def paths_of(run: Run, course: Course, every_step: bool, keep_increments: bool) -> Paths:
    names = ("dw", "dh")[: keep_increments * (1 + run.job.integrator.uses_area)]
    work, stops = _Recording(run, every_step, names), run.grid.stops

    def paths(x: np.ndarray, failure_time: np.ndarray, **increments: np.ndarray) -> Paths:
        times = stops[run.kept.start : run.kept.start + x.shape[1]].copy
        if every_step:
            times = functools.partial(_even_times, stops, run.grid.length, x.shape[1])
        return Paths(x, failure_time, run.seed, run.dt, times, **increments)

    mend = "Keep fewer times with save_at=, or call estimate, which keeps no paths."
    found = work.result(course, paths, mend)
    if message := failures(found.failure_time):
        warn(f"{message} They are NaN from then on: see Paths.failed.")
    return found


def _even_times(stops: np.ndarray, steps: int, count: int) -> np.ndarray:
    return np.linspace(stops[0], stops[1], steps + 1)[:count]


def values_of(run: Run, course: Course, keep: bool = True) -> np.ndarray:
    """Shaped (path, time, ...). With `keep`, a run that is stopped gives the paths that ended."""

    def values(x: np.ndarray, failure_time: np.ndarray) -> Any:
        if x.shape[1] < len(run.kept) or (len(x) < run.paths and not keep):
            return None
        refuse_failures(run, failure_time)
        return x

    return _Recording(run).result(course, values, "Call estimate instead.")


@attrs.frozen(eq=False)
class _Recording(Work):
    """Keeps the values of what the run tracks, or else its states."""

    run: Run
    every_step: bool = False
    increments: tuple[str, ...] = ()

    @functools.cached_property
    def whole(self) -> Piece:
        return Piece(self.run.blocks_of(range(self.run.paths)), range(self.run.grid.length))

    def parts(self, piece: Piece) -> dict[str, Part]:
        run, (units, steps) = self.run, piece
        rows = range(run.paths)[units.start * run.lanes : units.stop * run.lanes]
        first, stop = self._columns_by(steps.start), self._columns_by(steps.stop)
        entry = run.x.shape if run.job.tracker is None else run.value_shape[1:]
        noise = Part(rows, steps, run.job.sde.noise_shape(run.x))
        ended = Part(rows, range(steps.stop == run.grid.length))
        tables = {"x": Part(rows, range(first, stop), entry), "failure_time": ended}
        return tables | dict.fromkeys(self.increments, noise)

    def _columns_by(self, step: int) -> int:
        """The start is recorded with the first step."""
        if step == 0 or self.every_step:
            return step and step + 1
        kept = self.run.kept
        return int(np.searchsorted(self.run.grid.steps[kept.start : kept.stop], step, "right"))

    def machine(self, window: Piece, threads: int | None) -> _Machine:
        return _Machine(self, window, threads)

    def result(self, course: Course, make: Callable[..., Any], mend: str) -> Any:
        """`make(**tables)`, also of the paths that have ended, or else of those under way."""

        def so_far(reached: Reached) -> Any:
            ended, under_way = reached.done(self.whole)
            arrays = tables.of(ended if ended.size else under_way)
            if ended.size:
                return make(**arrays | {"failure_time": arrays["failure_time"][:, 0]})
            failed_at = reached.carry["failed_at"].reshape(-1)[: len(arrays["x"])]
            return make(**arrays | {"failure_time": _nan_unless_failed(failed_at)})

        rows, columns, *_ = self.parts(self.whole)["x"].shape
        with tables_for(self, course, f"{rows:,} paths at {columns:,} times", mend) as tables:
            return so_far(drive(self, tables, course, so_far))


class _Machine:
    def __init__(self, work: _Recording, window: Piece, threads: int | None) -> None:
        self.work, self.parts, run = work, work.parts(window), work.run
        self.tables = {name: part.empty() for name, part in self.parts.items()}
        noise = {name: self.tables[name] for name in work.increments}
        saving = Saving, (work.every_step, State.wrapping(noise, free_axes=2) if noise else None)
        kind, more = saving if run.job.tracker is None else (Valuing, (run.stand_in,))
        slots = slots_for(window, run.grid.length, threads)
        self.blocks = Blocks(run, kind, self.tables["x"], more, slots, threads)
        self.program, x, place = self.blocks.program, self.parts["x"], self.blocks.window
        place.first, place.column, place.step = x.rows.start, x.columns.start, window.steps.start

    def load(self, carry: Arrays) -> None:
        self.blocks.slots.restore(carry)

    def run(self, piece: Piece) -> Arrays:
        self.blocks.advance(piece, self.work.run.paths)
        if piece.steps.stop == self.blocks.length:
            rows, _ = self.work.parts(piece)["x"].within(self.parts["x"])
            self.tables["failure_time"][rows, 0] = _nan_unless_failed(self.blocks.failed_at[rows])
        return self.tables

    def carry(self, piece: Piece) -> Arrays:
        return self.blocks.waiting(len(piece.units)).named_leaves()


def _nan_unless_failed(failed_at: np.ndarray) -> np.ndarray:
    return np.where(failed_at < math.inf, failed_at, math.nan)
