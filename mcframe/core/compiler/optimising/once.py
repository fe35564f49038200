"""Work on the inputs alone, such as `np.linalg.inv(self.cov)`, is done once and not in every step.

Scalars of that kind are in the prologue from the start. This pass finds the loops, and puts them
behind a flag. They stay behind their guards, and cost nothing in a branch that is never taken.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from mcframe.core.compiler.ir import Branch, Buffer, Loop, Op, Statement, builder, operands, walk
from mcframe.core.compiler.optimising.statements import CHEAP, renamed
from mcframe.core.compiler.scalars import Scalar

_CONTROL = {"label", "jump", "abort", "argument"}


def without_repeats(body: list[Statement], repeated: bool) -> list[Statement]:
    return _Rewriter(body).rewritten(body, repeated)


def behind_flag(run: list[Statement]) -> list[Statement]:
    """Statements that run the first time only, and then recall their results."""
    flag, is_first = Buffer(bool, 1), Scalar(bool)
    builder().prologue.append(Op("store", (flag, 0, True)))
    results = [step.result for step in run if isinstance(step, Op) and step.result is not None]
    inner = {result: Scalar(result.dtype) for result in results}
    cells = {result: Buffer(result.dtype, 1) for result in results}
    saving = [Op("store", (cells[result], 0, inner[result])) for result in results]
    for buffer in _written([*run, *saving]):
        buffer.settled = True
    return [
        Op("load", (flag, 0), is_first),
        Branch(is_first, [*renamed(run, inner), *saving, Op("store", (flag, 0, False))], True),
        *(Op("load", (cells[result], 0), result) for result in results),
    ]


def _written(body: list[Statement]) -> Iterator[Buffer]:
    for step in walk(body):
        if isinstance(step, Op) and step.name in ("store", "allocate", "call"):
            yield from (arg for arg in step.args if isinstance(arg, Buffer))


def _is_costly(run: list[Statement]) -> bool:
    def is_dear(step: Statement) -> bool:
        if not isinstance(step, Op):
            return isinstance(step, Loop)
        is_running = step.name == "store" and step.args[0].capacity == 1  # a sum, or a count
        return is_running or step.name not in CHEAP

    loops = (step for step in walk(run) if isinstance(step, Loop))
    calls = (step for step in run if isinstance(step, Op) and step.name == "call")
    return any(calls) or any(is_dear(step) for loop in loops for step in walk(loop.body))


def _is_control(op: Op) -> bool:
    """A guard that can't fail marks the start of a user's method."""
    return op.name in _CONTROL or (op.name == "guard" and op.args[0] is True)


def _stretches(block: list[Statement]) -> Iterator[list[Statement]]:
    """Each ends with a statement that may leave the block, or that may be jumped to."""
    start = 0
    for end, statement in enumerate(block, 1):
        steps = (step for step in walk([statement]) if isinstance(step, Op))
        if end == len(block) or any(map(_is_control, steps)):
            yield block[start:end]
            start = end


class _Rewriter:
    def __init__(self, body: list[Statement]) -> None:
        self.writes = Counter(_written(body))
        self.varying: set[Buffer] = set()

    def rewritten(self, block: list[Statement], repeated: bool) -> list[Statement]:
        result: list[Statement] = []
        for steady, run in self._runs(block) if repeated else [(False, block)]:
            if steady:
                result += behind_flag(run)
                continue
            for step in run:
                if isinstance(step, Loop) or (isinstance(step, Branch) and not step.runs_once):
                    step.body = self.rewritten(step.body, repeated or isinstance(step, Loop))
            result += run
        return result

    def _runs(self, block: list[Statement]) -> list[tuple[bool, list[Statement]]]:
        """The block in runs. A steady one does the same each time, to buffers of its own.

        Costly steady work goes ahead of the rest of its stretch, whose loops can then be fused.
        """
        while True:
            runs: list[tuple[bool, list[Statement]]] = []
            shared: set[Buffer] = set()
            known: set[Any] = set()
            for stretch in _stretches(block):
                steady, rest = self._parted(stretch, known, shared)
                runs += (
                    [(True, steady), (False, rest)] if _is_costly(steady) else [(False, stretch)]
                )
            if not shared:
                return runs
            self.varying |= shared

    def _parted(
        self, stretch: list[Statement], known: set[Any], shared: set[Buffer]
    ) -> tuple[list[Statement], list[Statement]]:
        """Its steady statements and its others. Buffers that prevent this are added to `shared`."""
        steady: list[Statement] = []
        rest: list[Statement] = []
        seen: set[Any] = set()
        for step in stretch:
            if self._settles(step, known):
                steady.append(step)
                shared.update(seen.intersection(_written([step])))
            else:
                rest.append(step)
                seen.update(a for s in walk([step]) for a in operands(s) if isinstance(a, Buffer))
        counts = Counter(_written(steady))
        shared.update(buffer for buffer in counts if counts[buffer] < self.writes[buffer])
        return steady, rest

    def _settles(self, statement: Statement, known: set[Any]) -> bool:
        """Whether a statement depends on known values alone. Its results are then known too."""
        made: set[Any] = set()
        for step in walk([statement]):
            if isinstance(step, Op):
                if step.name == "label":  # what came before may have been skipped
                    known.clear()
                made.update(_written([step]))
                if _is_control(step):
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
