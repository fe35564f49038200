"""What the rewrites share."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from mcframe.core.compiler.ir import Branch, Loop, Op, Statement, operands, walk
from mcframe.core.compiler.scalars import Scalar

CHEAP = {  # operations that cost less in a fused loop than reading their results back would
    *("load", "store", "allocate", "guard", "copy", "select", "to_float", "to_int"),
    *("add", "sub", "mul", "neg", "fabs", "and", "or", "xor", "<", "<=", ">", ">=", "==", "!="),
}
BARRIERS = {"label", "jump", "abort", "call"}  # nothing is moved past these


def operations(body: list[Statement]) -> Iterator[Op]:
    return (step for step in walk(body) if isinstance(step, Op))


def sources_in(body: list[Statement]) -> dict[Any, Op]:
    """The operation that makes each scalar."""
    return {op.result: op for op in operations(body) if op.result is not None}


def is_straight(loop: Loop) -> bool:
    return all(isinstance(step, Op) and step.name not in BARRIERS for step in loop.body)


def substituted(args: tuple[Any, ...], names: dict[Any, Any]) -> tuple[Any, ...]:
    return tuple([names.get(arg, arg) if isinstance(arg, Scalar) else arg for arg in args])


def renamed(body: list[Statement], names: dict[Any, Any]) -> list[Statement]:
    """A copy, with other values in place of some scalars."""

    def copied(step: Statement) -> Statement:
        if isinstance(step, Op):
            return Op(step.name, substituted(step.args, names), names.get(step.result, step.result))
        inner, (head,) = renamed(step.body, names), substituted(operands(step), names)
        if isinstance(step, Loop):
            return Loop(step.index, head, inner, step.elementwise)
        return Branch(head, inner, step.runs_once)

    return list(map(copied, body))
