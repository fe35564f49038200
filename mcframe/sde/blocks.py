"""The simulation loop, bound to the blocks that are under way and to the arrays that they fill."""

from __future__ import annotations

import functools
import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import Program
from mcframe.core.memory import slabs
from mcframe.core.running import Piece
from mcframe.core.running.chunks import Runner, thread_count
from mcframe.core.state import State
from mcframe.sde import loop
from mcframe.sde.recorders import Recorder
from mcframe.sde.runs import Run


class Blocks:
    """Runs pieces whose units are blocks of paths.

    A block that a piece leaves unfinished waits in a slot. `window` says which path, column and
    step the arrays begin at. `failed_at` is inf for a path that ended well.
    """

    def __init__(
        self,
        run: Run,
        kind: type[Recorder],
        out: np.ndarray,
        more: tuple[Any, ...],
        slots: int,
        threads: int | None,
    ) -> None:
        self.out, self.failed_at = out, np.zeros(len(out))
        self.window, self.length = State(first=0, column=0, step=0), run.grid.length
        if run.paths * self.length >= 2**62:
            raise ValueError(f"{run.paths:,} paths of {self.length:,} steps would never end.")
        tables = State.wrapping({"x": out}, 2), State.wrapping({"failed_at": self.failed_at}, 1)
        job = attrs.evolve(run.job, recorder=kind(*tables, self.window, run.kept.start, *more))
        self.slots = loop.new_block(job, run.x, run.lanes).repeat(slots)
        self._size = State(paths=0, length=self.length)
        arguments = self.slots, run.grid.as_state(), self._size, job
        self.program = Program(loop.advance, *arguments, counters=3)
        self._runner = Runner(self.program, threads, pace=0.0)  # no thread for the first leg

    def advance(self, piece: Piece, paths: int) -> None:
        """The last block may be part empty, if there are only so many `paths`."""
        self._size.paths = paths
        if len(piece.steps) == self.length:
            self._runner.run(piece.units, self.length)
        elif piece.steps:
            call = functools.partial(self._in_slots, piece)
            self._runner.run(range(len(piece.units)), len(piece.steps), call)

    def _in_slots(self, piece: Piece, _worker: int, start: int, stop: int) -> None:
        span = len(piece.steps)
        for slot in range(start // span, (stop - 1) // span + 1):
            shift = piece.units[slot] * self.length + piece.steps.start - slot * span
            first, last = max(start, slot * span), min(stop, (slot + 1) * span)
            self.program(slot, first + shift, last + shift)

    def waiting(self, count: int) -> State:
        return self.slots[:count]


def slots_for(window: Piece, length: int, threads: int | None) -> int:
    """One for each thread, or for each unit if they are to be left unfinished."""
    units = len(window.units)
    return units if len(window.steps) < length else min(units, thread_count(threads))


def recorded(
    run: Run, kind: type[Recorder], shape: tuple[int, ...], *more: Any
) -> tuple[np.ndarray, np.ndarray]:
    """A pilot's entries, and when its paths failed."""
    whole = Piece(run.blocks_of(range(run.paths)), range(run.grid.length))
    slots = slots_for(whole, run.grid.length, run.threads)
    blocks = Blocks(run, kind, np.empty((run.paths, *shape)), more, slots, run.threads)
    blocks.advance(whole, run.paths)
    return blocks.out, blocks.failed_at


def failures(failed_at: np.ndarray, first: int = 0) -> str:
    """What to say of the paths from `first` on, if any of them has a finite time of failure."""
    count, earliest, path = 0, math.inf, 0
    for rows, times in slabs(failed_at):
        count += int(np.count_nonzero(failed := times < math.inf))
        if failed.any() and (time := times[failed].min()) < earliest:
            earliest, path = time, first + rows.start + int((times == time).argmax())
    if not count:
        return ""
    return (
        f"{count:,} of {first + len(failed_at):,} paths failed: path {path} stopped being finite "
        f"at t = {earliest:.6g}. Try a shorter dt, and check that the drift and the diffusion are "
        "defined wherever a step can land."
    )


def refuse_failures(run: Run, failed_at: np.ndarray, first: int = 0) -> None:
    if run.failed is None and (found := failures(failed_at, first)):
        raise FloatingPointError(f"{found} Or say what they count as, with failed=.")
