"""Ways to tell the compiler what is likely, or certain. They never change a result."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, implements, scalars
from mcframe.core.compiler.elementary import arithmetic


def rarely(condition: Any, unusual: Any, usual: Any) -> Any:
    """`np.where` on floats. What comes next may start before the condition is known."""
    return np.where(condition, unusual, usual)[()]


implements(rarely)(lambda *args: arrays.elementwise(arithmetic.rarely, *args))


def set_entry(array: Any, index: tuple[Any, ...], value: Any) -> None:
    """`array[index] = value`, where the caller vouches that the index is in range."""
    array[index] = value


@implements(set_entry)
def _staged_set_entry(array: Any, index: tuple[Any, ...], value: Any) -> None:
    offset = sum(map(operator.mul, index, array.strides), array.offset)
    rest = slice(len(index), None)
    arrays.Array(array.buffer, array.shape[rest], array.strides[rest], offset)[...] = value


def guessed(condition: bool) -> bool:
    """A condition to branch on. The processor then runs ahead on a guess, instead of waiting."""
    return condition


@implements(guessed)
def _staged_guessed(condition: Any) -> Any:
    return scalars.operation("expect", bool, condition, False)
