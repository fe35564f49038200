"""Puts a function's statements in the form that the reverse mode can walk backwards."""

from __future__ import annotations

from typing import Any

import attrs

from mcframe.autodiff.trace import Trace, written
from mcframe.core.compiler import ir
from mcframe.core.compiler.ir import Branch, Buffer, Label, Loop, Op, Statement
from mcframe.core.compiler.optimising import optimised
from mcframe.core.compiler.optimising.choices import with_shared_choices
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.statements import operations

_PINNED = ir.EFFECTS | {"load", "copy", "argument"}


def tidied(trace: Trace) -> tuple[Trace, list[Statement]]:
    """The function with its loops fused, and apart from it the handlers of its guards.

    No scalar is then used outside the loop that makes it, and the statements that a jump may skip
    are wrapped in a `Branch(True, ...)`, so that each block runs either whole or not at all.
    """
    handlers: list[Statement] = []
    targets = {op.args[0] for op in operations(trace.body, "jump")}
    body = _flattened(_optimised(trace), targets, handlers)
    return attrs.evolve(trace, body=_in_stretches(_without_escapes(body))), handlers


def _optimised(trace: Trace) -> list[Statement]:
    changed = [buffer for op in operations(trace.body) for buffer in written(op)]
    results = [
        part for array in (trace.value, *trace.extra) for part in (array.buffer, *array.shape)
    ]
    reader = Op("call", (*results, *(buffer for buffer in changed if not trace.is_local(buffer))))
    body = optimised([*trace.body, Op("label", (Label(),)), reader], repeated=True)
    return with_shared_choices(body)[:-2]


def _is(step: Statement, name: str) -> bool:
    return isinstance(step, Op) and step.name == name


def _flattened(body: list[Any], targets: set[Label], handlers: list[Statement]) -> list[Statement]:
    result: list[Any] = []
    steps = iter(body)
    for step in steps:
        jumped_over = result and _is(result[-1], "jump")
        if jumped_over and _is(step, "label") and step.args[0] not in targets:
            done = result.pop().args[0]
            while not (_is(step, "label") and step.args[0] is done):
                handlers.append(step)
                step = next(steps)
        elif isinstance(step, Op):
            result.append(step)
        elif isinstance(step, Branch) and step.condition is True:
            result += _flattened(step.body, targets, handlers)
        else:
            step.body = _flattened(step.body, targets, handlers)
            result += [*_taken_out(step), step] if isinstance(step, Loop) else [step]
    return result


def _made_by(step: Statement) -> Any:
    return step.index if isinstance(step, Loop) else getattr(step, "result", None)


def _taken_out(loop: Loop) -> list[Statement]:
    """Remove what is the same in every turn, so that it is differentiated once too."""
    varying = set(map(_made_by, ir.walk([loop]))) - {None}
    steady: list[Statement] = []
    rest: list[Statement] = []
    for step in loop.body:
        if isinstance(step, Op) and step.name not in _PINNED and varying.isdisjoint(step.args):
            varying.remove(step.result)
            steady.append(step)
        else:
            rest.append(step)
    loop.body = rest
    return steady


def _without_escapes(body: list[Statement]) -> list[Statement]:
    """Pass through memory the scalars that a `break` or a `return` takes out of a loop."""
    left_behind: set[Any] = set()
    cells: dict[Any, Buffer] = {}

    def reading(block: list[Statement]) -> list[Statement]:
        result: list[Statement] = []
        for step in block:
            args = list(ir.operands(step))
            for i, arg in enumerate(args):
                if isinstance(arg, Scalar) and arg in left_behind:
                    args[i], cell = Scalar(arg.dtype), cells.setdefault(arg, Buffer(arg.dtype, 1))
                    result.append(Op("load", (cell, 0), args[i]))
            if isinstance(step, Op):
                result.append(Op(step.name, tuple(args), step.result))
            elif isinstance(step, Branch):
                result.append(attrs.evolve(step, condition=args[0], body=reading(step.body)))
            else:
                result.append(attrs.evolve(step, count=args[0], body=reading(step.body)))
                left_behind.update(map(_made_by, ir.walk([step])))
        return result

    def saving(scalar: Any) -> list[Statement]:
        return [Op("store", (cells[scalar], 0, scalar))] if scalar in cells else []

    def writing(block: list[Statement]) -> list[Statement]:
        result: list[Statement] = []
        for step in block:
            if not isinstance(step, Op):
                step.body = saving(_made_by(step)) + writing(step.body)
            result += [step, *saving(getattr(step, "result", None))]
        return result

    return writing(reading(body))


def exits(step: Statement) -> set[Label]:
    """The labels outside a statement that it may jump to."""
    inside = operations([step])
    targets = {op.args[0] for op in inside if op.name == "jump"}
    return targets - {op.args[0] for op in inside if op.name == "label"}


def _in_stretches(body: list[Any]) -> list[Statement]:
    result: list[Statement] = []
    awaited: set[Label] = set()
    stretch = None
    for step in body:
        if _is(step, "label"):
            awaited.discard(step.args[0])
            stretch = None
        elif awaited and stretch is None:
            result.append(stretch := Branch(True, []))
        if not isinstance(step, Op):
            step.body = _in_stretches(step.body)
        (result if stretch is None else stretch.body).append(step)
        if leaving := exits(step):
            awaited |= leaving
            stretch = None
    return result
