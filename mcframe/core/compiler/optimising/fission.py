"""Takes the costly work out of a recurrence, such as a filter's, into loops that vectorise.

A loop becomes three: what needs nothing from earlier turns, the recurrence itself, and what no
later turn needs, such as the sum of the log likelihood's terms.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from mcframe.core.compiler.arrays import new_buffer
from mcframe.core.compiler.ir import Buffer, Loop, Op, Statement, setting
from mcframe.core.compiler.optimising.offsets import expanded
from mcframe.core.compiler.scalars import Scalar, is_invariant, proved
from mcframe.core.compiler.statements import (
    CHEAP,
    is_straight,
    renamed,
    running_sum,
    sources_in,
    uses_in,
)

SHORTEST, LONGEST = 16, 2**20  # turns; each value that is passed on takes a word for each
ANYWHERE, BEFORE, RECURRENCE, AFTER = range(4)


def with_bare_recurrences(body: list[Statement]) -> list[Statement]:
    return split_by(_split, body)


def split_by(split: Callable[[Loop], list[Statement]], body: list[Statement]) -> list[Statement]:
    """The body with each straight loop replaced, apart from those that run only once."""
    result: list[Statement] = []
    for step in body:
        if isinstance(step, Loop) and is_straight(step):
            result += split(step)
            continue
        if isinstance(step, Loop) or not (isinstance(step, Op) or step.runs_once):
            step.body = split_by(split, step.body)
        result.append(step)
    return result


def _split(loop: Loop) -> list[Statement]:
    body: list[Any] = loop.body
    if not is_invariant(loop.count) or any(op.name == "allocate" for op in body):
        return [loop]
    if not (carried := _carried(body, loop.index)):
        return [loop]
    stages = _stages(body, loop.index, carried)
    # A division is quick enough, unless it is on the way from one turn to the next.
    gains = {stages[op] for op in body if op.name not in CHEAP and op.name != "div"}
    gains &= {BEFORE, AFTER}
    if not gains:
        return [loop]
    if not (proved(operator.le, SHORTEST, loop.count) and proved(operator.le, loop.count, LONGEST)):
        return [loop]
    kept = {ANYWHERE, *gains}
    return in_stages(loop, {op: at if at in kept else RECURRENCE for op, at in stages.items()})


def _carried(body: list[Any], index: Scalar) -> set[Buffer]:
    """The buffers that a turn both reads and writes, sums apart; or none, if turns are separate."""
    sources, sums = sources_in(body), _sums(body)
    changed = {op.args[0] for op in body if op.name == "store"} - sums
    places: dict[Buffer, list[Any]] = {}
    for op in body:
        if op.name in ("load", "store") and op.args[0] in changed:
            places.setdefault(op.args[0], []).append(expanded(op.args[1], sources))
    read = changed & {op.args[0] for op in body if op.name == "load"}

    def recurs(offsets: list[Any]) -> bool:
        strided = any(index in term for term in offsets[0])
        return not strided or any(offset != offsets[0] for offset in offsets)

    return changed if any(recurs(places[buffer]) for buffer in read) else set()


def _sums(body: list[Any]) -> set[Buffer]:
    """The variables that are only added to."""
    sources, uses = sources_in(body), uses_in(body)
    return {op.args[0] for op in body if running_sum(op, sources, uses) and uses[op.args[0]] == 2}


def _stages(body: list[Any], index: Scalar, carried: set[Buffer]) -> dict[Op, int]:
    """The loop that each operation belongs in. Those that cost little are repeated in each."""
    summed = {op.args[0] for op in body if op.name == "store"} - carried
    earliest: dict[Any, int] = dict.fromkeys(carried, RECURRENCE) | dict.fromkeys(summed, AFTER)
    moving, stages, floor = {index}, {}, ANYWHERE
    for op in body:
        inputs = [arg for arg in op.args if isinstance(arg, Scalar | Buffer)]
        stage = max((earliest.get(arg, ANYWHERE) for arg in inputs), default=ANYWHERE)
        if op.name == "guard":  # every load that follows may rely on it
            stage = floor = max(stage, floor, BEFORE)
        elif op.name == "load":
            stage = max(stage, floor) if floor == RECURRENCE else stage
        if not moving.isdisjoint(inputs):
            moving.add(op.result)
            stage = stage if op.name in CHEAP else max(stage, BEFORE)
        stages[op] = earliest[op.result] = stage
    needed: set[Any] = set()  # by the recurrence
    for op in reversed(body):
        if op.name == "guard" or op.args[0] in carried or op.result in needed:
            needed.update(arg for arg in op.args if isinstance(arg, Scalar))
        elif stages[op] != ANYWHERE:
            stages[op] = AFTER
    return stages


def in_stages(loop: Loop, stages: dict[Op, int]) -> list[Statement]:
    made = {op.result: stage for op, stage in stages.items() if stage != ANYWHERE}
    passed = (a for op, stage in stages.items() for a in op.args if made.get(a, stage) < stage)
    result: list[Statement] = []
    with setting(body=result):
        columns = {value: new_buffer(value.dtype, loop.count) for value in dict.fromkeys(passed)}
    for stage in sorted(set(stages.values()) - {ANYWHERE}):
        body: list[Statement] = []
        for op, own in stages.items():
            if own in (stage, ANYWHERE):
                body.append(op)
            if op.result in columns and own == stage:
                body.append(Op("store", (columns[op.result], loop.index, op.result)))
            elif op.result in columns and own < stage:
                body.append(Op("load", (columns[op.result], loop.index), op.result))
        fresh = {value: type(value)(value.dtype) for value in (loop.index, *sources_in(body))}
        result.append(Loop(fresh[loop.index], loop.count, renamed(body, fresh), loop.elementwise))
    return result
