"""New arrays that hold the entries of others: joined, repeated, shifted or picked."""

from __future__ import annotations

import itertools
import operator
from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, indexing, ir, scalars
from mcframe.core.compiler.arrays import Array, as_array, tabulate
from mcframe.core.compiler.library import views
from mcframe.core.compiler.library.creation import shape_from
from mcframe.core.compiler.library.reductions import folded_entries, total
from mcframe.core.compiler.library.views import at_least, axis_from, moveaxis, ravel, window
from mcframe.core.compiler.scalars import Variable, loop
from mcframe.core.compiler.table import implements
from mcframe.core.compiler.values import Items, List, items_of


def with_axis(a: Any, axis: Any) -> tuple[Array, int]:
    """An array and one of its axes. None stands for the only axis of the flattened array."""
    array = ravel(a) if axis is None else as_array(a)
    return array, 0 if axis is None else axis_from(axis, array.ndim)


def _copy_into(destination: Array, source: Array) -> None:
    for index in arrays.indices(source.shape):
        destination.put(index, source.at(*index))


def _as_table(pieces: Any) -> Array | None:
    """A list that a long loop has filled with arrays, with one more axis than they."""
    return pieces.contents() if isinstance(pieces, List) and pieces.row_shape else None


@implements(np.concatenate, np.concat)
def concatenate(pieces: Any, /, axis: Any = 0) -> Array:
    if (table := _as_table(pieces)) is not None:
        k = axis_from(axis, table.ndim - 1)
        moved = moveaxis(table, 0, k)
        shape = (*moved.shape[:k], moved.shape[k] * moved.shape[k + 1], *moved.shape[k + 2 :])
        return arrays.contiguous(moved.copy().buffer, shape)
    parts, axes = zip(*(with_axis(piece, axis) for piece in items_of(pieces)), strict=True)
    shape = tuple(
        arrays.as_length(sum(lengths)) if k == axes[0] else arrays.same_length(*lengths)
        for k, lengths in enumerate(zip(*(part.shape for part in parts), strict=True))
    )
    joined, start = arrays.empty(shape, arrays.common_dtype(*parts)), 0
    for part in parts:
        _copy_into(window(joined, start, part.shape[axes[0]], axes[0]), part)
        start = start + part.shape[axes[0]]
    return joined


@implements(np.stack)
def _stack(arrays: Any, axis: Any = 0) -> Array:
    return moveaxis(items_of(arrays).as_array(), 0, axis)


@implements(np.hstack)
def _hstack(tup: Any) -> Array:
    if (table := _as_table(tup)) is not None:
        return concatenate(tup, min(table.ndim - 2, 1))
    parts = tuple(at_least(1, piece) for piece in items_of(tup))
    return concatenate(parts, min(parts[0].ndim - 1, 1))


@implements(np.vstack)
def _vstack(tup: Any) -> Array:
    if (table := _as_table(tup)) is not None:
        return table.copy() if table.ndim == 2 else concatenate(tup)
    return concatenate(tuple(at_least(2, piece) for piece in items_of(tup)))


@implements(np.column_stack)
def _column_stack(tup: Any) -> Array:
    parts = map(as_array, items_of(tup))
    return concatenate(tuple(at_least(2, part).T if part.ndim < 2 else part for part in parts), 1)


implements(np.append)(lambda arr, values, axis=None: concatenate((arr, values), axis))


@implements(np.split)
def _split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> List:
    array, k = with_axis(ary, operator.index(axis))
    if scalars.is_number(indices_or_sections):
        count = operator.index(indices_or_sections)
        length = arrays.as_length(array.shape[k] // count)
        arrays.same_length(array.shape[k], count * length)
        return List([window(array, i * length, length, k) for i in range(count)])
    cuts = itertools.pairwise((None, *items_of(indices_or_sections), None))
    return List([array[(*[slice(None)] * k, slice(*cut))] for cut in cuts])


@implements(np.roll)
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    array, k = with_axis(a, axis)
    length, rolled = array.shape[k], arrays.empty(array.shape, array.dtype)
    in_order = array.ndim > 1 and array.strides == rolled.strides
    if in_order and type(shift) is int and scalars.proved(operator.le, abs(shift), length):
        # A lattice's rows are short. So it moves whole, and then the edge that wraps is mended.
        edge, distance = abs(shift), abs(shift) * array.strides[k]
        count = arrays.range_length(distance, array.size, 1)
        ahead, behind = (distance, 0) if shift > 0 else (0, distance)
        _copy_into(window(ravel(rolled), ahead, count), window(ravel(array), behind, count))
        first, last = (0, length - edge) if shift > 0 else (length - edge, 0)
        _copy_into(window(rolled, first, edge, k), window(array, last, edge, k))
    else:  # two plain copies, which vectorise where an index taken modulo the length would not
        wrapped = shift % scalars.larger(length, 1)
        rest = length - wrapped
        _copy_into(window(rolled, 0, wrapped, k), window(array, rest, wrapped, k))
        _copy_into(window(rolled, wrapped, rest, k), window(array, 0, rest, k))
    return arrays.as_operand(arrays.contiguous(rolled.buffer, as_array(a).shape))


@implements(np.diff)
def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Array:
    array, k = with_axis(a, operator.index(axis))
    if operator.index(n) < 0:
        raise ValueError("the order must not be negative")

    def padding(value: Any) -> Any:
        edge = window(array, 0, 1, k).shape
        return arrays.broadcast_to(as_array(value), edge) if scalars.is_number(value) else value

    pieces = tuple(padding(piece) for piece in (prepend, array, append) if piece is not None)
    if len(pieces) > 1 and operator.index(n):
        array = concatenate(pieces, k)
    for _ in range(n):
        length = arrays.range_length(1, array.shape[k], 1)
        difference = scalars.bit_xor if array.dtype is bool else scalars.subtract
        later, earlier = window(array, 1, length, k), window(array, 0, length, k)
        array = arrays.elementwise(difference, later, earlier)
    return array


_BEYOND_THE_ENDS = {  # the entry that stands at place i, outside 0 <= i < n
    "edge": lambda i, n: scalars.smaller(scalars.larger(i, 0), n - 1),
    "wrap": lambda i, n: i % n,
    "symmetric": lambda i, n: scalars.smaller(i % (2 * n), (-1 - i) % (2 * n)),
    "reflect": lambda i, n: scalars.smaller(*(j % scalars.larger(2 * n - 2, 1) for j in (i, -i))),
}


@implements(np.pad)
def _pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Array:
    if mode not in ("constant", *_BEYOND_THE_ENDS):
        raise ir.Unsupported(f"pad with mode={mode!r} is not compiled")
    padded = as_array(array)
    widths, fills = (_for_each_end(v, padded.ndim) for v in (pad_width, constant_values))

    def margin(k: int, start: Any, width: Any, fill: Any) -> Array:
        def entry(*index: Any) -> Any:
            if mode == "constant":
                return fill
            place = _BEYOND_THE_ENDS[mode](start + index[k], padded.shape[k])
            return padded.at(*index[:k], place, *index[k + 1 :])

        shape = (*padded.shape[:k], *shape_from(width), *padded.shape[k + 1 :])
        return tabulate(shape, entry, padded.dtype)

    for k, ((before, after), (first, last)) in enumerate(zip(widths, fills, strict=True)):
        if mode != "constant":
            views.require(operator.lt, 0, padded.shape[k], "an empty axis can't be extended")
        ends = margin(k, -before, before, first), margin(k, padded.shape[k], after, last)
        padded = concatenate((ends[0], padded, ends[1]), k)
    return padded


def _for_each_end(value: Any, ndim: int) -> list[tuple[Any, ...]]:
    """A number, a pair, or a pair for each axis, as the last of these."""
    parts = [value] if scalars.is_number(value) else list(items_of(value))
    rows = [parts] if scalars.is_number(parts[0]) else [list(items_of(row)) for row in parts]
    pairs = [tuple(row * 2 if len(row) == 1 else row) for row in rows]
    return pairs * ndim if len(pairs) == 1 else pairs


@implements(np.tile)
def _tile(A: Any, reps: Any) -> Array:
    counts = shape_from(reps)
    array = at_least(len(counts), A)
    pairs = list(zip((1,) * (array.ndim - len(counts)) + counts, array.shape, strict=True))
    tiles = tabulate(sum(pairs, ()), lambda *index: array.at(*index[1::2]), array.dtype)
    return arrays.contiguous(tiles.buffer, tuple(arrays.as_length(m * n) for m, n in pairs))


@implements(np.repeat)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Array:
    array, k = with_axis(a, axis)
    source = moveaxis(array, k, 0)
    if scalars.is_number(repeats):
        shape = (source.shape[0], *shape_from(repeats), *source.shape[1:])
        copies = tabulate(shape, lambda i, _, *rest: source.at(i, *rest), array.dtype)
        merged = (arrays.as_length(shape[0] * shape[1]), *shape[2:])
        return moveaxis(arrays.contiguous(copies.buffer, merged), 0, k)
    counts = arrays.broadcast_to(as_array(repeats), source.shape[:1])
    views.require(operator.le, 0, folded_entries(scalars.smaller, counts, 0), "a count is negative")
    repeated = arrays.empty((arrays.as_length(total(counts)), *source.shape[1:]), array.dtype)
    filled = Variable(0)
    for i in loop(source.shape[0]):
        for _ in loop(counts.at(i)):
            _copy_into(views.part(repeated, filled.value), views.part(source, i))
            filled.value += 1
    return moveaxis(repeated, 0, k)


@implements(np.take)
def _take(a: Any, indices: Any, axis: Any = None) -> Any:
    array, k = with_axis(a, axis)
    places = arrays.elementwise(operator.mul, indices, 1)  # booleans count as 0 and 1
    taken = array[(*[slice(None)] * k, places)]
    return taken.copy() if isinstance(taken, Array) and scalars.is_number(places) else taken


implements(np.flatnonzero)(lambda a: indexing.positions_of(ravel(a))[0])


@implements(method="item")
def _item(a: Any, *index: Any) -> Any:
    if len(index) > 1:
        return as_array(a)[index]
    flat = ravel(a)
    if not index:
        arrays.same_length(flat.size, 1)
    return flat[index or 0]


@implements(method="tolist")
def _tolist(a: Any) -> Any:
    if scalars.is_number(a):
        return a
    rows = a.copy()
    return List(Items(rows.shape[0], lambda i: _tolist(rows.row(i))))
