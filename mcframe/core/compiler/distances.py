"""How far apart two integers are, where they vary together, as in `y[k : k + n]`."""

from __future__ import annotations

import operator
from typing import Any

from mcframe.core.compiler.ir import Op, builder
from mcframe.core.compiler.scalars import is_invariant, proved

_RECENT = 100  # statements, among which the integers' definitions are sought
_MOST_STEPS = 64


def distance(start: Any, stop: Any) -> Any:
    """`stop - start`, as an invariant if all that varies in them cancels."""
    if is_invariant(start) or is_invariant(stop):
        return stop - start
    recent = {op.result: op for op in builder().body[-_RECENT:] if isinstance(op, Op)}
    constant, varying, terms = 0, dict[Any, Any](), [(1, stop), (-1, start)]
    for _ in range(_MOST_STEPS):
        if not terms:
            break
        factor, value = terms.pop()
        op = recent.get(value)
        if is_invariant(value):
            constant += factor * value
        elif op and op.name in ("add", "sub"):
            terms += [(factor, op.args[0]), (factor if op.name == "add" else -factor, op.args[1])]
        elif op and op.name == "mul" and any(map(is_invariant, op.args)):
            other, scale = sorted(op.args, key=is_invariant)
            terms.append((factor * scale, other))
        else:
            varying[value] = varying.get(value, 0) + factor
    cancels = not terms and all(proved(operator.eq, factor, 0) for factor in varying.values())
    return constant if cancels else stop - start
