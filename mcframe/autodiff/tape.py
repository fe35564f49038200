"""What the way forward writes down for the way back.

Each kept value has a buffer of its own, with an entry for every turn of its loop. The turns of an
inner loop are numbered on through those of the outer ones, so any entry can be read at any time,
and reading vectorises. Buffers only grow, so a run allocates them once.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

import attrs

from mcframe.autodiff.outline import Scope
from mcframe.core.compiler import ir, scalars
from mcframe.core.compiler.ir import Branch, Buffer, Op, Statement


class Numbering(NamedTuple):
    turn: Any
    room: Any  # the entries needed so far
    firsts: Buffer | None  # the number of each first turn, where the count varies


class Tape:
    """Collects statements to put before, at the start of, and after those of the function."""

    def __init__(self) -> None:
        self._before: dict[Any, list[Statement]] = defaultdict(list)
        self._start: dict[Any, list[Statement]] = defaultdict(list)  # None: of the function
        self._after: dict[Any, list[Statement]] = defaultdict(list)
        self._numberings: dict[Scope, Numbering] = {}
        self._kept: dict[Any, Buffer] = {}

    def woven(self, body: list[Statement], owner: Statement | None = None) -> list[Statement]:
        """The function's statements, with all that has been asked for."""
        result = list(self._start[owner])
        for step in body:
            result += self._before[step]
            if isinstance(step, Op):
                result += [step, *self._after[step]]
            elif isinstance(step, Branch) and step.condition is True:
                result += self.woven(step.body, step)
            else:
                result.append(attrs.evolve(step, body=self.woven(step.body, step)))
        return result

    def column(self, scope: Scope, dtype: type) -> Buffer:
        """Memory with an entry for each turn."""
        if scope.loop is None:
            return Buffer(dtype, 1)
        buffer, room = Buffer(dtype), self.numbering(scope).room
        place = self._start if scope.breaks else self._before
        place[scope.loop].append(Op("allocate", (buffer, room)))
        return buffer

    def results(self, op: Op, scope: Scope) -> Buffer:
        if op not in self._kept:
            self._kept[op] = self.column(scope, op.result.dtype)
            self._write(self._after[op], self._kept[op], scope, op.result)
        return self._kept[op]

    def overwritten(self, store: Op, scope: Scope) -> Buffer:
        column, old = self.column(scope, float), scalars.Scalar(float)
        self._before[store].append(Op("load", store.args[:2], old))
        self._write(self._before[store], column, scope, old)
        return column

    def visits(self, branch: Branch, scope: Scope) -> Buffer:
        column = self.column(scope, bool)
        self._write(self._start[scope.loop], column, scope, False)
        self._write(self._start[branch], column, scope, True)
        return column

    def turns_begun(self, scope: Scope) -> Buffer:
        """Of a loop that may be left early, in a column of the scope around it."""
        column = self.column(scope.parent, int)
        self._write(self._before[scope.loop], column, scope.parent, 0)
        with ir.setting(body=self._start[scope.loop]):
            begun = scope.loop.index + 1
        self._write(self._start[scope.loop], column, scope.parent, begun)
        return column

    def largest_size(self, allocations: list[Op]) -> Buffer:
        largest = self._counter()
        for op in allocations:
            with ir.setting(body=self._after[op]):
                largest.value = scalars.larger(largest.value, op.args[1])
        return largest.buffer

    def numbering(self, scope: Scope) -> Numbering:
        if scope not in self._numberings:
            self._numberings[scope] = self._numbered(scope) if scope.loop else Numbering(0, 1, None)
        return self._numberings[scope]

    def _numbered(self, scope: Scope) -> Numbering:
        loop, outer = scope.loop, self.numbering(scope.parent).turn
        regular = scope.depth == 1 or (scalars.is_invariant(loop.count) and not scope.breaks)
        counter = None if regular else self._counter()
        firsts = None if regular else self.column(scope.parent, int)
        with ir.setting(body=self._before[loop]):
            first = scalars.multiply(outer, loop.count) if counter is None else counter.value
            room = scalars.add(first, scalars.larger(loop.count, 0))
            room = scalars.larger(room, 0)
            if firsts is not None:
                scalars.store(firsts, outer, first)
        with ir.setting(body=self._start[loop]):
            turn = first + loop.index
            room = turn + 1 if scope.breaks else room
        if counter is not None:
            with ir.setting(body=(self._start if scope.breaks else self._before)[loop]):
                counter.value = room
        return Numbering(turn, room, firsts)

    def _counter(self) -> scalars.Variable:
        with ir.setting(body=self._start[None]):
            return scalars.Variable(0)

    def _write(self, place: list[Statement], column: Buffer, scope: Scope, value: Any) -> None:
        place.append(Op("store", (column, self.numbering(scope).turn, value)))
