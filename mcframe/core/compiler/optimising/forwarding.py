"""Passes values straight from where they are made to their uses, rather than through memory."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from mcframe.core.compiler.ir import EFFECTS, Buffer, Op, Statement, operands
from mcframe.core.compiler.optimising.offsets import expanded
from mcframe.core.compiler.scalars import key_of
from mcframe.core.compiler.statements import is_op, rebuilt, substituted


def forwarded(body: list[Statement], names: dict[Any, Any] | None = None) -> list[Statement]:
    """The body without its loads of small local arrays' entries, where those are at hand.

    The code generator would do this too, but only after products have been fused into sums.
    `names` maps each load that was dropped to the value that it would have given.
    """
    names = {} if names is None else names
    held: dict[Buffer, dict[int, Any]] = {}
    kept: list[Statement] = []
    for step in body:
        args = substituted(operands(step), names)
        if not isinstance(step, Op):
            kept.append(rebuilt(step, args[0], forwarded(step.body, names)))
        elif step.name == "load" and args[1] in held.get(args[0], ()):
            names[step.result] = held[args[0]][args[1]]
        else:
            kept.append(Op(step.name, args, step.result))
        if is_op(step, "store") and type(args[1]) is int and _is_small(args[0]):
            held.setdefault(args[0], {})[args[1]] = args[2]
        elif is_op(step, "store"):
            held.pop(args[0], None)
        elif not isinstance(step, Op) or step.name in ("label", "call"):
            held = {}
    return kept


def _is_small(buffer: Buffer) -> bool:
    """Variables are left as they are, since that is how running sums are recognised."""
    return buffer.dtype is float and (buffer.capacity or 0) > 1


def reusing(body: list[Any], outer: ChainMap[Any, Op]) -> list[Statement]:
    """Straight-line code that computes nothing twice, and loads nothing that it has at hand."""
    sources = outer.new_child()
    known: dict[Any, Any] = {}
    held: dict[Buffer, dict[Any, Any]] = {}
    names: dict[Any, Any] = {}
    kept: list[Statement] = []
    for old in body:
        op = Op(old.name, substituted(old.args, names), old.result)
        if op.name in ("load", "store"):
            table, key = held.setdefault(op.args[0], {}), _place(op.args[1], sources)
        else:
            table, key = known, key_of(op.name, op.args)
        if op.name == "store":
            held[op.args[0]] = {key: op.args[2]}
            held[op.args[0]] |= {k: v for k, v in table.items() if _differ(k, key)}
        elif op.name in EFFECTS:
            held = {buffer: v for buffer, v in held.items() if buffer not in op.args}
        elif key in table:
            names[op.result] = table[key]
            continue
        else:
            table[key], sources[op.result] = op.result, op
        kept.append(op)
    return kept


def _place(offset: Any, sources: Mapping[Any, Op]) -> tuple[int, frozenset[Any]]:
    terms = expanded(offset, sources)
    return terms.pop((), 0), frozenset(terms.items())


def _differ(first: Any, second: Any) -> bool:
    """Whether two places are certainly not the same."""
    return first[0] != second[0] and first[1] == second[1]
