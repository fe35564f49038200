"""Chooses the loops that become functions of their own, which makes a program quicker to compile.

LLVM's time grows faster than the number of loops in a function, and many loops are alike, so they
can share one. But a call costs a few nanoseconds, so loops that run in every step stay in place.
"""

from __future__ import annotations

from collections.abc import Iterator

from mcframe.core.compiler.ir import (
    EFFECTS,
    Branch,
    Buffer,
    Label,
    Loop,
    Op,
    Statement,
    operands,
    walk,
)
from mcframe.core.compiler.scalars import Scalar

BUSY_DEPTH = 2  # a program's outer loop is over chains or paths, and the next is over steps
_TIED = (EFFECTS - {"store"}) | {"argument"}  # to the function that they are in


class SeldomBegins(Label):
    """What follows has little share in the time of a run."""


class SeldomEnds(Label):
    pass


def idle_loops(program: list[Statement]) -> set[Loop]:
    """Straight-line loops of unknown length, outside the steps or in code that seldom runs."""
    lanes = {op.result for op in walk(program) if isinstance(op, Op) and op.name == "side_by_side"}

    def found_in(body: list[Statement], depth: int, seldom: int) -> Iterator[Loop]:
        for step in body:
            if isinstance(step, Op):
                mark = step.args[0] if step.name == "label" else None
                seldom += isinstance(mark, SeldomBegins) - isinstance(mark, SeldomEnds)
            elif isinstance(step, Branch):
                yield from found_in(step.body, depth, seldom)
            elif step.count in lanes:
                continue
            elif not all(map(_is_plain, step.body)):
                yield from found_in(step.body, depth + 1, seldom)
            elif isinstance(step.count, Scalar) and (seldom or depth < BUSY_DEPTH):
                yield step

    return set(found_in(program, 0, 0))


def _is_plain(step: Statement) -> bool:
    return isinstance(step, Op) and step.name not in _TIED


def free_values(loop: Loop) -> list[Scalar | Buffer]:
    """What a straight-line loop needs from outside."""
    made = {loop.index, *(op.result for op in loop.body if isinstance(op, Op))}
    used = (arg for step in walk([loop]) for arg in operands(step))
    return [
        arg for arg in dict.fromkeys(used) if isinstance(arg, Scalar | Buffer) and arg not in made
    ]
