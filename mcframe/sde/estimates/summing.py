"""Runs that keep nothing of their paths but sums."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import attrs
import numpy as np

from mcframe.core.running import Arrays, Piece, Work
from mcframe.core.state import State
from mcframe.sde.blocks import Blocks, refuse_failures, slots_for
from mcframe.sde.estimates.sums import joined, sums_of
from mcframe.sde.recorders import Valuing
from mcframe.sde.runs import Run

ROUND_PATHS, ROUND_NUMBERS = 2**18, 2**21  # the most that are held at once


@attrs.frozen(eq=False)
class Summing(Work):
    """A unit is a block of paths, and its steps are those of each of the runs in turn."""

    terms: tuple[tuple[float, Run], ...]
    shaped: Callable[[np.ndarray], np.ndarray]
    paths: range

    @functools.cached_property
    def whole(self) -> Piece:
        steps = sum(run.grid.length for _, run in self.terms)
        return Piece(self.terms[0][1].blocks_of(self.paths), range(steps))

    def machine(self, window: Piece, threads: int | None) -> _Machine:
        return _Machine(self, window, threads)


class _Machine:
    def __init__(self, work: Summing, window: Piece, threads: int | None) -> None:
        self.work, self.first = work, work.terms[0][1]
        self.lanes, shape = self.first.lanes, self.first.value_shape
        slots = slots_for(window, len(work.whole.steps), threads)
        held = min(ROUND_PATHS, ROUND_NUMBERS // math.prod(shape)) // self.lanes
        self.round = min(max(held, slots), len(window.units))
        outs = [np.zeros((self.round * self.lanes, *shape)) for _ in work.terms]
        self.sources = [
            Blocks(run, Valuing, out, (run.stand_in,), slots, threads)
            for (_, run), out in zip(work.terms, outs, strict=True)
        ]
        self.program = self.sources[0].program

    def load(self, carry: Arrays) -> None:
        self._under_way(self.round).restore(carry)

    def carry(self, piece: Piece) -> Arrays:
        return self._under_way(len(piece.units)).named_leaves()

    def _under_way(self, count: int) -> State:
        def by_block(rows: np.ndarray) -> np.ndarray:
            return rows.reshape(-1, self.lanes, *rows.shape[1:])[:count]

        terms = [
            dict(block=s.waiting(count), values=by_block(s.out), failed_at=by_block(s.failed_at))
            for s in self.sources
        ]
        return State.wrapping({"terms": tuple(map(State.wrapping, terms))})

    def run(self, piece: Piece) -> Arrays:
        sums: Arrays = {}
        for first in range(0, len(piece.units), self.round):
            units, before = piece.units[first : first + self.round], 0
            for source in self.sources:
                start, stop = (max(step - before, 0) for step in (piece.steps[0], piece.steps.stop))
                source.window.first, before = units.start * self.lanes, before + source.length
                source.advance(Piece(units, range(source.length)[start:stop]), self.work.paths.stop)
            if piece.steps.stop == before:
                sums = joined(sums, self._sums(units))
        return sums

    def _sums(self, units: range) -> Arrays:
        first = units.start * self.lanes
        count, parts = min(len(units) * self.lanes, self.work.paths.stop - first), []
        with np.errstate(all="ignore"):
            for (factor, run), source in zip(self.work.terms, self.sources, strict=True):
                refuse_failures(run, source.failed_at[:count], first)
                parts.append(source.out[:count] if factor == 1 else factor * source.out[:count])
            samples = self.work.shaped(sum(parts[1:], parts[0]))
        sums = sums_of(samples, units.start, self.lanes, self.first.job.control is not None)
        if not np.isfinite(sums["table"][:, 1]).all() and not np.isfinite(samples).all():
            bad = np.count_nonzero(~np.isfinite(samples.reshape(count, -1)).all(axis=1))
            raise ValueError(
                f"The value of {bad:,} of {first + count:,} paths so far isn't finite. "
                + self.first.job.tracker.if_not_finite
            )
        return sums
