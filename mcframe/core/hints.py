"""Ways to tell the compiler what is likely, or certain. They never change a result."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, implements, scalars
from mcframe.core.compiler.elementary import arithmetic
from mcframe.core.state import State


def rarely(condition: Any, unusual: Any, usual: Any) -> Any:
    """`np.where` on floats. What comes next may start before the condition is known."""
    return np.where(condition, unusual, usual)[()]


implements(rarely)(lambda *args: arrays.elementwise(arithmetic.rarely, *args))


def in_range(values: Any, *index: Any) -> Any:
    """`values[*index, ...]`, of an array or a batch. The caller vouches for the index."""
    return values[index[0]] if isinstance(values, State) else values[*index, ...]


@implements(in_range)
def _staged_in_range(values: Any, *index: Any) -> Any:
    if isinstance(values, State):
        return values.map(lambda leaf: _staged_in_range(leaf, *index), lose_axes=1)
    offset = sum(map(operator.mul, index, values.strides), values.offset)
    rest = slice(len(index), None)
    return arrays.Array(values.buffer, values.shape[rest], values.strides[rest], offset)


def guessed(condition: bool) -> bool:
    """A condition to branch on. The processor then runs ahead on a guess, instead of waiting."""
    return condition


@implements(guessed)
def _staged_guessed(condition: Any) -> Any:
    return scalars.operation("expect", bool, condition, False)
