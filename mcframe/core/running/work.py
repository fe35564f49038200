"""What chains and paths have in common: independent units, each of many steps."""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from mcframe.core.compiler import Program

Arrays = Mapping[str, np.ndarray]


class Piece(NamedTuple):
    """Some steps of some units."""

    units: range
    steps: range

    @property
    def size(self) -> int:
        return len(self.units) * len(self.steps)

    def split(self, count: int) -> list[Piece]:
        """At most `count` pieces of about one size, which share no unit."""
        count = min(count, len(self.units))
        cuts = [len(self.units) * i // count for i in range(count + 1)]
        return [Piece(self.units[a:b], self.steps) for a, b in itertools.pairwise(cuts)]


class Part(NamedTuple):
    """The rows and columns of a table that a piece fills, and what one entry is like."""

    rows: range
    columns: range
    entry: tuple[int, ...] = ()
    dtype: Any = float

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), len(self.columns), *self.entry

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def empty(self) -> np.ndarray:
        return np.empty(self.shape, self.dtype)

    def within(self, whole: Part) -> tuple[slice, slice]:
        """Its place in an array that holds the whole."""
        row, column = self.rows.start - whole.rows.start, self.columns.start - whole.columns.start
        return slice(row, row + len(self.rows)), slice(column, column + len(self.columns))


class Machine(Protocol):
    """Compiled work, with room for the results of a window of it."""

    program: Program

    def load(self, carry: Arrays) -> None:
        """Take up units where `carry` left them."""

    def run(self, piece: Piece) -> Arrays:
        """Run a piece of the window. Tables are returned for all of the window."""

    def carry(self, piece: Piece) -> Arrays:
        """All that the piece's units need in order to go on, with a row for each."""


class Work(ABC):
    """A job whose bits don't depend on how it is cut into pieces. It can be pickled."""

    together = False  # whether all units advance abreast, or else are finished in order
    travels = True  # whether pieces go to an executor, or else the job has its own use for one

    @property
    @abstractmethod
    def whole(self) -> Piece: ...

    @property
    def pace(self) -> float:
        """A guess at the seconds of one step."""
        return math.inf

    @abstractmethod
    def machine(self, window: Piece, threads: int | None) -> Machine: ...

    def parts(self, piece: Piece) -> dict[str, Part]:
        """Of each table of results."""
        return {}


def run_alone(
    work: Work, piece: Piece, carry: Arrays, threads: int | None
) -> tuple[Arrays, Arrays]:
    """A piece's results, in arrays of their own, and its carry."""
    machine = work.machine(piece, threads)
    if carry:
        machine.load(carry)
    return outcome(work, machine, piece)


def outcome(work: Work, machine: Machine, piece: Piece) -> tuple[Arrays, Arrays]:
    goes_on = work.together or piece.steps.stop < work.whole.steps.stop
    return machine.run(piece), machine.carry(piece) if goes_on else {}


class Reached(NamedTuple):
    """How far a job has got: units before `units` are finished, and those are at `step`."""

    units: range
    step: int
    carry: Arrays
    summary: Arrays  # what the Output has to remember

    def done(self, whole: Piece) -> list[Piece]:
        """The finished units, and the steps that those under way have taken."""
        return [
            Piece(range(whole.units.start, self.units.start), whole.steps),
            Piece(self.units, range(whole.steps.start, self.step)),
        ]


class Output(ABC):
    """Where results go. All that a checkpoint must keep of it is a small summary."""

    in_place = False  # whether one machine may hold all of the results

    @abstractmethod
    def added(self, summary: Arrays, piece: Piece, results: Arrays) -> Arrays:
        """Take a piece's results, and return a new summary. Pieces come in order."""

    def open(self, reached: Reached | None) -> None:  # noqa: B027 - optional
        """Get ready to start, or to carry on from a checkpoint."""

    def sync(self) -> None:  # noqa: B027 - optional
        """Make what was added outlast a crash."""
