"""Work on the inputs alone, such as `np.linalg.inv(self.cov)`, is done once and not in every step.

Scalars of that kind are in the prologue from the start. This pass finds the loops, and puts them
behind a flag. They stay behind their guards, and cost nothing in a branch that is never taken.
"""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

import attrs

from mcframe.core.compiler.ir import Branch, Buffer, Loop, Op, Statement, operands, walk
from mcframe.core.compiler.scalars import Scalar

_CONTROL = {"label", "jump", "abort", "argument"}
_CHEAP = {  # operations that cost less in a fused loop than reading their results back would
    *("load", "store", "allocate", "guard", "copy", "select", "to_float", "to_int"),
    *("add", "sub", "mul", "neg", "fabs", "and", "or", "xor", "<", "<=", ">", ">=", "==", "!="),
}


def without_repeats(prologue: list[Statement], body: list[Statement]) -> list[Statement]:
    """The whole program."""
    rewriter = _Rewriter(body)
    body = rewriter.rewritten(body, repeated=False)
    return [*prologue, *(Op("store", (flag, 0, True)) for flag in rewriter.flags), *body]


def _written(body: list[Statement]) -> Iterator[Buffer]:
    for step in walk(body):
        if isinstance(step, Op) and step.name in ("store", "allocate", "call"):
            yield from (arg for arg in step.args if isinstance(arg, Buffer))


def _is_costly(run: list[Statement]) -> bool:
    def is_dear(step: Statement) -> bool:
        return step.name not in _CHEAP if isinstance(step, Op) else isinstance(step, Loop)

    loops = (step for step in walk(run) if isinstance(step, Loop))
    calls = (step for step in run if isinstance(step, Op) and step.name == "call")
    return any(calls) or any(is_dear(step) for loop in loops for step in walk(loop.body))


class _Rewriter:
    def __init__(self, body: list[Statement]) -> None:
        self.writes = Counter(_written(body))
        self.varying: set[Buffer] = set()
        self.flags: list[Buffer] = []

    def rewritten(self, block: list[Statement], repeated: bool) -> list[Statement]:
        result: list[Statement] = []
        for steady, run in self._runs(block) if repeated else [(False, block)]:
            if steady and _is_costly(run):
                result += self._behind_flag(run)
                continue
            for step in run:
                if not isinstance(step, Op) and not steady:
                    step.body = self.rewritten(step.body, repeated or isinstance(step, Loop))
            result += run
        return result

    def _runs(self, block: list[Statement]) -> list[tuple[bool, list[Statement]]]:
        """The block in runs. A steady one does the same each time, to buffers of its own."""
        while True:
            groups = itertools.groupby(block, functools.partial(self._settles, known=set()))
            runs = [(steady, list(run)) for steady, run in groups]
            counts = (Counter(_written(run)) for steady, run in runs if steady)
            shared = {b for count in counts for b in count if count[b] < self.writes[b]}
            if not shared:
                return runs
            self.varying |= shared

    def _settles(self, statement: Statement, known: set[Any]) -> bool:
        """Whether a statement depends on known values alone. Its results are then known too."""
        made: set[Any] = set()
        for step in walk([statement]):
            if isinstance(step, Op):
                if step.name == "label":  # what came before may have been skipped
                    known.clear()
                made.update(_written([step]))
                if step.name in _CONTROL:
                    return False
            if not all(self._is_steady(arg, known, made) for arg in operands(step)):
                return False
            made.add(step.index if isinstance(step, Loop) else getattr(step, "result", None))
        known |= made
        return True

    def _is_steady(self, operand: Any, *known: set[Any]) -> bool:
        if isinstance(operand, Buffer) and (operand.is_input or operand in self.varying):
            return not operand.writable
        if isinstance(operand, Buffer) or (isinstance(operand, Scalar) and not operand.invariant):
            return any(operand in values for values in known)
        return True

    def _behind_flag(self, run: list[Statement]) -> list[Statement]:
        flag, is_first = Buffer(bool, 1), Scalar(bool)
        self.flags.append(flag)
        results = [step.result for step in run if isinstance(step, Op) and step.result is not None]
        inner = {result: Scalar(result.dtype) for result in results}
        cells = {result: Buffer(result.dtype, 1) for result in results}
        saving = [Op("store", (cells[result], 0, inner[result])) for result in results]
        return [
            Op("load", (flag, 0), is_first),
            Branch(is_first, [*_renamed(run, inner), *saving, Op("store", (flag, 0, False))]),
            *(Op("load", (cells[result], 0), result) for result in results),
        ]


def _renamed(body: list[Statement], names: dict[Any, Scalar]) -> list[Statement]:
    def renamed(step: Statement) -> Statement:
        args = tuple(names.get(arg, arg) for arg in operands(step))
        if isinstance(step, Op):
            return attrs.evolve(step, args=args, result=names.get(step.result, step.result))
        if isinstance(step, Loop):
            return attrs.evolve(step, count=args[0], body=_renamed(step.body, names))
        return Branch(args[0], _renamed(step.body, names))

    return list(map(renamed, body))
