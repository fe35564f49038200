"""New arrays."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, calls, scalars
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.ir import Unsupported, builder
from mcframe.core.compiler.library import views
from mcframe.core.compiler.origins import noted
from mcframe.core.compiler.scalars import cast, select
from mcframe.core.compiler.table import implements

_DTYPES = {np.dtype(dtype): dtype for dtype in (float, int, bool)}


def dtype_from(dtype: Any, default: type = float) -> type:
    if dtype is not None and np.dtype(dtype) == np.int32:  # as index arrays often are
        return int
    if dtype is not None and np.dtype(dtype) not in _DTYPES:
        raise Unsupported(f"arrays of {np.dtype(dtype)} are not compiled")
    return default if dtype is None else _DTYPES[np.dtype(dtype)]


def shape_from(shape: Any) -> arrays.Shape:
    lengths = tuple(map(arrays.as_length, views.one_or_more(shape)))
    for length in lengths:
        views.require(operator.le, 0, length, "an array's length is negative")
    return lengths


@implements(np.array, np.copy, method="copy")
def _array(values: Any, dtype: Any = None, *, ndmin: Any = 0) -> Any:
    source = views.at_least(ndmin, values)
    return arrays.as_operand(
        arrays.tabulate(source.shape, source.at, dtype_from(dtype, source.dtype))
    )


implements(method="astype")(lambda a, dtype: calls.call(np.array, a, dtype))


@implements(np.asarray, np.asanyarray)
def _asarray(values: Any, dtype: Any = None) -> Any:
    shared = isinstance(values, Array) and dtype_from(dtype, values.dtype) is values.dtype
    return values if shared else _array(values, dtype)


@implements(np.empty)
def _empty(shape: Any, dtype: Any = None) -> Array:
    return arrays.empty(shape_from(shape), dtype_from(dtype))


@implements(np.full)
def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    fill = arrays.as_array(fill_value)
    source = arrays.broadcast_to(fill, shape_from(shape))
    return arrays.as_operand(
        arrays.tabulate(source.shape, source.at, dtype_from(dtype, fill.dtype))
    )


def _constant(value: int, shape: Any, dtype: Any = None) -> Any:
    return _full(shape, value, dtype_from(dtype))


def _like(make: Any, model: Any, *args: Any, dtype: Any = None) -> Any:
    model = arrays.as_array(model)
    return make(model.shape, *args, dtype=dtype_from(dtype, model.dtype))


_zeros = implements(np.zeros)(functools.partial(_constant, 0))
_ones = implements(np.ones)(functools.partial(_constant, 1))
implements(np.empty_like)(functools.partial(_like, _empty))
implements(np.zeros_like)(functools.partial(_like, _zeros))
implements(np.ones_like)(functools.partial(_like, _ones))
implements(np.full_like)(functools.partial(_like, _full))


def _converted(dtype: type, value: Any = 0) -> Any:
    return cast(value, dtype) if scalars.is_number(value) else _asarray(value, dtype)


for _dtype, _type in _DTYPES.items():
    implements(_dtype.type)(functools.partial(_converted, _type))


@implements(np.arange)
def _arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Array:
    start, stop = (0, start) if stop is None else (start, stop)
    kind = scalars.widest(int, arrays.common_dtype(start, stop, step))
    if scalars.widest(kind, dtype_from(dtype, kind)) is not dtype_from(dtype, kind):
        raise Unsupported("arange doesn't compile with a dtype narrower than its arguments")
    if kind is int:
        count = arrays.range_length(start, stop, step)
    else:
        steps = (stop - start) / step
        whole = cast(steps, int)
        count = scalars.larger(whole + (steps > whole), 0)
        step = (start + step) - start  # as NumPy rounds it
    return arrays.tabulate((count,), lambda i: start + i * step, dtype_from(dtype, kind))


@implements(np.linspace)
def _linspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Array:
    (count,), start, stop = shape_from(num), cast(start, float), cast(stop, float)
    gaps = scalars.larger(count - bool(endpoint), 1)
    step = (stop - start) / gaps
    return arrays.tabulate(
        (count,), lambda i: select(scalars.equal(i, gaps), stop, start + i * step), float
    )


# Matrices


@implements(np.eye)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Array:
    shape = shape_from((N, N if M is None else M))
    matrix = arrays.tabulate(shape, lambda i, j: scalars.equal(i + k, j), dtype_from(dtype))
    return noted(matrix, "diagonal", 1.0) if M is None and k == 0 else matrix


implements(np.identity)(lambda n, dtype=None: eye(n, dtype=dtype))


@implements(np.diag)
def _diag(v: Any, k: Any = 0) -> Array:
    values = arrays.as_array(v)
    if values.ndim != 1:
        return views.diagonal(values, k)
    size = values.shape[0] + abs(k)
    matrix = _zeros((size, size), values.dtype)
    places = views.diagonal(matrix, k)
    for i in scalars.loop(values.shape[0]):
        places.put((i,), values.at(i))
    return noted(matrix, "diagonal", values) if k == 0 else matrix


def _triangle(keeps: Any, m: Any, k: Any = 0) -> Array:
    array = arrays.as_array(m)
    if array.ndim == 1:
        array = arrays.broadcast_to(array, array.shape * 2)

    def entry(*index: Any) -> Any:
        return select(keeps(index[-1] - index[-2], k), array.at(*index), False)

    return arrays.tabulate(array.shape, entry, array.dtype)


implements(np.tril)(functools.partial(_triangle, operator.le))
implements(np.triu)(functools.partial(_triangle, operator.ge))


# Filling in place


@implements(method="fill")
def _fill(array: Array, value: Any) -> None:
    array[...] = cast(value, array.dtype)


@implements(np.fill_diagonal)
def _fill_diagonal(a: Array, val: Any) -> None:
    views.diagonal(a)[...] = val


@implements(np.copyto)
def _copyto(dst: Array, src: Any) -> None:
    if arrays.common_dtype(dst, arrays.as_operand(src)) is not dst.dtype:
        raise TypeError("copyto can't narrow the type")
    dst[...] = src


# What an array is


@implements(np.shape)
def _shape(a: Any) -> arrays.Shape:
    return arrays.shape_of(arrays.as_operand(a))


implements(np.ndim)(lambda a: len(_shape(a)))
implements(np.size)(lambda a, axis=None: math.prod(_shape(a)) if axis is None else _shape(a)[axis])
implements(np.isscalar)(lambda element: scalars.is_number(element) or isinstance(element, str))


@implements(np.finfo)
def _finfo(dtype: Any) -> Any:
    inputs, limits = builder().inputs, np.finfo(dtype_from(dtype))
    return inputs.read(inputs.slot_of(limits), "itself", lambda found: found)
