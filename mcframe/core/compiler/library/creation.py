"""New arrays."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, ir, scalars
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.ir import Unsupported
from mcframe.core.compiler.table import implements
from mcframe.core.compiler.values import items_of

_DTYPES = {np.dtype(dtype): dtype for dtype in (float, int, bool)}


def dtype_from(dtype: Any, default: type = float) -> type:
    if dtype is not None and np.dtype(dtype) not in _DTYPES:
        raise Unsupported(f"arrays of {np.dtype(dtype)} are not compiled")
    return default if dtype is None else _DTYPES[np.dtype(dtype)]


def shape_from(shape: Any) -> arrays.Shape:
    lengths = tuple(
        map(arrays.as_length, (shape,) if scalars.is_number(shape) else items_of(shape))
    )
    for length in lengths:
        if not scalars.proved(operator.le, 0, length):
            ir.guard(length >= 0, ValueError, "an array's length is negative")
    return lengths


@implements(np.array, np.copy, method="copy")
def _array(values: Any, dtype: Any = None) -> Any:
    source = arrays.as_array(values)
    return arrays.as_operand(
        arrays.tabulate(source.shape, source.at, dtype_from(dtype, source.dtype))
    )


implements(method="astype")(_array)


@implements(np.asarray)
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
implements(np.shape)(lambda a: arrays.shape_of(arrays.as_operand(a)))
implements(np.ndim)(lambda a: len(arrays.shape_of(arrays.as_operand(a))))
