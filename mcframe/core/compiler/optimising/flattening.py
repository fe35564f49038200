"""Makes one long loop of two nested ones that walk memory in order, so vectors stay full."""

from __future__ import annotations

from collections import ChainMap
from typing import Any

from mcframe.core.compiler import ir, scalars
from mcframe.core.compiler.ir import Loop, Op, Statement
from mcframe.core.compiler.optimising.offsets import by_index, expanded, product, scalars_in
from mcframe.core.compiler.statements import renamed, sources_in

_LINEAR = ("add", "sub", "mul")


def flattened(body: list[Statement]) -> list[Statement]:
    _flatten(body, sources_in(ir.builder().prologue))
    return body


def _flatten(body: list[Statement], invariants: dict[Any, Op]) -> None:
    for step in body:
        if not isinstance(step, Op):
            _flatten(step.body, invariants)
        if isinstance(step, Loop) and step.body and _runs_on(step, invariants):
            inner: Any = step.body[-1]
            step.body = renamed([*step.body[:-1], *inner.body], {step.index: 0})
            step.count = scalars.multiply(scalars.larger(step.count, 0), inner.count)
            step.index, step.elementwise = scalars.loop_index(step.count), True
            step.body = renamed(step.body, {inner.index: step.index})


def _runs_on(outer: Loop, invariants: dict[Any, Op]) -> bool:
    """Whether the indices only make offsets, in which each row starts where the last one ended."""
    *head, inner = outer.body
    if not (isinstance(inner, Loop) and inner.elementwise):
        return False
    if not all(isinstance(op, Op) and op.name in _LINEAR for op in head):
        return False
    if not (scalars.is_invariant(outer.count) and scalars.is_invariant(inner.count)):
        return False
    steps: list[Any] = [*head, *inner.body]
    sources = ChainMap(sources_in(steps), invariants)
    length, counting = expanded(inner.count, invariants), {outer.index, inner.index}
    for op in steps:
        places = [i for i, arg in enumerate(op.args) if arg in counting]
        if places and op.name in _LINEAR:
            counting.add(op.result)
        elif places:
            if places != [1] or op.name not in ("load", "store"):
                return False
            down, rest = by_index(expanded(op.args[1], sources), outer.index)
            across, rest = by_index(rest, inner.index)
            if down != product(across, length) or counting & scalars_in(down, across, rest):
                return False
    return True
