"""Library functions that aren't in the table: found by name, left to numba, or refused."""

from __future__ import annotations

import contextlib
import inspect
import math
import sys
from typing import Any

import numpy as np

from mcframe.core.compiler import ahead, arrays, calls, ir, scalars
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.ir import Buffer, Unsupported, builder
from mcframe.core.compiler.library import objects, routines
from mcframe.core.compiler.library.accumulating import UFUNC_METHODS
from mcframe.core.compiler.library.by_name import named_implementation
from mcframe.core.compiler.library.creation import eye
from mcframe.core.compiler.library.routines import Kind, Routine
from mcframe.core.compiler.scalars import Scalar, Variable
from mcframe.core.compiler.table import implements
from mcframe.core.compiler.values import Held

_LEFT_TO_NUMBA = ("numpy", "numpy.linalg", "math")


@implements(calls.call)
def _foreign_call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if ahead.is_foreign(function):
        return objects.called(function, *args, **kwargs)
    function = function.value if isinstance(function, Held) else function
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if isinstance(owner, np.ufunc) and name in UFUNC_METHODS:
        return UFUNC_METHODS[name](owner, *args, **kwargs)
    if implementation := named_implementation(function):
        return implementation(*args, **kwargs)
    if (result := ahead.of_function(function, *args, **kwargs)) is not None:
        return _writable(result)
    for module in _LEFT_TO_NUMBA:
        if vars(sys.modules[module]).get(name) is function and not isinstance(function, type):
            return _numba_call(module, name, args, kwargs)
    raise Unsupported(f"{getattr(function, '__qualname__', name or function)} is not compiled")


def _writable(result: Any) -> Any:
    """Inputs are read-only, but a function's result is the caller's own."""
    if isinstance(result, tuple):
        return tuple.__new__(type(result), map(_writable, result))
    return result.copy() if isinstance(result, Array) else result


def _numba_call(module: str, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if _may_write(getattr(sys.modules[module], name), len(args), kwargs):
        raise Unsupported(f"{module}.{name} doesn't compile with `out` or `copy`")
    operands: list[Any] = []
    texts = [_spelled(arg, operands) for arg in args]
    texts += [f"{key}={_spelled(arg, operands, literal=True)}" for key, arg in kwargs.items()]
    kinds = tuple(Kind(arrays.common_dtype(x).__name__, len(arrays.shape_of(x))) for x in operands)
    routine = routines.routine(module, name, ", ".join(texts), kinds)
    call = _Call(routine, operands)
    call.run()
    failed = call.failed.value
    if module == "numpy.linalg" and kinds[0].ndim == 2:
        # A matrix that can't be factorised gives NaN, in the shapes that a harmless one gives.
        with ir.when(failed):
            call.operands[0][...] = eye(*operands[0].shape)
            call.run()
    ir.guard(~call.failed.value, ValueError, f"{module}.{name} raised an exception")
    results = call.results()
    if module == "numpy.linalg":
        results = [_spoiled(result, failed) for result in results]
    for result, kind in zip(results, routine.results, strict=True):
        for operand in operands if kind.is_view else ():
            if isinstance(operand, Array) and isinstance(result, Array):
                arrays.stands_for(result, operand)
    return tuple(results) if routine.gives_tuple else results[0]


def _may_write(function: Any, count: int, kwargs: dict[str, Any]) -> bool:
    """Whether a call may change its arguments, of which a routine gets only copies."""
    if isinstance(function, np.ufunc):
        return count > function.nin or "out" in kwargs
    names = list(kwargs)
    with contextlib.suppress(ValueError):  # some built-in functions have no signature
        names += list(inspect.signature(function).parameters)[:count]
    return "out" in names or "copy" in names


def _spoiled(result: Any, failed: Any) -> Any:
    """NaN where a factorisation has failed; or 0, for a rank."""
    sign = math.nan if arrays.common_dtype(result) is float else 0
    return arrays.elementwise(scalars.select, failed, sign, result)


def _spelled(value: Any, operands: list[Any], literal: bool = False) -> str:
    """An argument as source text, in which `x0`, `x1`... stand for the operands."""
    if value is None or isinstance(value, bool | str) or (literal and isinstance(value, int)):
        return repr(value)
    if isinstance(value, tuple):
        return f"({''.join(_spelled(item, operands, literal) + ', ' for item in value)})"
    operands.append(arrays.as_operand(value))
    return f"x{len(operands) - 1}"


class _Call:
    """A call of a routine, with the memory that it reads and writes."""

    def __init__(self, routine: Routine, operands: list[Any]) -> None:
        self.address = builder().inputs.word(lambda _: routine.address, Scalar(int, True))
        self.operands = [arrays.as_array(operand).copy() for operand in operands]
        self.shapes = [arrays.empty((kind.ndim,), int) for kind in routine.results]
        self.outputs = [Buffer(routines.DTYPES[kind.dtype]) for kind in routine.results]
        self.failed = Variable(False)

    def run(self) -> None:
        # Few results are larger than the arguments. The others are computed again.
        guess = sum((operand.size for operand in self.operands), 1)
        needed = self._attempt(guess)
        self.failed.value = needed < 0
        with ir.when(needed > guess):
            self._attempt(needed)

    def _attempt(self, room: Any) -> Any:
        words = [word for operand in self.operands for word in (operand.buffer, *operand.shape)]
        for output, shape in zip(self.outputs, self.shapes, strict=True):
            ir.emit("allocate", output, room)
            words += [output, shape.buffer]
        return ir.emit("call", self.address, room, *words, result=Scalar(int))

    def results(self) -> list[Any]:
        pairs = zip(self.outputs, self.shapes, strict=True)
        return [arrays.as_operand(arrays.contiguous(out, tuple(shape))) for out, shape in pairs]
