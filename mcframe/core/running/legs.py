"""Runs a job in legs of up to a second. Between two, it can be saved or given up."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.core.running.chunks import thread_count
from mcframe.core.running.course import Course
from mcframe.core.running.progress import Progress
from mcframe.core.running.work import (
    Arrays,
    Output,
    Piece,
    Reached,
    Work,
    outcome,
    run_alone,
)

Keeper = Callable[[Reached], Any]  # makes a user's result of an unfinished job, or None

# A leg takes half of the time so far, within these seconds, so a stop loses little of any run.
SHORTEST, SHORTEST_INTERPRETED, LONGEST = 0.04, 0.002, 1.0
LEG_BYTES = 2**26  # of results, where they aren't written in place
WORTH_A_COPY = 0.002  # seconds of work, before which the carry is not kept safe from a stop
GROWTH = 64  # a leg is at most so many times the size of the last
FIRST_PATH_STEPS = 2048  # for each thread


def drive(work: Work, output: Output, course: Course, keep: Keeper) -> Reached:
    """Run the job to its end. If anything stops it, `course.result` is what `keep` makes of it."""
    whole, stage = work.whole, course.next_stage(work.whole)
    reached = stage.stored() if stage else None
    output.open(reached)
    reached = reached or Reached(whole.units[:0], whole.steps.start, {}, {})
    if _is_finished(reached, whole):
        return reached

    site, safe = _Site(work, output, course, reached), reached
    pace = _Pace(work, site, course)
    if stage:
        stage.checkpoint.runs_python = site.is_interpreted
    done = sum(piece.size for piece in reached.done(whole))
    try:
        with Progress(whole.size, course.progress, done) as progress:
            while not _is_finished(reached, whole):
                leg = pace.next_leg(reached)
                reached = site.run(leg, reached)
                pace.note(leg)
                progress.add(leg.size)
                finished = _is_finished(reached, whole)
                if finished or pace.seconds > WORTH_A_COPY:
                    safe = reached if finished else site.secured(reached)
                    if stage and (stage.is_due or finished):
                        stage.save(safe, output)
    except BaseException as error:
        if any(piece.size for piece in safe.done(whole)):
            if stage:
                stage.checkpoint.contents["raised"] = isinstance(error, Exception)
                with contextlib.suppress(OSError):  # the first error is the one to report
                    stage.save(safe, output)
            course.keep(keep(safe))
        raise
    return reached


def _is_finished(reached: Reached, whole: Piece) -> bool:
    return reached.units.start == whole.units.stop


class _Site:
    """Where legs run: on one machine that holds all results, on one for each leg, or remotely."""

    def __init__(self, work: Work, output: Output, course: Course, reached: Reached) -> None:
        self.work, self.output, self.course = work, output, course
        self.workers = course.workers if work.travels else None
        self.in_place = output.in_place and self.workers is None and not reached.units
        window = work.whole if self.in_place else Piece(*(axis[:1] for axis in work.whole))
        self.machine = work.machine(window, course.threads)
        self.machine.program.warn_if_interpreted()
        self.is_interpreted = self.machine.program.is_interpreted

    @property
    def width(self) -> int:
        """How many units can run at once."""
        if self.workers is not None:
            return self.workers.count()
        return thread_count(self.course.threads, self.machine.program)

    def run(self, leg: Piece, reached: Reached) -> Reached:
        summary, carries = reached.summary, []
        for piece, (results, carry) in self._outcomes(leg, reached.carry):
            summary = self.output.added(summary, piece, results)
            carries.append(carry)
        carry = carries[0]
        if len(carries) > 1:
            carry = {name: np.concatenate([part[name] for part in carries]) for name in carry}
        whole = self.work.whole
        if leg.steps.stop < whole.steps.stop:
            return Reached(leg.units, leg.steps.stop, carry, summary)
        return Reached(range(leg.units.stop, leg.units.stop), whole.steps.start, carry, summary)

    def secured(self, reached: Reached) -> Reached:
        """With a carry that the next leg won't overwrite."""
        if not self.in_place:
            return reached
        return reached._replace(carry={name: rows.copy() for name, rows in reached.carry.items()})

    def _outcomes(self, leg: Piece, carry: Arrays) -> list[tuple[Piece, tuple[Arrays, Arrays]]]:
        if self.in_place:
            return [(leg, outcome(self.work, self.machine, leg))]
        workers, threads = self.workers, self.course.threads
        if workers is None:
            return [(leg, run_alone(self.work, leg, carry, threads))]
        pieces, first = leg.split(workers.count()), leg.units.start
        rows = [slice(piece.units.start - first, piece.units.stop - first) for piece in pieces]
        calls = [
            (piece, {name: array[own] for name, array in carry.items()}, threads or 1)
            for piece, own in zip(pieces, rows, strict=True)
        ]
        return list(zip(pieces, workers.map(run_alone, self.work, calls), strict=True))


class _Pace:
    """Sizes each leg by the speed of the last."""

    def __init__(self, work: Work, site: _Site, course: Course) -> None:
        self.work, self.site, self.course = work, site, course
        self.shortest = SHORTEST_INTERPRETED if site.is_interpreted else SHORTEST
        if site.workers is not None:  # each leg waits for the network and for the slowest
            self.shortest = LONGEST
        self.steps = 1 if work.together or site.is_interpreted else FIRST_PATH_STEPS * site.width
        if site.in_place:
            self.steps = max(self.steps, int(self.shortest / work.pace))
        self.most = work.whole.size
        if not site.in_place and (size := sum(p.nbytes for p in work.parts(work.whole).values())):
            self.most = max(self.most * LEG_BYTES // size, 1)
        self.seconds = self.last = 0.0

    def next_leg(self, reached: Reached) -> Piece:
        whole, steps, units = self.work.whole, min(self.steps, self.most), reached.units
        self.last = time.perf_counter()
        if not units:
            left = range(units.start, whole.units.stop)
            width = len(left) if self.work.together else self.site.width
            if count := steps // len(whole.steps) // width * width:
                return Piece(_front(left, count), whole.steps)
            units = left[:width]
        left = range(reached.step, whole.steps.stop)
        return Piece(units, _front(left, max(steps // len(units), 1)))

    def note(self, leg: Piece) -> None:
        taken = time.perf_counter() - self.last + 1e-9
        self.seconds += taken
        longest = LONGEST if self.course.checkpoint else max(LONGEST, self.seconds / 100)
        fitting = leg.size * min(max(self.seconds / 2, self.shortest), longest) / taken
        self.steps = int(min(fitting, max(GROWTH * leg.size, self.steps)))


def _front(left: range, count: int) -> range:
    """The first `count`, or all if what would be left is too little for a leg of its own."""
    return left if len(left) < 1.25 * count else left[:count]
