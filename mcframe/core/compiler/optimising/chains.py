"""Cuts a loop whose costly functions wait on each other, as in Newton's method, into one for each.

The processor overlaps the turns of a short loop, but can't see past one turn of a long one.
No result changes. It is done after differentiation, which would have to keep all that is passed on.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

from mcframe.core.compiler.elementary import DEFINITIONS
from mcframe.core.compiler.ir import EFFECTS, Buffer, Loop, Op, Statement
from mcframe.core.compiler.optimising.fission import ANYWHERE, SHORTEST, in_stages, split_by
from mcframe.core.compiler.scalars import Scalar, is_invariant, proved

FEWEST_LINKS = 3
LONGEST = 2**14  # turns, so that what is passed on stays in the cache


def with_short_chains(body: list[Statement]) -> list[Statement]:
    return split_by(_cut, body)


def _cut(loop: Loop) -> list[Statement]:
    if not is_invariant(loop.count) or not (stages := _stages(loop.body, loop.index)):
        return [loop]
    pays = proved(operator.le, SHORTEST, loop.count) and proved(operator.le, loop.count, LONGEST)
    return in_stages(loop, stages) if pays else [loop]


def _stages(body: list[Any], index: Scalar) -> dict[Op, int]:
    """The loop that each operation belongs in; or nothing, if they should stay together.

    All that touches changing memory is in the last loop, and so keeps its order. Arithmetic goes
    with its first use, so that products are fused into sums as before.
    """
    links = {index: 0}  # the longest chain of costly functions that leads to each varying scalar
    for op in body:
        if op.name in EFFECTS and op.name != "store":
            return {}
        if op.result is not None and (before := [links[arg] for arg in op.args if arg in links]):
            links[op.result] = max(before) + (op.name in DEFINITIONS)
    last = max(links.values())
    if last < FEWEST_LINKS:
        return {}
    written = {op.args[0] for op in body if op.name == "store"}
    stages: dict[Op, int] = {}
    needed: dict[Scalar, int] = {}
    for op in reversed(body):
        is_link = op.name in DEFINITIONS and op.result in links
        stage = stages[op] = links[op.result] if is_link else needed.get(op.result, last)
        if stage < last and op.args[0] in written:
            return {}
        needed |= {a: min(stage, needed.get(a, last)) for a in op.args if isinstance(a, Scalar)}
    return {op: stages[op] for op in body} | dict.fromkeys(_offsets(body, written), ANYWHERE)


def _offsets(body: list[Op], written: set[Buffer]) -> Iterator[Op]:
    """The integers that each loop can work out again. Read from memory, they would hide strides."""
    tied: set[Any] = set(written)
    for op in body:
        if tied.isdisjoint(op.args) and op.result.dtype is int:
            yield op
        else:
            tied.add(op.result)
