"""Branches and loops: follows every path through a function, and joins them where they meet."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Any

import attrs

from mcframe.core.compiler import ir, merge, scalars
from mcframe.core.compiler.flow import Flow, Instruction
from mcframe.core.compiler.ir import Branch, Buffer, Unsupported, builder
from mcframe.core.compiler.merge import UNBOUND
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.values import Items

RETURNED = math.inf  # the position of a path that has left the function
MOST_COPIES = 64  # of a statement in nested loops that are written out


class AlwaysRaises(Unsupported):
    """No path through a function returns."""


@attrs.define(eq=False)
class Path:
    """A path that waits at `position`. Its `edge` is completed when it joins the others."""

    position: float
    variables: dict[str, Any]
    stack: list[Any]
    share: Fraction  # 1 if no path has split off from it since the function or loop began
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
            raise AlwaysRaises("it always raises an exception")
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
        self.waiting.append(
            Path(position, dict(self.variables), list(self.stack), self.share, edge)
        )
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
        program.region = self.region if self.share == 1 else object()
        self.variables, self.stack = first.variables, first.stack
        just_left = program.body and program.body[-1] is first.edge
        if len(paths) == 1 and just_left and first.edge.condition is True:
            program.body.pop()
            return
        names = self._live(first.position)
        rows = [[path.variables.get(n, UNBOUND) for n in names] + path.stack for path in paths]
        slots = [merge.slot_for(list(column)) for column in zip(*rows, strict=True)]
        label = ir.Label()
        for path, row in zip(paths, rows, strict=True):
            with ir.setting(body=path.edge.body):
                for slot, value in zip(slots, row, strict=True):
                    slot.assign(value)
                ir.emit("jump", label)
        ir.emit("label", label)
        values = [slot.read() for slot in slots]
        self.variables, self.stack = dict(zip(names, values, strict=False)), values[len(names) :]

    def _live(self, position: float) -> list[str]:
        return sorted(self.flow.cells if position == RETURNED else self.flow.live[int(position)])

    def _run_loop(self, header: int) -> None:
        outside, self.waiting = self.waiting, []
        step = self.flow.instructions[header]
        cursor = self.stack[-1] if step.name == "FOR_ITER" else None
        length = cursor.items.length if cursor else ir.FOREVER
        short = not isinstance(length, Scalar) and length <= scalars.UNROLLED
        if cursor and (
            cursor.items.mixed or (short and builder().unrolled * length <= MOST_COPIES)
        ):
            finishes = self._write_out(header, cursor)
        else:
            finishes = self._stage_loop(header, cursor, length)
        if finishes:
            self.leave_loop(step)
        self.waiting += outside

    @abstractmethod
    def leave_loop(self, step: Instruction) -> None:
        """Go to the end of a `for` that has run out."""

    def _run_body(self, header: int) -> bool:
        """Stage one turn of a loop. Returns whether any path comes round."""
        last = self.flow.loops[header]
        self._run_from(header, last, inside=header)
        self._run_between(header + 1, last, inside=header)
        if back := self._take(header):
            self._join(back)
        return bool(back)

    def _write_out(self, header: int, cursor: Cursor) -> bool:
        with ir.setting(unrolled=builder().unrolled * max(cursor.items.length, 1)):
            for cursor.current in cursor.items:
                if not self._run_body(header):
                    return False
        return True

    def _stage_loop(self, header: int, cursor: Cursor | None, count: Any) -> bool:
        """Stage the body until the slots of the variables that it carries fit what comes round."""
        program, names = builder(), sorted(self.flow.assigned_in(header) & self.flow.live[header])
        entry, stack, share, region = self.variables, self.stack, self.share, self.region
        seen = {name: [entry.get(name, UNBOUND)] for name in names}
        while True:
            first_serial, stale = Buffer(float).serial, len(program.stale)
            slots = {name: merge.slot_for(seen[name], changing=True) for name in names}
            last_serial = Buffer(float).serial
            loop = ir.Loop(scalars.loop_index(count), count, [])
            self.waiting, self.stack, self.share, self.region = (
                [],
                list(stack),
                Fraction(1),
                object(),
            )
            with ir.setting(body=loop.body, region=self.region):
                self.variables = entry | {name: slot.read() for name, slot in slots.items()}
                if cursor:
                    cursor.current = cursor.items.item(loop.index)
                after = {}
                if self._run_body(header):
                    after = {name: self.variables.get(name, UNBOUND) for name in names}
                misfits = [name for name, value in after.items() if not slots[name].fits(value)]
                overwritten = any(b.serial < first_serial for b in program.stale[stale:])
                if not misfits and not overwritten:
                    merge.assign_together(slots, after, range(first_serial, last_serial))
                    break
            for name in misfits:
                seen[name].append(after[name])
                if len(seen[name]) > 6:
                    raise Unsupported(f"the type of {name!r} keeps changing in a loop")
        for name, slot in slots.items():
            slot.assign(seen[name][0])
        program.body.append(loop)
        self.variables = entry | {name: slot.read() for name, slot in slots.items()}
        self.stack, self.region = stack, region
        self.share = share / max(len(self.waiting) + bool(cursor), 1)
        for path in self.waiting:
            path.share = self.share
        if not cursor:
            ir.emit("abort")
        return bool(cursor)
