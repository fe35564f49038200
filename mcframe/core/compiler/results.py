"""Gives what a user's function returned the type and the shape that its caller needs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, scalars
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.ir import Unsupported
from mcframe.core.compiler.values import Held, Partial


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


def staged_conformed(result: Any, like: Any) -> Any:
    """`conformed`, in a program. What it would refuse is left to the interpreter."""
    if type(like) is tuple:
        if not isinstance(result, tuple):
            raise Unsupported("it must return a tuple")
        return tuple(staged_conformed(*pair) for pair in zip(result, like, strict=True))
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
