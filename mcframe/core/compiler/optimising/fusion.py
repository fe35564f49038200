"""Merges the loops of array expressions, so that the temporaries between them can be dropped."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator
from typing import Any

from mcframe.core.compiler.ir import Buffer, Loop, Op, Statement, builder, walk
from mcframe.core.compiler.optimising import offsets
from mcframe.core.compiler.optimising.forwarding import reusing
from mcframe.core.compiler.optimising.offsets import Polynomial, by_index, expanded, scalars_in
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.statements import (
    BARRIERS,
    CHEAP,
    Footprint,
    renamed,
    sources_in,
    uses_in,
)


def fused(body: list[Statement]) -> list[Statement]:
    return _fused(body, ChainMap(sources_in(builder().prologue)))


def _is_movable(step: Statement) -> bool:
    """Whether it is an operation, an elementwise loop or a nest of those."""
    if isinstance(step, Op):
        return step.name not in BARRIERS
    if not isinstance(step, Loop) or not all(map(_is_movable, step.body)):
        return False
    return step.elementwise or any(isinstance(inner, Loop) for inner in step.body)


def _fused(body: list[Statement], outer: ChainMap[Any, Op], deep: bool = True) -> list[Statement]:
    """`deep` is false where each statement's own body has been fused already."""
    sources = outer.new_child({op.result: op for op in body if isinstance(op, Op)})
    done: list[Statement] = []
    window: list[Statement] = []  # the statements since the last one that can't be moved
    for statement in body:
        if deep and isinstance(statement, Loop) and statement.elementwise:
            statement.body = reusing(statement.body, sources)
        elif deep and not isinstance(statement, Op):
            statement.body = _fused(statement.body, sources)
        if not _is_movable(statement):
            done += [*window, statement]
            window = []
            continue
        if not (isinstance(statement, Loop) and _absorb(window, statement, sources)):
            window.append(statement)
    return done + window


def _absorb(window: list[Any], second: Loop, sources: ChainMap[Any, Op]) -> bool:
    """Merge a loop into the nearest earlier one like it, if nothing between forbids it."""
    for i in reversed(range(len(window))):
        if isinstance(first := window[i], Loop) and _form(first) == _form(second):
            break
    else:
        return False
    before: list[Footprint] = []
    after, late = [Footprint(first)], Footprint(second)
    for between in map(Footprint, window[i + 1 :]):
        (after if any(map(between.clashes, after)) else before).append(between)
    if any(map(late.clashes, after[1:])):
        return False
    if first.elementwise and _would_stop_vectors(first, second):
        return False
    body = first.body + renamed(second.body, {second.index: first.index})
    if not _in_step(body, first.index, late.shared_with(after[0]), sources):
        return False
    first.body = reusing(body, sources) if first.elementwise else _fused(body, sources, False)
    window[i:] = [footprint.statement for footprint in before + after]
    return True


def _form(loop: Loop) -> tuple[Any, bool]:
    return loop.count, loop.elementwise


def _would_stop_vectors(*loops: Loop) -> bool:
    """Whether one loop gains much from vectors, and the other can't use them."""
    free = [loop for loop in loops if not _is_serial(loop.body)]
    body: list[Any] = free[0].body if len(free) == 1 else []
    return any(op.name not in CHEAP for op in body)


def _is_serial(body: list[Any]) -> bool:
    """Whether it checks each entry, or carries a float that is more than a running sum."""
    made = sources_in(body)
    carried = {op.args[0] for op in body if op.name == "load" and op.args[0].capacity == 1}
    uses = uses_in(body)
    for op in body:
        if op.name == "guard" and op.args[0] in made:
            return True
        if op.name == "store" and op.args[0] in carried and op.args[0].dtype is float:
            source = made.get(op.args[2])
            if source and (source.name not in ("add", "sub") or uses[source.result] > 1):
                return True
    return False


def _accesses(body: list[Any], loops: tuple[Loop, ...] = ()) -> Iterator[tuple[Op, Any]]:
    for step in body:
        if isinstance(step, Loop):
            yield from _accesses(step.body, (*loops, step))
        elif step.name in ("load", "store", "allocate"):
            yield step, loops


def _in_step(body: list[Any], index: Scalar, shared: set[Any], outer: ChainMap[Any, Op]) -> bool:
    """Whether each turn of the loop keeps to a block of its own in each shared buffer."""
    if not shared:
        return True
    made = sources_in(body)
    sources = outer.new_child(made)
    varying = {index, *made, *(step.index for step in walk(body) if isinstance(step, Loop))}
    places: dict[Buffer, list[Any]] = {}
    for op, loops in _accesses(body):
        if op.args[0] in shared:
            if op.name == "allocate":
                return False
            stride, rest = by_index(expanded(op.args[1], sources), index)
            axes = []
            for loop in loops:
                step, rest = by_index(rest, loop.index)
                axes += [(step, expanded(loop.count, sources))] if step else []
            if varying & scalars_in(stride, rest, *(part for axis in axes for part in axis)):
                return False
            places.setdefault(op.args[0], []).append((stride, rest.pop((), 0), rest, axes))
    return all(map(_in_one_block, places.values()))


def _in_one_block(places: list[Any]) -> bool:
    """Each place is a stride, a constant, the rest of the offset and the axes of inner loops."""
    stride, _, base, _ = places[0]
    least = min(place[1] for place in places)
    size = {(): abs(stride[()])} if stride.keys() == {()} else stride
    return all(
        (own_stride, own_base) == (stride, base) and _spans(size, {(): constant - least + 1}, axes)
        for own_stride, constant, own_base, axes in places
    )


def _spans(stride: Polynomial, extent: Polynomial, axes: list[Any]) -> bool:
    """Whether the axes, as digits of a number, stay below the stride."""
    for i, (step, count) in enumerate(axes):
        others = axes[:i] + axes[i + 1 :]
        if offsets.is_at_least(step, extent) and _spans(
            stride, offsets.product(step, count), others
        ):
            return True
    return not axes and offsets.is_at_least(stride, extent)
