"""NumPy's indexing of staged arrays: by integers, slices, masks and arrays of indices."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import attrs

from mcframe.core.compiler import arrays, ir, scalars
from mcframe.core.compiler.ir import Unsupported
from mcframe.core.compiler.scalars import Scalar, dtype_of, is_number, proved, select

if TYPE_CHECKING:
    from mcframe.core.compiler.arrays import Array, Shape


def read(array: Array, key: Any) -> Any:
    """`array[key]`."""
    view, gathers = _select(array, key)
    if gathers:
        shape, source = _gathered(view, gathers)
        return arrays.tabulate(shape, lambda *index: view.at(*source(index)), array.dtype)
    keeps_axes = view.ndim or key is ... or (isinstance(key, tuple) and ... in key)
    return view if keeps_axes else view.at()


def write(array: Array, key: Any, value: Any) -> None:
    """`array[key] = value`."""

    def detached(other: Array) -> Array:
        return other.copy() if other.buffer is array.buffer else other

    view, gathers = _select(array, key)
    gathers = {axis: detached(chosen) for axis, chosen in gathers.items()}
    shape, destination = _gathered(view, gathers) if gathers else (view.shape, tuple)
    value = arrays.as_operand(value)
    if not is_number(value):
        value = arrays.broadcast_to(detached(value), shape)
    for index in arrays.indices(shape):
        view.put(destination(index), value if is_number(value) else value.at(*index))
    arrays.note_write(array.buffer)


def _pinned(value: Any) -> Any:
    """A copy that stays behind its guard, where an invariant would be moved to the prologue."""
    return ir.emit("copy", value, result=Scalar(int)) if scalars.is_invariant(value) else value


def _from_the_start(i: Any, length: Any) -> Any:
    if proved(operator.le, 0, i):
        return i
    return i + length if proved(operator.lt, i, 0) else select(i < 0, i + length, i)


def checked_index(i: Any, length: Any) -> Any:
    """An index from 0 to length - 1, counting a negative one from the end."""
    if dtype_of(i) is not int:
        raise Unsupported(f"an index must be an integer, not a {dtype_of(i).__name__}")
    i = _from_the_start(i, length)
    if proved(operator.le, 0, i) and proved(operator.lt, i, length):
        return i
    ir.guard((i >= 0) & (i < length), IndexError, "an index is out of range")
    return _pinned(i)


def _sliced(key: slice, length: Any) -> tuple[Any, Any, int]:
    """The first index, the number of entries and the step."""
    step = 1 if key.step is None else scalars.specialise(key.step)
    if step == 0:
        raise Unsupported("a slice's step can't be zero")
    low, high = (0, length) if step > 0 else (-1, length - 1)

    def clipped(bound: Any, default: Any) -> Any:
        if bound is None:
            return default
        if dtype_of(bound) is float:
            raise Unsupported("a slice needs integers")
        bound = _from_the_start(scalars.cast(bound, int), length)
        if proved(operator.le, low, bound) and proved(operator.le, bound, high):
            return bound
        return scalars.smaller(scalars.larger(bound, low), high)

    start = clipped(key.start, low if step > 0 else high)
    stop = clipped(key.stop, high if step > 0 else low)
    count = arrays.range_length(start, stop, step)
    return (start if scalars.is_invariant(count) else _pinned(start)), count, step


def positions_of(mask: Array) -> tuple[Array, ...]:
    """Where an array is true: a vector of indices for each axis."""
    if not mask.ndim:
        raise Unsupported("a mask must have an axis")
    found, count = [arrays.empty((mask.size + 1,), int) for _ in mask.shape], scalars.Variable(0)
    for index in arrays.indices(mask.shape):
        for places, i in zip(found, index, strict=True):
            places.put((count.value,), i)
        count.value += scalars.cast(mask.at(*index), bool)
    shape = (count.value,)
    return tuple(attrs.evolve(places, shape=shape) for places in found)


def _select(array: Array, key: Any) -> tuple[Array, dict[int, Array]]:
    """The view that integers and slices pick, and the index arrays for its axes."""
    if isinstance(key, arrays.Array) and key.dtype is bool and key.ndim > 1:
        for lengths in zip(key.shape, array.shape, strict=False):
            arrays.same_length(*lengths)
        key = positions_of(key)
    keys = list(key) if isinstance(key, tuple) else [key]
    spare = array.ndim - sum(k is not None and k is not ... for k in keys)
    if spare < 0:
        raise Unsupported("there are more indices than axes")
    gap = keys.index(...) if ... in keys else len(keys)
    keys[gap : gap + 1] = [slice(None)] * spare
    advanced = any(not (k is None or isinstance(k, slice) or is_number(k)) for k in keys)

    axes = zip(array.shape, array.strides, strict=True)
    shape: list[Any] = []
    strides, offset, gathers = [], array.offset, {}
    for k in keys:
        length, stride = (1, 0) if k is None else next(axes)
        if isinstance(k, slice):
            if k != slice(None):
                start, length, step = _sliced(k, length)
                offset, stride = offset + start * stride, stride * step
        elif is_number(k) and not advanced:
            offset = offset + checked_index(k, length) * stride
            continue
        elif k is not None:
            chosen = arrays.as_array(k)
            if chosen.dtype is bool:
                if chosen.ndim != 1:
                    raise Unsupported("a mask beside other indices must have one axis")
                arrays.same_length(chosen.size, length)
                (chosen,) = positions_of(chosen)
            gathers[len(shape)] = chosen
        shape.append(length)
        strides.append(stride)
    return arrays.Array(array.buffer, tuple(shape), tuple(strides), offset), gathers


def _gathered(view: Array, gathers: dict[int, Array]) -> tuple[Shape, Callable[..., Any]]:
    """The shape that index arrays give, and the map from its indices to the view's."""
    common = arrays.broadcast_shape(*(chosen.shape for chosen in gathers.values()))
    gathers = {axis: arrays.broadcast_to(chosen, common) for axis, chosen in gathers.items()}
    adjacent = max(gathers) - min(gathers) + 1 == len(gathers)
    first = min(gathers) if adjacent else 0
    last = first + len(common)
    others = tuple(length for axis, length in enumerate(view.shape) if axis not in gathers)

    def source(index: tuple[Any, ...]) -> list[Any]:
        rest = iter(index[:first] + index[last:])
        return [
            checked_index(gathers[axis].at(*index[first:last]), length)
            if axis in gathers
            else next(rest)
            for axis, length in enumerate(view.shape)
        ]

    return others[:first] + common + others[first:], source
