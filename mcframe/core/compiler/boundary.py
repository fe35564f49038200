"""Calls of users' methods: compiled where they can be, and interpreted where they can't."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Iterator
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from mcframe.core.compiler import arrays, calls, complexes, ir, records, scalars
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.callback import HEADER
from mcframe.core.compiler.elementary import bits, from_bits
from mcframe.core.compiler.ir import Unsupported, builder
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.table import implements
from mcframe.core.compiler.values import Held, Partial
from mcframe.core.state import State

Decoder = Callable[[list[Any], "_Reader"], Any]


class Deferred(NamedTuple):
    """What a State's `for_interpreter` returns: the interpreter gets `function(*args)`."""

    function: Callable[..., Any]
    args: tuple[Any, ...]


def call_user(function: Callable[..., Any], *args: Any, like: Any, interpret: Any = False) -> Any:
    """Call a user's function, and return its result with the type and shape of `like`.

    The function gets copies of any arrays. In a program, it is run by the interpreter if it
    can't be compiled, or if `interpret` gives a reason to. A compiled call that fails a guard
    is repeated in the interpreter, so that the user sees an ordinary traceback.
    """
    result = function(*(arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args))
    return conformed(result, like, name_of(function))


def in_interpreter(function: Callable[..., None], *args: Any) -> None:
    """Leave compiled code for a call, for instance to raise an error that shows values."""
    function(*args)


def name_of(function: Any) -> str:
    if isinstance(function, Partial):
        return name_of(function.function)
    function = function.value if isinstance(function, Held) else function
    return getattr(function, "__qualname__", type(function).__name__)


def conformed(result: Any, like: Any, name: str) -> Any:
    """A result as a copy shaped like `like`, or an error that says what is wrong with it."""
    if type(like) is tuple:
        if not isinstance(result, tuple) or len(result) != len(like):
            raise TypeError(f"{name} must return a tuple of {len(like)}, not {result!r}.")
        return tuple(conformed(part, model, name) for part, model in zip(result, like, strict=True))
    if isinstance(result, float) and isinstance(like, float):
        return result
    array, like = as_numbers(result, name), np.asarray(like)
    if array.dtype.kind == "f" and like.dtype.kind != "f":
        raise TypeError(f"{name} must return integers here, but it returned {result!r}.")
    if array.size == 1 == like.size or (array.ndim, like.ndim) == (0, 1):
        return np.full(like.shape, array.item(), like.dtype)[()]
    if array.shape != like.shape:
        wanted = f"an array of shape {like.shape}" if like.ndim else "one number"
        hint = "" if like.ndim else " Did you mean to sum its terms?"
        raise ValueError(f"{name} must return {wanted}, but its shape is {array.shape}.{hint}")
    return array.astype(like.dtype)


def as_numbers(result: Any, name: str) -> np.ndarray:
    if result is None:
        raise TypeError(f"{name} returned None. Is a `return` missing?")
    try:
        array = np.asarray(result)
    except ValueError:
        raise ValueError(f"{name} returned rows of different lengths: {result!r}.") from None
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{name} must return real numbers, but it returned {result!r}.")
    return array


def _staged_conformed(result: Any, like: Any) -> Any:
    """`conformed`, in a program. What it would refuse is left to the interpreter."""
    if type(like) is tuple:
        if not isinstance(result, tuple):
            raise Unsupported("it must return a tuple")
        return tuple(_staged_conformed(*pair) for pair in zip(result, like, strict=True))
    value, dtype, shape = (
        arrays.as_operand(result),
        arrays.common_dtype(like),
        arrays.shape_of(like),
    )
    if scalars.widest(arrays.common_dtype(value), dtype) is not dtype:
        raise Unsupported("it returns the wrong type")
    if isinstance(value, Array) and value.size == 1 == math.prod(shape):
        value = value.at(*[0] * value.ndim)
    elif len(arrays.shape_of(value)) != len(shape) and (isinstance(value, Array) or len(shape) > 1):
        raise Unsupported("it returns the wrong shape")
    if isinstance(value, Array):
        shape = tuple(map(arrays.same_length, shape, value.shape))
        return arrays.tabulate(shape, value.at, dtype)
    return arrays.tabulate(shape, lambda *_: value, dtype) if shape else scalars.cast(value, dtype)


@implements(call_user)
def _staged_call_user(function: Any, *args: Any, like: Any, interpret: Any = False) -> Any:
    program, name = builder(), name_of(function)
    try:
        if interpret:
            raise Unsupported(interpret)
        return _compiled_call(function, args, like)
    except Unsupported as problem:
        program.interpreted.setdefault(name, problem)
    return call_interpreter(function, args, like)


def _compiled_call(function: Any, args: tuple[Any, ...], like: Any) -> Any:
    program, handler, done = builder(), ir.Label(), ir.Label()
    buffers = [arg.buffer for arg in args if isinstance(arg, Array)]
    for private in (True, False):  # without copies too, if the function writes into none
        body: list[ir.Statement] = []
        failures = len(program.failures)
        with ir.setting(body=body, handler=handler, region=program.region):
            given = [arg.copy() if private and isinstance(arg, Array) else arg for arg in args]
            result = _staged_conformed(calls.call(function, *given), like)
        written = any(arg.buffer.writes for arg in given if isinstance(arg, Array))
        if written or not buffers or all(_is_small(arg) for arg in args):
            break
    may_fail = len(program.failures) > failures
    if may_fail:  # it keeps the other guards behind the arguments, which the handler reads
        ir.emit("guard", True, failures + 1, handler)
    program.body += body
    if may_fail:
        ir.emit("jump", done)
        ir.emit("label", handler)
        call_interpreter(function, args, like)
        ir.emit("abort")
        ir.emit("label", done)
    return result


def _is_small(value: Any) -> bool:
    return not any(isinstance(length, Scalar) for length in arrays.shape_of(value))


@implements(in_interpreter)
def _staged_in_interpreter(function: Any, *args: Any) -> None:
    call_interpreter(function, args, None)


# A message to the interpreter is a run of words: scalars, and arrays behind their shapes.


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
        value = calls.call(calls.attribute(value, "for_interpreter"))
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

    program.callbacks.append(answer)
    length = sum(math.prod(arrays.shape_of(part)) for part in parts)
    message = arrays.empty((HEADER + length,))
    message.put((0,), float(len(program.callbacks) - 1))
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
