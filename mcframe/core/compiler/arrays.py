"""Staged arrays: strided views of buffers, with NumPy's broadcasting.

Every operation emits its own loop at once, as NumPy would run it; `fusion` then merges the
loops and drops the temporaries.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs

from mcframe.core.compiler import indexing, ir, scalars
from mcframe.core.compiler.distances import distance
from mcframe.core.compiler.ir import Buffer, Unsupported, builder
from mcframe.core.compiler.origins import noted
from mcframe.core.compiler.scalars import Scalar, dtype_of, is_number, loop, proved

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
        return indexing.read(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        indexing.write(self, key, value)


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
    for i in loop(_rows(shape)):
        for rest in indices(shape[1:]):
            yield (i, *rest)


def _rows(shape: Shape) -> Any:
    """A user's few long rows get one loop. Written out, each would have its own, and none fuse."""
    count, program = shape[0], builder()
    is_wide = scalars.is_short(count) and count > 2 and not all(map(scalars.is_short, shape[1:]))
    if is_wide and program.handler and not program.inputs.has_fixed_state:
        return scalars.operation("copy", int, count, span=lambda _: (count, count))
    return count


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


# Lengths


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


# Broadcasting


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
