"""Chooses the loops that become functions of their own, which makes a program quicker to compile.

LLVM's time grows faster than the number of loops in a function, and many loops are alike, so they
can share one. But a call costs a few nanoseconds, so loops that run in every step stay in place,
unless the program is crowded with them.
"""

from __future__ import annotations

from collections.abc import Iterator

from mcframe.core.compiler.ir import EFFECTS, Branch, Buffer, Label, Loop, Op, Statement, walk
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.statements import Footprint, operations, uses_in

BUSY_DEPTH = 2  # a program's outer loop is over chains or paths, and the next is over steps
CROWDED = 300_000  # busy loops times statements, to which LLVM's time is then proportional
KNOWN_LENGTH = 2 / 3  # what such a loop counts for, since it needs no second one for a remainder
_TIED = (EFFECTS - {"store"}) | {"argument", "asked"}  # to the function that they are in


class SeldomBegins(Label):
    """What follows has little share in the time of a run."""


class SeldomEnds(Label):
    pass


def idle_loops(program: list[Statement]) -> set[Loop]:
    """Straight-line loops of unknown length, outside the steps or in code that seldom runs.

    In a crowded program, all others that seldom run; and if that is not enough, all that can be.
    """
    lanes = {op.result for op in operations(program, "side_by_side")}
    questions = {op.result for op in operations(program, "guest")}  # they come in every step
    steps = walk(program)
    seldom = set(_seldom_loops(steps))

    def found_in(body: list[Statement], depth: int) -> Iterator[Loop]:
        for step in body:
            if isinstance(step, Branch):
                yield from found_in(step.body, depth)
            elif isinstance(step, Op) or step.count in lanes:
                continue
            elif not all(map(_is_plain, step.body)):
                yield from found_in(step.body, BUSY_DEPTH if step.count in questions else depth + 1)
            elif isinstance(step.count, Scalar) and (step in seldom or depth < BUSY_DEPTH):
                yield step

    idle = set(found_in(program, 0))
    busy = {step for step in steps if isinstance(step, Loop)} - idle
    if _weight(busy) * len(steps) <= CROWDED:
        return idle
    nests = set(_nests(program, lanes))
    is_enough = _weight(busy.difference(walk([*nests & seldom]))) * len(steps) <= CROWDED
    return idle | (nests & seldom if is_enough else nests)


def _weight(loops: set[Loop]) -> float:
    known = sum(not isinstance(loop.count, Scalar) for loop in loops)
    return len(loops) - known + KNOWN_LENGTH * known


def _seldom_loops(steps: list[Statement]) -> Iterator[Loop]:
    level = 0
    for step in steps:
        if isinstance(step, Op) and step.name == "label":
            level += isinstance(step.args[0], SeldomBegins) - isinstance(step.args[0], SeldomEnds)
        elif isinstance(step, Loop) and level:
            yield step


def _nests(body: list[Statement], lanes: set[Scalar]) -> Iterator[Loop]:
    """The outermost loops that hold nothing but arithmetic and other such loops."""
    for step in body:
        if isinstance(step, Op) or getattr(step, "count", None) in lanes:
            continue
        inner = list(walk(step.body))
        if isinstance(step, Loop) and all(
            _is_plain(part) or (isinstance(part, Loop) and part.count not in lanes)
            for part in inner
        ):
            yield step
        else:
            yield from _nests(step.body, lanes)


def _is_plain(step: Statement) -> bool:
    return isinstance(step, Op) and step.name not in _TIED


def free_values(loop: Loop) -> list[Scalar | Buffer]:
    """What a loop needs from outside."""
    made = Footprint(loop).writes
    return [value for value in uses_in([loop]) if isinstance(value, Buffer) or value not in made]
