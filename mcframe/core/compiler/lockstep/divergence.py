"""Finds what differs between the turns of a loop, and where they part ways."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

from mcframe.core.compiler.ir import Branch, Buffer, Label, Loop, Op, Statement, operands
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.statements import is_op, operations, sources_in


class _Place(NamedTuple):
    start: int
    end: int  # of its body, if it has one
    around: tuple[Any, ...]  # the loops and branches that it is in, outermost first


def accesses(body: list[Statement]) -> Counter[Buffer]:
    ops = operations(body, "load", "store", "call")
    return Counter(arg for op in ops for arg in op.args if isinstance(arg, Buffer))


class Divergence:
    """What lowering needs to know of a loop, given the `accesses` of the whole program.

    A value is `varying` if it may differ between lanes, and `consecutive` if it is the loop's
    index plus one that doesn't. A buffer is varying if each lane needs a copy of its own. Lanes
    that jump to a `divergent` label wait there for the others, and stores that they must not see
    are `masked`. The statements in `apart` are not vectorised.
    """

    def __init__(self, loop: Loop, width: int, everywhere: Counter[Buffer]) -> None:
        self.loop, self.width = loop, width
        inside = accesses(loop.body)
        self.private = {b for b in inside if inside[b] == everywhere[b] and not b.is_input}
        self.varying: set[Any] = {loop.index}
        self.consecutive = {loop.index}
        self.divergent: set[Label] = set()
        self.masked: set[Op] = set()
        self.apart: set[Statement] = set()
        self._targets = {op.args[0] for op in operations(loop.body, "jump")}
        self._places: dict[Any, _Place] = {}
        self._number(loop.body, ())
        self._labels = {op.args[0]: self._places[op] for op in self._ops("label")}
        self._jumps = self._ops("jump")
        self._last: dict[Any, int] = {}  # where each scalar or buffer may last be used
        for step, place in self._places.items():
            loops = [outer for outer in place.around if isinstance(outer, Loop)]
            for arg in operands(step):
                again = loops and isinstance(arg, Buffer)
                self._last[arg] = self._places[loops[0]].end + 1 if again else place.start
        self.is_possible = self._targets <= self._labels.keys() and self._settle()

    def is_varying(self, value: Any) -> bool:
        return isinstance(value, Scalar | Buffer) and value in self.varying

    def is_left_early(self, loop: Loop) -> bool:
        """Whether some lanes may leave an inner loop before the others."""
        jumps = (op.args[0] for op in operations(loop.body, "jump"))
        return any(to in self.divergent and loop not in self._labels[to].around for to in jumps)

    def _ops(self, name: str) -> list[Op]:
        """Among the statements that are vectorised."""
        return [step for step in self._places if is_op(step, name)]

    def _number(self, body: list[Statement], around: tuple[Any, ...]) -> None:
        handling = False  # after a jump, only a failed guard can lead on, and the run then ends
        for step in body:
            handling &= not (is_op(step, "label") and operands(step)[0] in self._targets)
            if handling or (isinstance(step, Branch) and step.runs_once):
                self.apart.add(step)
                continue
            start = len(self._places)
            self._places[step] = _Place(start, start, around)
            if not isinstance(step, Op):
                self._number(step.body, (*around, step))
                self._places[step] = _Place(start, len(self._places) - 1, around)
            handling = is_op(step, "jump")

    def _settle(self) -> bool:
        known = None
        while known != (known := (len(self.varying), len(self.divergent))):
            for op in self._ops("store"):
                if op.args[0] in self.private and any(map(self.is_varying, op.args)):
                    self.varying.add(op.args[0])
            self._follow_values()
            self._follow_jumps()
            self._follow_masks()
        return not any(map(self._stands_in_the_way, self._places))

    def _follow_values(self) -> None:
        self.consecutive = {self.loop.index}
        for op in self._places:
            if isinstance(op, Op) and op.result is not None:
                differing = [arg for arg in op.args if self.is_varying(arg)]
                if differing:
                    self.varying.add(op.result)
                if op.name == "add" and len(differing) == 1 and differing[0] in self.consecutive:
                    self.consecutive.add(op.result)

    def _follow_jumps(self) -> None:
        """All lanes can't take a jump at once if some are waiting at a label that it passes."""
        for jump in reversed(self._jumps):
            place, end = self._places[jump], self._labels[jump.args[0]].start
            passed = (place.start < self._labels[label].start < end for label in self.divergent)
            if any(passed) or any(map(self._splits, place.around)):
                self.divergent.add(jump.args[0])

    def _splits(self, step: Statement) -> bool:
        return isinstance(step, Branch) and self.is_varying(step.condition)

    def _follow_masks(self) -> None:
        waits = {place[:2] for step, place in self._places.items() if self._splits(step)}
        for jump in self._jumps:
            if jump.args[0] in self.divergent:
                place, label = self._places[jump], self._labels[jump.args[0]]
                left = [s for s in place.around if isinstance(s, Loop) and s not in label.around]
                waits.add((self._places[left[0] if left else jump].start, label.start))
        for op in self._ops("store"):
            buffer, here = op.args[0], self._places[op].start
            if buffer in self.private and any(a < here <= b < self._last[buffer] for a, b in waits):
                self.masked.add(op)
                self.varying.add(buffer)

    def _stands_in_the_way(self, step: Statement) -> bool:
        if isinstance(step, Loop):
            made = (step.index, *sources_in(step.body))
            used = (self._last.get(value, 0) for value in made)
            outlives = max(used) > self._places[step].end
            return self.is_varying(step.count) or (outlives and self.is_left_early(step))
        if is_op(step, "store"):
            buffer, offset, _ = operands(step)
            return buffer not in self.private and not self.is_varying(offset)
        if is_op(step, "allocate"):
            return self.is_varying(operands(step)[1])
        return is_op(step, "call")
