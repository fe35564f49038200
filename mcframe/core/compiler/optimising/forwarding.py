"""Passes the entries of small local arrays straight from where they are made to their uses.

The code generator would do so too, but only after products have been fused into sums.
"""

from __future__ import annotations

from typing import Any

from mcframe.core.compiler.ir import Branch, Buffer, Loop, Op, Statement
from mcframe.core.compiler.scalars import Scalar


def forwarded(body: list[Statement], names: dict[Any, Any] | None = None) -> list[Statement]:
    """`names` maps each load that was dropped to the value that it would have given."""
    names = {} if names is None else names
    held: dict[Buffer, dict[int, Any]] = {}
    kept: list[Statement] = []

    def named(value: Any) -> Any:
        return names.get(value, value) if isinstance(value, Scalar) else value

    for step in body:
        if isinstance(step, Loop):
            inner = forwarded(step.body, names)
            kept.append(Loop(step.index, named(step.count), inner, step.elementwise))
        elif isinstance(step, Branch):
            kept.append(Branch(named(step.condition), forwarded(step.body, names), step.runs_once))
        else:
            args = tuple(map(named, step.args))
            if step.name == "load" and type(args[1]) is int and args[1] in held.get(args[0], ()):
                names[step.result] = held[args[0]][args[1]]
                continue
            if step.name == "store" and type(args[1]) is int and _is_small(args[0]):
                held.setdefault(args[0], {})[args[1]] = args[2]
            elif step.name == "store":
                held.pop(args[0], None)
            kept.append(Op(step.name, args, step.result))
        if not isinstance(step, Op) or step.name in ("label", "call"):
            held = {}
    return kept


def _is_small(buffer: Buffer) -> bool:
    """Variables are left as they are, since that is how running sums are recognised."""
    return buffer.dtype is float and (buffer.capacity or 0) > 1
