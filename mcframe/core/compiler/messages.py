"""Calls of the interpreter from a program.

A message is a run of words: scalars, and arrays behind their shapes. The reply overwrites it.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Iterator
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from mcframe.core.compiler import arrays, attributes, calls, complexes, ir, records, scalars
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.callback import HEADER
from mcframe.core.compiler.elementary import bits, from_bits
from mcframe.core.compiler.ir import Unsupported, builder
from mcframe.core.compiler.results import conformed, name_of
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.values import Held, Partial
from mcframe.core.state import State

Decoder = Callable[[list[Any], "_Reader"], Any]


class Deferred(NamedTuple):
    """What a State's `for_interpreter` returns: the interpreter gets `function(*args)`."""

    function: Callable[..., Any]
    args: tuple[Any, ...]


class _Reader:
    def __init__(self, address: int, length: int) -> None:
        self.floats, self.position = _words_at(address, length).copy(), 0

    def take(self, count: int, dtype: type) -> np.ndarray:
        words = self.floats[self.position : self.position + count]
        self.position += count
        return words if dtype is float else words.view(np.int64).astype(dtype)


def _words_at(address: int, length: int) -> np.ndarray:
    return np.frombuffer((ctypes.c_double * length).from_address(address))


def _encoded(value: Any, parts: list[Any]) -> Decoder:
    """Add the staged parts of a value to a message, and return how to read it back."""
    if isinstance(value, State) and hasattr(type(value), "for_interpreter"):
        value = calls.call(attributes.attribute(value, "for_interpreter"))
    if isinstance(value, Scalar):
        parts.append(value)
        dtype = value.dtype
        return lambda _, reader: reader.take(1, dtype)[0]
    if isinstance(value, Array):
        dtype, read_shape = value.dtype, _encoded(value.shape, parts)
        parts.append(value)

        def read_array(values: list[Any], reader: _Reader) -> np.ndarray:
            shape = read_shape(values, reader)
            return reader.take(math.prod(shape), dtype).reshape(shape)

        return read_array
    if isinstance(value, Held):
        slot, read_changes = value.slot, _encoded(value.changes, parts)
        return lambda values, reader: _changed(values[slot], read_changes(values, reader))
    if complexes.is_complex(value):
        value = Deferred(complexes.joined, (value.real, value.imag))
    if isinstance(value, Partial):
        value = Deferred(_partial, (value.function, value.args, tuple(value.kwargs.items())))
    if isinstance(value, tuple | dict):
        cls, items = type(value), value.items() if isinstance(value, dict) else value
        readers = [_encoded(item, parts) for item in items]
        return lambda values, reader: _built(cls, [read(values, reader) for read in readers])
    if fields := records.record_fields(value):
        record, read_fields = type(value), _encoded(fields, parts)
        return lambda values, reader: records.filled(record, read_fields(values, reader))
    if not (value is None or callable(value) or isinstance(value, int | float | str)):
        raise Unsupported(f"a {type(value).__name__} can't be passed to the interpreter")
    return lambda *_: value


def _changed(value: Any, changes: dict[str, Any]) -> Any:
    return records.filled(type(value), records.stored(value) | changes) if changes else value


def _partial(function: Any, args: tuple[Any, ...], kwargs: Any) -> Any:
    if len(args) == 1 and not kwargs:
        return MethodType(function, args[0])
    return lambda *more: function(*args, *more, **dict(kwargs))


def _built(cls: Any, items: list[Any]) -> Any:
    if cls is Deferred:
        return items[0](*items[1])
    return dict(items) if issubclass(cls, dict) else tuple(items) if cls is tuple else cls(*items)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for part in value:
            yield from _leaves(part)
    elif value is not None:
        yield value


def call_interpreter(function: Any, args: tuple[Any, ...], like: Any) -> Any:
    """Emit a call of the interpreter. `like` goes there as a model, and comes back filled in."""
    program, name = builder(), name_of(function)
    parts: list[Any] = []
    models = tuple(map(arrays.as_array, _leaves(like)))
    read_call, read_models = _encoded((function, args), parts), _encoded(models, parts)
    plain = type(like) is not tuple

    def answer(values: list[Any], address: int, length: int) -> None:
        reader = _Reader(address, length)
        function, args = read_call(values, reader)
        shaped = tuple(model[()] for model in read_models(values, reader))
        result = function(*args)
        if shaped:
            reply, position = _words_at(address, length), 0
            for leaf in _leaves(conformed(result, shaped[0] if plain else shaped, name)):
                flat = np.ravel(leaf)
                words = flat if flat.dtype.kind == "f" else flat.astype(np.int64).view(float)
                reply[position : position + flat.size] = words
                position += flat.size

    number = program.first_callback + len(program.callbacks)
    program.callbacks.append(answer)
    length = sum(math.prod(arrays.shape_of(part)) for part in parts)
    message = arrays.empty((HEADER + length,))
    message.put((0,), scalars.cast(number, float))
    message.put((1,), scalars.cast(length, float))
    for part, view in zip(parts, _views(message, parts), strict=True):
        for index in arrays.indices(view.shape):
            entry = part.at(*index) if isinstance(part, Array) else part
            is_float = scalars.dtype_of(entry) is float
            view.put(index, entry if is_float else from_bits(scalars.cast(entry, int)))
    address = ir.emit("argument", 0, result=Scalar(int))
    status = ir.emit("call", address, message.buffer, result=Scalar(int))
    with ir.when(scalars.not_equal(status, 0)):
        ir.emit("abort")
    views = _views(message, models)
    results = [_read_back(view, model.dtype) for view, model in zip(views, models, strict=True)]
    return tuple(results) if not plain else results[0] if results else None


def _views(message: Array, parts: Any) -> Iterator[Array]:
    position = HEADER
    for part in parts:
        yield arrays.contiguous(message.buffer, arrays.shape_of(part), position)
        position = position + math.prod(arrays.shape_of(part))


def _read_back(view: Array, dtype: type) -> Any:
    return arrays.elementwise(lambda x: x if dtype is float else scalars.cast(bits(x), dtype), view)
