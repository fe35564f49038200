"""The methods of ufuncs, such as `np.add.at`, and the functions that are cases of them."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, calls, indexing, ir, scalars
from mcframe.core.compiler.arrays import Array, as_array
from mcframe.core.compiler.library import reductions, views
from mcframe.core.compiler.library.arranging import with_axis
from mcframe.core.compiler.library.creation import shape_from
from mcframe.core.compiler.scalars import Variable, cast, loop
from mcframe.core.compiler.table import implements

_REDUCTIONS = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
    np.logical_and: np.all,
    np.logical_or: np.any,
}
_NEUTRAL: dict[Any, Any] = {np.add: -0.0, np.multiply: 1}  # these leave a first entry as it is


def _accumulate(ufunc: np.ufunc, array: Any, axis: Any = 0) -> Array:
    source, k = with_axis(array, axis)
    dtype = scalars.dtype_of(ufunc.accumulate(np.ones(1, source.dtype)).item())
    result = arrays.empty(source.shape, dtype)
    lines, outputs = views.moveaxis(source, k, -1), views.moveaxis(result, k, -1)
    for index in arrays.indices(lines.shape[:-1]):
        running = Variable(cast(_NEUTRAL.get(ufunc, 0), dtype))
        for i in loop(lines.shape[-1]):
            x = cast(lines.at(*index, i), dtype)
            value = scalars.select(
                ufunc in _NEUTRAL or i > 0, calls.call(ufunc, running.value, x), x
            )
            running.value = value
            outputs.put((*index, i), value)
    return result


implements(np.cumsum)(lambda a, axis=None: _accumulate(np.add, a, axis))
implements(np.cumprod)(lambda a, axis=None: _accumulate(np.multiply, a, axis))


def _reduce(ufunc: np.ufunc, array: Any, axis: Any = 0, *, keepdims: Any = False) -> Any:
    def whole(line: Array) -> Any:
        if line.ndim != 1 or ufunc.identity is not None:
            raise ir.Unsupported(f"this use of {ufunc.__name__}.reduce is not compiled")
        return _accumulate(ufunc, line)[-1]

    if ufunc is np.logaddexp:
        return reductions.logsumexp(array, axis, keepdims=keepdims)
    if ufunc in _REDUCTIONS:
        return calls.call(_REDUCTIONS[ufunc], array, axis, keepdims=keepdims)
    return reductions.along(whole, array, axis, keepdims=keepdims)


def _outer(ufunc: np.ufunc, a: Any, b: Any, /) -> Any:
    right = as_array(b)
    return calls.call(ufunc, as_array(a)[(..., *[None] * right.ndim)], right)


def _at(ufunc: np.ufunc, a: Array, indices: Any, b: Any, /) -> None:
    """Unlike `a[indices] += b`, this counts a repeated index each time."""
    keys = [as_array(key) for key in (indices if isinstance(indices, tuple) else (indices,))]
    operand = as_array(b)
    if any(array.buffer is a.buffer for array in (*keys, operand)):
        raise ir.Unsupported(f"{ufunc.__name__}.at doesn't compile with arrays that overlap")
    common = arrays.broadcast_shape(*(key.shape for key in keys))
    keys = [arrays.broadcast_to(key, common) for key in keys]
    operand = arrays.broadcast_to(operand, common + a.shape[len(keys) :])
    for index in arrays.indices(common):
        place = [indexing.checked_index(key.at(*index), a.shape[k]) for k, key in enumerate(keys)]
        for rest in arrays.indices(a.shape[len(keys) :]):
            value = calls.call(ufunc, a.at(*place, *rest), operand.at(*index, *rest))
            a.put((*place, *rest), value)
    arrays.note_write(a.buffer)


UFUNC_METHODS: dict[str, Any] = {
    "accumulate": _accumulate,
    "at": _at,
    "outer": _outer,
    "reduce": _reduce,
}


def _bounds(bins: Array) -> tuple[Any, Any]:
    """The ends of a range that holds every bin. For data, they are known before the run."""
    inputs = ir.builder().inputs
    slot, data = inputs.data.get(bins.buffer, (0, None))
    if data is bins:
        least = inputs.read(slot, "least", lambda array: array.min(initial=0))
        return least, inputs.read(slot, "greatest", lambda array: array.max(initial=-1)) + 1
    least = reductions.folded_entries(scalars.smaller, bins, 0)
    return least, reductions.folded_entries(scalars.larger, bins, -1) + 1


@implements(np.bincount)
def _bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Array:
    bins, (length,) = as_array(x), shape_from(minlength)
    if bins.ndim != 1 or bins.dtype is not int:
        raise TypeError("bincount needs a vector of integers")
    least, most = _bounds(bins)
    views.require(operator.le, 0, least, "bincount needs integers that aren't negative")
    if weights is not None:
        arrays.same_length(bins.size, *as_array(weights).shape)
    length = arrays.as_length(scalars.larger(length, most))
    counts = calls.call(np.zeros, length, int if weights is None else float)
    _at(np.add, counts, bins, 1 if weights is None else weights)
    return counts
