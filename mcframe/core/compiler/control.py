"""Branches and loops: follows every path through a function, and joins them where they meet."""

from __future__ import annotations

import contextlib
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import attrs

from mcframe.core.compiler import ir, merge, scalars
from mcframe.core.compiler.flow import Flow, Instruction
from mcframe.core.compiler.ir import Branch, Buffer, Unsupported, builder
from mcframe.core.compiler.merge import UNBOUND
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.values import GrowsByArrays, Items, may_hold_closure

RETURNED = math.inf  # the position of a path that has left the function
MOST_COPIES = 64  # of a statement in nested loops that are written out
MOST_STATEMENTS = 800  # that one loop may be written out to
MOST_ATTEMPTS = 12  # to find what a loop carries


@attrs.define(eq=False)
class Path:
    """A path that waits at `position`. Its `edge` is completed when it joins the others."""

    position: float
    variables: dict[str, Any]
    stack: list[Any]
    share: Fraction  # 1 if no path has split off from it since the function or loop began
    stale: frozenset[Buffer]
    edge: Branch


@attrs.define(eq=False)
class Cursor:
    """An iterator on the stack."""

    items: Items
    current: Any = None


class Control(ABC):
    """Runs the earliest waiting path first, so that paths meet as soon as they can."""

    def __init__(self, flow: Flow, variables: dict[str, Any]) -> None:
        self.flow, self.variables = flow, variables
        self.stack: list[Any] = []
        self.position, self.share = 0, Fraction(1)
        self.waiting: list[Path] = []
        self.region = builder().region

    @abstractmethod
    def execute(self, step: Instruction) -> bool | None:
        """Stage one instruction. True means that the path has left or ended."""

    def run(self) -> Any:
        self.go_to(0)
        self._run_between(0, len(self.flow.instructions), inside=None)
        if not self.waiting:
            raise Unsupported("it raises an exception, or never returns")
        self._join(self.waiting)
        builder().region = self.region
        return self.stack.pop()

    def go_to(self, position: float, condition: Any = True) -> bool:
        """Leave for `position`, or split there if the condition is staged."""
        if condition is False:
            return False
        if position in self.flow.doomed:
            self._fail(position, unless=scalars.invert(condition))
            return condition is True
        if condition is not True and self.position + 1 in self.flow.doomed:
            self._fail(self.position + 1, unless=condition)
            condition = True
        if condition is not True:
            self.share /= 2
            builder().region = object()
        edge = Branch(condition, [])
        builder().body.append(edge)
        state = dict(self.variables), list(self.stack), self.share, builder().stale
        self.waiting.append(Path(position, *state, edge))
        return condition is True

    def _fail(self, position: float, unless: Any) -> None:
        location = builder().location
        if location and location.function == self.flow.name:
            location = location._replace(line=self.flow.instructions[int(position)].line)
        with ir.setting(location=location):
            ir.guard(unless, RuntimeError, "an exception was raised")
        if unless is False:
            ir.emit("abort")

    def _take(self, position: float) -> list[Path]:
        paths = [path for path in self.waiting if path.position == position]
        self.waiting = [path for path in self.waiting if path.position != position]
        return paths

    def _run_between(self, first: int, last: int, inside: int | None) -> None:
        while ahead := [p.position for p in self.waiting if first <= p.position <= last]:
            position = int(min(ahead))
            self._join(self._take(position))
            self._run_from(position, last, inside)

    def _run_from(self, position: int, last: int, inside: int | None) -> None:
        flow = self.flow
        while position == inside or position not in flow.loops:
            self.position = position
            if self.execute(flow.instructions[position]):
                return
            position += 1
            met = any(path.position == position for path in self.waiting)
            if position > last or met or position in flow.doomed:
                self.go_to(position)
                return
        self._run_loop(position)

    def _join(self, paths: list[Path]) -> None:
        """Make the paths, which wait at one position, the present one."""
        program, first = builder(), paths[0]
        self.share = sum((path.share for path in paths), Fraction(0))
        self.variables, self.stack = first.variables, first.stack
        program.stale = frozenset().union(*(path.stale for path in paths))
        just_left = program.body and program.body[-1] is first.edge
        goes_on = len(paths) == 1 and just_left and first.edge.condition is True
        program.region = self.region if self.share == 1 else program.region if goes_on else object()
        if goes_on:
            program.body.pop()
            return
        names = self._live(paths)
        rows = [(*(path.variables.get(n, UNBOUND) for n in names), *path.stack) for path in paths]
        slot, label = merge.slot_for(rows), ir.Label()
        for path, row in zip(paths, rows, strict=True):
            with ir.setting(body=path.edge.body, stale=path.stale):
                slot.assign(row)
                ir.emit("jump", label)
        ir.emit("label", label)
        values = list(slot.read())
        self.variables, self.stack = dict(zip(names, values, strict=False)), values[len(names) :]

    def _live(self, paths: list[Path]) -> list[str]:
        if paths[0].position != RETURNED:
            return sorted(self.flow.live[int(paths[0].position)])
        needed = any(may_hold_closure(path.stack[-1]) for path in paths)
        return sorted(self.flow.cells) if needed else []

    def _run_loop(self, header: int) -> None:
        outside, self.waiting = self.waiting, []
        step = self.flow.instructions[header]
        items = self.stack[-1].items if step.name == "FOR_ITER" else None
        if items and (items.mixed or _is_short(items.length)):
            finishes = self._write_out(header, items)
        else:
            finishes = self._keep_loop(header, items)
        if finishes:
            self.leave_loop(step)
        self.waiting += outside

    @abstractmethod
    def leave_loop(self, step: Instruction) -> None:
        """Go to the end of a `for` that has run out."""

    def _run_turn(self, header: int, items: Items | None, index: Any) -> bool:
        """Stage one turn of a loop. Returns whether any path comes round."""
        if items:
            self.stack[-1].current = items.item(index)
        last = self.flow.loops[header]
        self._run_from(header, last, inside=header)
        self._run_between(header + 1, last, inside=header)
        if back := self._take(header):
            self._join(back)
        return bool(back)

    def _write_out(self, header: int, items: Items) -> bool:
        count, body = scalars.specialise(items.length), builder().body
        start = len(body)
        with ir.setting(unrolled=builder().unrolled * max(count, 1)):
            for i in range(count):
                if not self._run_turn(header, items, i):
                    return False
                if i == 0 and count > 2 and not items.mixed:
                    large = len(ir.walk(body[start:])) * count > MOST_STATEMENTS
                    if large and self._keeps_rest(header, items):
                        break
        return True

    def _keeps_rest(self, header: int, items: Items) -> bool:
        """Stage all turns but the first as a loop, unless they need their index as a constant."""
        try:
            return self._stage_loop(header, _rest(items)) is None
        except Unsupported:
            return False

    def _keep_loop(self, header: int, items: Items | None) -> bool:
        """Stage a loop as a loop. Returns whether it can run out."""
        try:
            problem = self._stage_loop(header, items)
        except Unsupported as obstacle:
            is_few = items is not None and _may_be_written_out(items.length)
            if isinstance(obstacle, GrowsByArrays):
                most = MOST_STATEMENTS // (obstacle.statements + 1)
                if not (items and is_few and scalars.proved(operator.le, items.length, most)):
                    obstacle.restage_with_rows(is_forced=not is_few)
            if not (items and is_few):
                raise
            # Its turns may compile one by one, as where each adds an array to a list.
            return self._write_out(header, items)
        if problem and items and scalars.proved(operator.le, items.length, 0):
            return True
        if problem and (not items or scalars.proved(operator.lt, 0, items.length)):
            # The first turn may be the odd one, as where `total = 0.0` meets `total += array`.
            if not self._run_turn(header, items, 0):
                return False
            problem = self._stage_loop(header, items and _rest(items))
        if problem:
            raise problem
        if not items:
            ir.emit("abort")
        return bool(items)

    def _stage_loop(self, header: int, items: Items | None) -> Unsupported | None:
        """Stage a loop, with a slot for the variables that it carries.

        If there is no such slot, nothing is emitted and the reason is returned. An array that the
        loop seems to replace gets room in the slot from the start, which saves staging it twice.
        """
        program, names = builder(), sorted(self.flow.assigned_in(header) & self.flow.live[header])
        replaced, values = self.flow.replaced_in(header), self._values(names)
        guess = tuple(
            merge.with_other_arrays(value) if name in replaced else value
            for name, value in zip(names, values, strict=True)
        )
        if any(map(operator.is_not, guess, values)):
            notes = dict(program.interpreted), dict(program.shortfalls)
            with contextlib.suppress(Unsupported):
                if self._fit_loop(header, items, names, guess) is None:
                    return None
            program.interpreted, program.shortfalls = notes
        return self._fit_loop(header, items, names)

    def _fit_loop(
        self, header: int, items: Items | None, names: list[str], *guesses: tuple[Any, ...]
    ) -> Unsupported | None:
        """Stage the body until the slot fits what comes round."""
        program, rows = builder(), [self._values(names), *guesses]
        count = items.length if items else ir.FOREVER
        start, stale = ir.next_serial(), program.stale
        for _ in range(MOST_ATTEMPTS):
            try:
                slot = merge.slot_for(rows, changing=True)
            except Unsupported as problem:
                return problem
            loop = ir.Loop(scalars.loop_index(count), count, [])
            with (
                self._aside() as exits,
                ir.setting(body=loop.body, region=self.region, stale=stale),
            ):
                self.variables |= zip(names, slot.read(), strict=True)
                comes_round = self._run_turn(header, items, loop.index)
                if guesses and (not comes_round or merge.is_kept(slot, self._values(names))):
                    return Unsupported("an array is not replaced after all")
                if not comes_round:
                    break
                rows.append(self._values(names))
                spoilt = {buffer for buffer in program.stale if buffer.serial < start}
                if spoilt <= stale and merge.serves(slot, rows[-1], start):
                    merge.reassign(slot, rows[-1])
                    break
                stale |= spoilt
        else:
            return Unsupported("a variable keeps changing its type in a loop")
        slot.assign(rows[0])
        program.body.append(loop)
        program.stale = stale
        self.variables = self.variables | dict(zip(names, slot.read(), strict=True))
        self.share /= max(len(exits) + bool(items), 1)
        program.region = object() if exits else program.region
        self.waiting += [attrs.evolve(path, share=self.share) for path in exits]
        return None

    def _values(self, names: list[str]) -> tuple[Any, ...]:
        return tuple(self.variables.get(name, UNBOUND) for name in names)

    @contextlib.contextmanager
    def _aside(self) -> Iterator[list[Path]]:
        """Stage a turn as a path of its own. Yields a list for the paths that leave the loop."""
        before = self.variables, self.stack, self.share, self.region, self.waiting
        self.variables, self.stack = dict(self.variables), list(self.stack)
        self.share, self.region, self.waiting = Fraction(1), object(), []
        exits: list[Path] = []
        try:
            yield exits
        finally:
            exits += self.waiting
            self.variables, self.stack, self.share, self.region, self.waiting = before


def _rest(items: Items) -> Items:
    return Items(items.length - 1, lambda i: items.item(i + 1))


def _may_be_written_out(length: Any) -> bool:
    """Whether the inputs fix a length, and it is small enough to be compiled in."""
    most = MOST_COPIES // builder().unrolled
    return scalars.known_value(length) is not None and scalars.proved(operator.le, length, most)


def _is_short(length: Any) -> bool:
    if isinstance(length, Scalar):
        return False
    return length <= scalars.UNROLLED and builder().unrolled * length <= MOST_COPIES
