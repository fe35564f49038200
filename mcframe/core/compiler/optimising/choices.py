"""Lets the two sides of an `np.where` share a costly function, since only one of them is kept.

`where(c, f(exp(a)), g(exp(b)))` becomes `where(c, f(e), g(e))`, with `e = exp(where(c, a, b))`.
No result changes. It is also done before differentiation, whose way back would keep both sides.
"""

from __future__ import annotations

import itertools
from typing import Any

from mcframe.core.compiler.elementary import DEFINITIONS
from mcframe.core.compiler.ir import EFFECTS, Loop, Op, Statement, walk
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.statements import is_straight

# Conditions, each with the value that it must have. They are ordered, so that programs repeat.
Cases = dict[tuple[Scalar, bool], None]


def with_shared_choices(body: list[Statement]) -> list[Statement]:
    for loop in [step for step in walk(body) if isinstance(step, Loop) and is_straight(step)]:
        while shorter := _with_one_shared(loop.body, loop.index):
            loop.body = shorter
    return body


def _with_one_shared(body: list[Any], index: Scalar) -> list[Statement] | None:
    cases, moving = _cases(body), set(_dependents(body, index))
    costly = [op for op in body if op.name in DEFINITIONS and op in moving and cases.get(op.result)]
    pairs = [(a, b) for a, b in itertools.combinations(costly, 2) if a.name == b.name]
    # The innermost choice goes first, so that what it shares can be shared again.
    pairs.sort(key=lambda pair: -len(cases[pair[0].result].keys() & cases[pair[1].result]))
    for first, second in pairs:
        for case in cases[first.result]:
            is_apart = (case[0], not case[1]) in cases[second.result]
            if is_apart and (shared := _shared(body, first, second, *case)):
                return shared
    return None


def _cases(body: list[Op]) -> dict[Any, Cases]:
    """For each scalar, what must hold for its value to matter."""
    cases: dict[Any, Cases] = {}
    for op in reversed(body):
        own = {} if _is_fixed(op) else cases.get(op.result, {})
        for place, arg in enumerate(op.args):
            if isinstance(arg, Scalar):
                here = [*own, (op.args[0], place == 1)] if op.name == "select" and place else own
                cases[arg] = dict.fromkeys(c for c in here if arg not in cases or c in cases[arg])
    return cases


def _is_fixed(op: Op) -> bool:
    """Whether it must keep its place, and must have its true arguments even if it is not needed."""
    return op.name in EFFECTS or op.name == "load"


def _dependents(body: list[Op], value: Scalar) -> list[Op]:
    found: dict[Any, Op] = {}
    for op in body:
        if any(arg is value or arg in found for arg in op.args):
            found[op if op.result is None else op.result] = op
    return list(found.values())


def _shared(
    body: list[Op], first: Op, second: Op, condition: Scalar, side: bool
) -> list[Statement] | None:
    """The body with one operation for both, in the place of the second, if the first can wait."""
    end = body.index(second)
    waiting = _dependents(body[:end], first.result)
    too_late = {first.result, *(op.result for op in (*waiting, *body[end:]))}
    if any(map(_is_fixed, waiting)) or not too_late.isdisjoint((condition, *second.args)):
        return None
    choices = [
        Op("copy", pair[:1], Scalar(float))
        if pair[0] is pair[1]
        else Op("select", (condition, *(pair if side else pair[::-1])), Scalar(float))
        for pair in zip(first.args, second.args, strict=True)
    ]
    return [
        *(op for op in body[:end] if op is not first and op not in waiting),
        *choices,
        Op(first.name, tuple(choice.result for choice in choices), first.result),
        Op("copy", (first.result,), second.result),
        *waiting,
        *body[end + 1 :],
    ]
