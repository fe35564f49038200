"""Merges the loops of array expressions, so that the temporaries between them can be dropped."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping
from typing import Any

from mcframe.core.compiler.ir import EFFECTS, Buffer, Loop, Op, Statement, builder, operands, walk
from mcframe.core.compiler.optimising import offsets
from mcframe.core.compiler.optimising.offsets import Polynomial, by_index, expanded, scalars_in
from mcframe.core.compiler.optimising.statements import (
    BARRIERS,
    CHEAP,
    renamed,
    sources_in,
    substituted,
)
from mcframe.core.compiler.scalars import Scalar, key_of

Sources = Mapping[Any, Op]


def fused(body: list[Statement]) -> list[Statement]:
    return _fused(body, ChainMap(sources_in(builder().prologue)))


def _is_movable(step: Statement) -> bool:
    """Whether it is an operation, an elementwise loop or a nest of those."""
    if isinstance(step, Op):
        return step.name not in BARRIERS
    if not isinstance(step, Loop) or not all(map(_is_movable, step.body)):
        return False
    return step.elementwise or any(isinstance(inner, Loop) for inner in step.body)


class _Footprint:
    """The scalars and buffers that a statement reads and writes."""

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.reads: set[Any] = {"guard"}
        self.writes: set[Any] = set()
        for step in walk([statement]):
            self.reads.update(arg for arg in operands(step) if isinstance(arg, Scalar | Buffer))
            if isinstance(step, Op):
                self.writes.add(step.args[0] if step.name in ("store", "allocate") else step.result)
                if step.name == "guard":  # nothing that follows a guard may pass it
                    self.writes.add("guard")
        self.writes.discard(None)

    def clashes(self, other: _Footprint) -> set[Any]:
        return self.writes & other.reads | self.writes & other.writes | other.writes & self.reads


def _fused(body: list[Statement], outer: ChainMap[Any, Op], deep: bool = True) -> list[Statement]:
    """`deep` is false where each statement's own body has been fused already."""
    sources = outer.new_child({op.result: op for op in body if isinstance(op, Op)})
    done: list[Statement] = []
    window: list[_Footprint] = []  # the statements since the last one that can't be moved
    for statement in body:
        if deep and isinstance(statement, Loop) and statement.elementwise:
            statement.body = _forwarded(statement.body, sources)
        elif deep and not isinstance(statement, Op):
            statement.body = _fused(statement.body, sources)
        if not _is_movable(statement):
            done += [*(f.statement for f in window), statement]
            window = []
            continue
        footprint = _Footprint(statement)
        if not (isinstance(statement, Loop) and _absorb(window, footprint, sources)):
            window.append(footprint)
    return done + [f.statement for f in window]


def _absorb(window: list[_Footprint], late: _Footprint, sources: ChainMap[Any, Op]) -> bool:
    """Merge a loop into the nearest earlier one like it, if nothing between forbids it."""
    second: Any = late.statement
    for i in reversed(range(len(window))):
        first = window[i].statement
        if isinstance(first, Loop) and _form(first) == _form(second):
            break
    else:
        return False
    before: list[_Footprint] = []
    after = [window[i]]
    for between in window[i + 1 :]:
        (after if any(between.clashes(other) for other in after) else before).append(between)
    if any(late.clashes(other) for other in after[1:]):
        return False
    if first.elementwise and _would_stop_vectors(first, second):
        return False
    body = first.body + renamed(second.body, {second.index: first.index})
    if not _in_step(body, first.index, late.clashes(after[0]) - {"guard"}, sources):
        return False
    first.body = _forwarded(body, sources) if first.elementwise else _fused(body, sources, False)
    window[i:] = [*before, _Footprint(first), *after[1:]]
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
    uses = Counter(arg for op in body for arg in op.args if isinstance(arg, Scalar))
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


def _forwarded(body: list[Any], outer: ChainMap[Any, Op]) -> list[Statement]:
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


def _place(offset: Any, sources: Sources) -> tuple[int, frozenset[Any]]:
    terms = expanded(offset, sources)
    return terms.pop((), 0), frozenset(terms.items())


def _differ(first: Any, second: Any) -> bool:
    """Whether two places are certainly not the same."""
    return first[0] != second[0] and first[1] == second[1]
