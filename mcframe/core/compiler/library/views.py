"""The same entries in another shape. As in NumPy, writing to a view changes its source."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import arrays, ir, scalars
from mcframe.core.compiler.arrays import Array, Shape, as_array
from mcframe.core.compiler.ir import builder
from mcframe.core.compiler.scalars import is_number, proved
from mcframe.core.compiler.table import implements
from mcframe.core.compiler.values import items_of


def one_or_more(value: Any) -> tuple[Any, ...]:
    return (value,) if is_number(value) else tuple(items_of(value))


def axis_from(axis: Any, ndim: int) -> int:
    return range(ndim)[axis]


def axes_from(axis: Any, ndim: int) -> list[int]:
    """Axes counted from 0. None stands for all of them."""
    axes = [axis_from(k, ndim) for k in (range(ndim) if axis is None else one_or_more(axis))]
    if len(set(axes)) < len(axes):
        raise ValueError("an axis is repeated")
    return axes


def require(relation: Any, a: Any, b: Any, message: str) -> None:
    """Raise ValueError unless <, <= or == holds between two integers."""
    if not proved(relation, a, b):
        holds = scalars.equal(a, b) if relation is operator.eq else relation(a, b)
        ir.guard(holds, ValueError, message)
        # Entries that only this guard vouches for must not be read ahead of it.
        builder().hoists_loads &= not scalars.is_invariant(holds)


def permuted(array: Array, axes: Sequence[int]) -> Array:
    shape, strides = (tuple(row[k] for k in axes) for row in (array.shape, array.strides))
    return attrs.evolve(array, shape=shape, strides=strides)


def part(array: Array, *index: Any) -> Array:
    """`array[*index, ...]`, unchecked."""
    offset = sum(map(operator.mul, index, array.strides), array.offset)
    return Array(array.buffer, array.shape[len(index) :], array.strides[len(index) :], offset)


def window(array: Array, start: Any, length: Any, axis: int = 0) -> Array:
    """`length` entries along an axis, unchecked."""
    shape = (*array.shape[:axis], length, *array.shape[axis + 1 :])
    return attrs.evolve(array, shape=shape, offset=array.offset + start * array.strides[axis])


@implements(np.transpose)
def _transpose(a: Any, axes: Any = None) -> Array:
    array = as_array(a)
    if axes is None:
        return array.T
    arrays.same_length(len(one_or_more(axes)), array.ndim)
    return permuted(array, axes_from(axes, array.ndim))


implements(method="transpose")(lambda a, *axes: _transpose(a, *([axes] if axes[1:] else axes)))


@implements(np.swapaxes)
def _swapaxes(a: Any, axis1: Any, axis2: Any) -> Array:
    order = list(range(as_array(a).ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return permuted(as_array(a), order)


@implements(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> Array:
    array = as_array(a)
    order = list(range(array.ndim))
    order.insert(axis_from(destination, array.ndim), order.pop(source))
    return permuted(array, order)


@implements(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Array:
    array = as_array(a)
    ndim = array.ndim + len(one_or_more(axis))
    new = axes_from(axis, ndim)
    return array[(*(None if k in new else slice(None) for k in range(ndim)), ...)]


@implements(np.squeeze)
def _squeeze(a: Any, axis: Any = None) -> Any:
    array = as_array(a)
    gone = axes_from(axis, array.ndim)
    if axis is None:
        # Whether a length is 1 decides the rank, so each must be known before the run.
        for length in array.shape:
            if not proved(operator.lt, 1, length):
                scalars.specialise(length)
        gone = [k for k in gone if proved(operator.eq, array.shape[k], 1)]
    for k in gone:
        arrays.same_length(array.shape[k], 1)
    return arrays.as_operand(permuted(array, [k for k in range(array.ndim) if k not in gone]))


def at_least(ndim: int, a: Any) -> Array:
    array = as_array(a)
    return array[(*[None] * (ndim - array.ndim), ...)]


implements(np.atleast_1d)(functools.partial(at_least, 1))
implements(np.atleast_2d)(functools.partial(at_least, 2))


@implements(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    array = as_array(m)
    for k in axes_from(axis, array.ndim):
        strides = tuple(-step if i == k else step for i, step in enumerate(array.strides))
        last = window(array, array.shape[k] - 1, array.shape[k], k)
        array = attrs.evolve(last, strides=strides)
    return arrays.as_operand(array)


implements(np.flipud)(lambda m: flip(m, 0))
implements(np.fliplr)(lambda m: flip(m, 1))


@implements(np.diagonal)
def diagonal(a: Any, offset: Any = 0) -> Array:
    matrix = as_array(a)
    (rows, columns), (down, across) = matrix.shape, matrix.strides
    top, left = scalars.larger(-offset, 0), scalars.larger(offset, 0)
    length = rows
    if offset != 0 or rows != columns:
        length = arrays.range_length(0, scalars.smaller(rows - top, columns - left), 1)
    return Array(matrix.buffer, (length,), (down + across,), part(matrix, top, left).offset)


@implements(np.broadcast_to)
def _broadcast_to(array: Any, shape: Any) -> Array:
    return arrays.broadcast_to(as_array(array), tuple(map(arrays.as_length, one_or_more(shape))))


def _step_of(array: Array) -> Any:
    """The distance between consecutive entries, if it is certainly the same throughout."""
    axes = [(n, step) for n, step in zip(array.shape, array.strides, strict=True) if n != 1]
    for (_, outer), (length, inner) in zip(axes, axes[1:], strict=False):
        if outer != length * inner and not proved(operator.eq, outer, length * inner):
            return None
    return axes[-1][1] if axes else 1


def _quotient(size: Any, rest: Any) -> Any:
    """The length that -1 stands for, kept known before the run where both of these are."""
    if rest == 1:
        return arrays.as_length(size)
    top, bottom = scalars.known_value(size), scalars.known_value(rest)
    if isinstance(rest, int) or top is None or bottom is None:
        return arrays.as_length(size // rest)
    return builder().inputs.length(lambda values: top(values) // max(bottom(values), 1))


def _completed(shape: Any, size: Any) -> Shape:
    lengths = [-1 if proved(operator.eq, n, -1) else n for n in one_or_more(shape)]
    given = [arrays.as_length(n) for n in lengths if n != -1]
    for length in given:
        require(operator.le, 0, length, "an array's length is negative")
    if -1 in lengths:
        given.insert(lengths.index(-1), _quotient(size, math.prod(given)))
    if len(given) < len(lengths):
        raise ValueError("only one length can be -1")
    arrays.same_length(size, math.prod(given))
    return tuple(given)


def _is_by_columns(order: str) -> bool:
    return {"C": False, "F": True}[order]


@implements(np.reshape)
def reshape(a: Any, shape: Any, order: str = "C") -> Any:
    array = as_array(a)
    if _is_by_columns(order):
        return arrays.as_operand(as_array(reshape(array.T, one_or_more(shape)[::-1])).T)
    shape, step = _completed(shape, array.size), _step_of(array)
    if step is None:
        # NumPy may or may not copy here, so a write to either array makes the other unreadable.
        copy = arrays.contiguous(array.copy().buffer, shape)
        arrays.stands_for(copy, array)
        return copy
    strides = tuple(step * n for n in arrays.contiguous(array.buffer, shape).strides)
    return arrays.as_operand(Array(array.buffer, shape, strides, array.offset))


@implements(method="reshape")
def _reshape_method(a: Any, *shape: Any, order: str = "C") -> Any:
    return reshape(a, shape if shape[1:] else shape[0], order)


@implements(np.ascontiguousarray)
def _ascontiguousarray(a: Any) -> Array:
    array = at_least(1, a)
    return reshape(ravel(array), array.shape)


implements(np.asfortranarray)(lambda a: _ascontiguousarray(as_array(a).T).T)


@implements(np.ravel)
def ravel(a: Any, order: str = "C") -> Array:
    array = as_array(a).T if _is_by_columns(order) else as_array(a)
    return reshape(array, -1) if _step_of(array) in (1, None) else _flatten(array)


@implements(method="flatten")
def _flatten(a: Any, order: str = "C") -> Array:
    return reshape((as_array(a).T if _is_by_columns(order) else as_array(a)).copy(), -1)
