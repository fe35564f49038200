"""Staged arrays: strided views of buffers, with NumPy's indexing and broadcasting.

Every operation emits its own loop at once, as NumPy would run it; `fusion` then merges the
loops and drops the temporaries.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs

from mcframe.core.compiler import ir, scalars
from mcframe.core.compiler.distances import distance
from mcframe.core.compiler.ir import Buffer, Unsupported, builder
from mcframe.core.compiler.origins import noted
from mcframe.core.compiler.scalars import Scalar, dtype_of, is_number, loop, proved, select

Shape = tuple[Any, ...]  # of ints and Scalars
STACK_ENTRIES = 256


@attrs.frozen(eq=False)
class Array:
    buffer: Buffer
    shape: Shape
    strides: Shape
    offset: Any = 0

    __array_ufunc__ = None

    @property
    def dtype(self) -> type:
        return self.buffer.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    @property
    def T(self) -> Array:
        return attrs.evolve(self, shape=self.shape[::-1], strides=self.strides[::-1])

    def _position(self, index: Sequence[Any]) -> Any:
        return sum((i * stride for i, stride in zip(index, self.strides, strict=True)), self.offset)

    def at(self, *index: Any) -> Any:
        """An entry, unchecked."""
        return scalars.load(self.buffer, self._position(index))

    def put(self, index: Sequence[Any], value: Any) -> None:
        """Set an entry of a new array, unchecked."""
        scalars.store(self.buffer, self._position(index), value)

    def row(self, i: Any) -> Any:
        """`self[i]`, unchecked."""
        if self.ndim == 1:
            return self.at(i)
        return Array(
            self.buffer, self.shape[1:], self.strides[1:], self.offset + i * self.strides[0]
        )

    def copy(self) -> Array:
        return tabulate(self.shape, self.at, self.dtype)

    def __iter__(self) -> Iterator[Any]:
        return map(self.row, range(scalars.specialise(self.shape[0])))

    def __bool__(self) -> bool:
        raise Unsupported("an array has no truth value")

    def __getitem__(self, key: Any) -> Any:
        view, gathers = _select(self, key)
        if gathers:
            shape, source = _gathered(view, gathers)
            return tabulate(shape, lambda *index: view.at(*source(index)), self.dtype)
        keeps_axes = view.ndim or key is ... or (isinstance(key, tuple) and ... in key)
        return view if keeps_axes else view.at()

    def __setitem__(self, key: Any, value: Any) -> None:
        view, gathers = _select(self, key)
        gathers = {a: i.copy() if i.buffer is self.buffer else i for a, i in gathers.items()}
        shape, destination = _gathered(view, gathers) if gathers else (view.shape, tuple)
        value = as_operand(value)
        if isinstance(value, Array):
            if value.buffer is self.buffer:
                value = value.copy()
            value = broadcast_to(value, shape)
        for index in indices(shape):
            view.put(destination(index), value.at(*index) if isinstance(value, Array) else value)
        note_write(self.buffer)


def note_write(buffer: Buffer) -> None:
    """Mark the copies that Python would have changed too, so that reading them is refused."""
    shared = buffer.aliases | {buffer}
    if not all(other.writable for other in shared):
        raise Unsupported("it writes into a field or a global array")
    if any(other.is_input for other in buffer.aliases):
        raise Unsupported("it writes into an array that was chosen by a branch or a loop")
    if buffer.dtype is float and any(other.dtype is not float for other in shared):
        raise Unsupported("it writes into an array that may hold either integers or floats")
    for other in shared:
        other.writes += 1
    builder().stale |= buffer.aliases
    ir.note_change(min(other.serial for other in shared))


def link(first: Buffer, second: Buffer) -> None:
    """Note that two buffers may be one in Python."""
    first.aliases.add(second)
    second.aliases.add(first)


def stands_for(copy: Array, original: Array) -> None:
    """Note that Python would have a view of the original in place of this copy."""
    for other in original.buffer.aliases | {original.buffer}:
        link(copy.buffer, other)


# New arrays


def contiguous(buffer: Buffer, shape: Shape, offset: Any = 0) -> Array:
    strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return Array(buffer, shape, strides, offset)


def new_buffer(dtype: type, size: Any, hoist: bool = True) -> Buffer:
    if not isinstance(size, Scalar) and size <= STACK_ENTRIES:
        return Buffer(dtype, max(size, 0))
    buffer = Buffer(dtype)
    if hoist and scalars.is_invariant(size):  # it may be negative, in a branch that is not taken
        room = scalars.larger(size, 0)
        builder().prologue.append(ir.Op("allocate", (buffer, room)))
    else:
        ir.emit("allocate", buffer, size)
    return buffer


def empty(shape: Shape, dtype: type = float) -> Array:
    # A matrix may be huge and in a branch that is never taken, so it waits until it is needed.
    hoist = sum(isinstance(length, Scalar) for length in shape) < 2
    return contiguous(new_buffer(dtype, math.prod(shape), hoist), shape)


def indices(shape: Shape) -> Iterator[tuple[Any, ...]]:
    """Stage a loop over every index of an array."""
    if not shape:
        yield ()
        return
    for i in loop(shape[0]):
        for rest in indices(shape[1:]):
            yield (i, *rest)


def tabulate(shape: Shape, entry: Callable[..., Any], dtype: type | None = None) -> Array:
    """The array of `entry(*index)`."""
    result = empty(shape, dtype or float)
    for count, index in enumerate(indices(shape)):
        value = entry(*index)
        if dtype is None and count == 0:
            result.buffer.dtype = dtype_of(value)
        result.put(index, value)
    source = getattr(entry, "__self__", None)
    return noted(result, "copy", source) if shape_of(source) == shape else result


def as_operand(value: Any) -> Any:
    """A number or an Array, from those or from nested sequences."""
    if is_number(value):
        return value
    array = as_array(value)
    return array if array.ndim else array.at()


def as_array(value: Any) -> Array:
    if isinstance(value, Array):
        return value
    if is_number(value):
        return tabulate((), lambda: value)
    if hasattr(type(value), "as_array"):
        return value.as_array()
    if not isinstance(value, tuple | list):
        raise Unsupported(f"a number or an array is needed, not {ir.kind_name(value)}")
    rows = [as_operand(row) for row in value]
    shapes = [shape_of(row) for row in rows]
    if len(set(map(len, shapes))) > 1:
        raise Unsupported("the rows of an array must have one shape")
    inner = tuple(same_length(*lengths) for lengths in zip(*shapes, strict=True))
    result = empty((len(rows), *inner), common_dtype(*rows) if rows else float)
    for i, row in enumerate(rows):
        for index in indices(inner):
            result.put((i, *index), row.at(*index) if inner else row)
    return result


def shape_of(value: Any) -> Shape:
    return value.shape if isinstance(value, Array) else ()


def common_dtype(*values: Any) -> type:
    return scalars.widest(*(v.dtype if isinstance(v, Array) else dtype_of(v) for v in values))


# Broadcasting


def same_length(first: Any, *others: Any) -> Any:
    """Require lengths to be equal, and return the one that is best known."""
    for other in others:
        if other != first and not proved(operator.eq, first, other):
            if not isinstance(first, Scalar) and not isinstance(other, Scalar):
                raise Unsupported(f"lengths {first} and {other} don't match")
            matches = scalars.equal(first, other)
            ir.guard(matches, ValueError, "the shapes don't match")
            # Entries that only this guard vouches for must not be read ahead of it.
            if matches.invariant and int in (type(first), type(other)):
                builder().hoists_loads = False
        if not isinstance(other, Scalar):
            first = other
    return first


def _is_one(length: Any) -> bool:
    return length == 1 or (isinstance(length, Scalar) and proved(operator.eq, length, 1))


def broadcast_shape(*shapes: Shape) -> Shape:
    ndim = max(map(len, shapes))
    columns = zip(*((1,) * (ndim - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(same_length(*([n for n in column if not _is_one(n)] or [1])) for column in columns)


def broadcast_to(array: Array, shape: Shape) -> Array:
    while array.ndim > len(shape) and _is_one(array.shape[0]):
        array = array[0, ...]
    if array.ndim > len(shape):
        raise Unsupported("the array has too many axes")
    strides = [0] * (len(shape) - array.ndim)
    for length, stride in zip(array.shape, array.strides, strict=True):
        if not _is_one(length):
            same_length(length, shape[len(strides)])
        strides.append(0 if _is_one(length) else stride)
    return Array(array.buffer, shape, tuple(strides), array.offset)


def elementwise(function: Callable[..., Any], *args: Any) -> Any:
    """Apply a function of scalars to numbers and arrays that broadcast."""
    args = tuple(map(as_operand, args))
    if all(map(is_number, args)):
        return function(*args)
    shape = broadcast_shape(*map(shape_of, args))
    views = [arg if is_number(arg) else broadcast_to(arg, shape) for arg in args]
    if function in (scalars.add, scalars.multiply) and common_dtype(*args) is bool:
        function = scalars.bit_or if function is scalars.add else scalars.bit_and
    made = tabulate(shape, lambda *i: function(*(v if is_number(v) else v.at(*i) for v in views)))
    return noted(made, "product", *views) if function is scalars.multiply else made


scalars.define_operators(Array, elementwise)


# Indexing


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
    if not isinstance(i, Scalar) and not isinstance(length, Scalar):
        raise Unsupported(f"an index is out of range for a length of {length}")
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
    count = range_length(start, stop, step)
    return (start if scalars.is_invariant(count) else _pinned(start)), count, step


def range_length(start: Any, stop: Any, step: Any) -> Any:
    if isinstance(step, Scalar):
        count = -((start - stop) // step)
    else:
        gap = distance(start, stop) if step > 0 else distance(stop, start)
        count = gap if abs(step) == 1 else (gap + (abs(step) - 1)) // abs(step)
    return as_length(count if proved(operator.le, 0, count) else scalars.larger(count, 0))


def as_length(value: Any) -> Any:
    """An integer as the length of an axis: one object for equal lengths, so that loops fuse."""
    if dtype_of(value) is float:
        raise Unsupported("a length must be an integer")
    getter = scalars.known_value(value) if isinstance(value, Scalar) else None
    return builder().inputs.length(getter, value) if getter else scalars.cast(value, int)


def positions_of(mask: Array) -> tuple[Array, ...]:
    """Where an array is true: a vector of indices for each axis."""
    if not mask.ndim:
        raise Unsupported("a mask must have an axis")
    found, count = [empty((mask.size + 1,), int) for _ in mask.shape], scalars.Variable(0)
    for index in indices(mask.shape):
        for places, i in zip(found, index, strict=True):
            places.put((count.value,), i)
        count.value += scalars.cast(mask.at(*index), bool)
    shape = (count.value,)
    return tuple(attrs.evolve(places, shape=shape) for places in found)


def _select(array: Array, key: Any) -> tuple[Array, dict[int, Array]]:
    """The view that integers and slices pick, and the index arrays for its axes."""
    if isinstance(key, Array) and key.dtype is bool and key.ndim > 1:
        for lengths in zip(key.shape, array.shape, strict=False):
            same_length(*lengths)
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
            chosen = as_array(k)
            if chosen.dtype is bool:
                if chosen.ndim != 1:
                    raise Unsupported("a mask beside other indices must have one axis")
                same_length(chosen.size, length)
                (chosen,) = positions_of(chosen)
            gathers[len(shape)] = chosen
        shape.append(length)
        strides.append(stride)
    return Array(array.buffer, tuple(shape), tuple(strides), offset), gathers


def _gathered(view: Array, gathers: dict[int, Array]) -> tuple[Shape, Callable[..., Any]]:
    """The shape that index arrays give, and the map from its indices to the view's."""
    common = broadcast_shape(*(chosen.shape for chosen in gathers.values()))
    gathers = {axis: broadcast_to(chosen, common) for axis, chosen in gathers.items()}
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
