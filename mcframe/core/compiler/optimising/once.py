"""Work on the inputs alone, such as `np.linalg.inv(self.cov)`, is done once and not in every step.

Scalars of that kind are in the prologue from the start. This pass finds the loops, and puts them
behind a flag. They stay behind their guards, and cost nothing in a branch that is never taken.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from mcframe.core.compiler.ir import Branch, Buffer, Loop, Op, Statement, builder, walk
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.statements import CHEAP, Footprint, is_op, operations, renamed, written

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


def _written(body: list[Statement]) -> list[Buffer]:
    return [buffer for op in operations(body) for buffer in written(op)]


def _is_costly(run: list[Statement]) -> bool:
    def is_dear(step: Statement) -> bool:
        if not isinstance(step, Op):
            return isinstance(step, Loop)
        is_running = step.name == "store" and step.args[0].capacity == 1  # a sum, or a count
        return is_running or step.name not in CHEAP

    loops = (step for step in walk(run) if isinstance(step, Loop))
    calls = (step for step in run if is_op(step, "call"))
    return any(calls) or any(is_dear(step) for loop in loops for step in walk(loop.body))


def _is_control(op: Op) -> bool:
    """A guard that can't fail marks the start of a user's method."""
    return op.name in _CONTROL or (op.name == "guard" and op.args[0] is True)


def _stretches(block: list[Statement]) -> Iterator[tuple[list[Statement], list[Statement]]]:
    """Statements that run together, and the next, which may leave the block or be jumped to."""
    start = 0
    for end, step in enumerate(block):
        if any(map(_is_control, operations([step]))):
            yield block[start:end], [step]
            start = end + 1
    yield block[start:], []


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
        if not _is_costly(block):
            return [(False, block)]
        stretches = [([*map(Footprint, steps)], end) for steps, end in _stretches(block)]
        while True:
            runs: list[tuple[bool, list[Statement]]] = []
            shared: set[Buffer] = set()
            known: set[Any] = set()
            for stretch, end in stretches:
                steady, rest = self._parted(stretch, known, shared)
                if _is_costly(steady):
                    runs += [(True, steady), (False, rest + end)]
                else:
                    runs.append((False, [step.statement for step in stretch] + end))
                if end and is_op(end[0], "label"):  # what came before may have been skipped
                    known.clear()
            if not shared:
                return runs
            self.varying |= shared

    def _parted(
        self, stretch: list[Footprint], known: set[Any], shared: set[Buffer]
    ) -> tuple[list[Statement], list[Statement]]:
        """Its steady statements, whose results become `known`, and its others.

        Buffers that prevent this are added to `shared`.
        """
        steady: list[Statement] = []
        rest: list[Statement] = []
        seen: set[Any] = set()
        for step in stretch:
            if all(self._is_steady(value, known, step.writes) for value in step.reads):
                steady.append(step.statement)
                known |= step.writes
                shared.update(value for value in seen & step.writes if isinstance(value, Buffer))
            else:
                rest.append(step.statement)
                seen |= step.reads
        counts = Counter(_written(steady))
        shared.update(buffer for buffer in counts if counts[buffer] < self.writes[buffer])
        return steady, rest

    def _is_steady(self, value: Scalar | Buffer, known: set[Any], own: set[Any]) -> bool:
        if isinstance(value, Buffer) and (value.is_input or value in self.varying):
            return not value.writable
        return value in known or value in own or (isinstance(value, Scalar) and value.invariant)
