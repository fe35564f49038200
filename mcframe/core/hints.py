"""Ways to tell the compiler what is likely, or certain. They never change a result."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, calls, implements, ir, scalars
from mcframe.core.compiler.elementary import arithmetic
from mcframe.core.compiler.library import products
from mcframe.core.compiler.outlining import SeldomBegins, SeldomEnds
from mcframe.core.compiler.statements import BARRIERS
from mcframe.core.compiler.values import Items
from mcframe.core.state import State

VECTOR = 8  # floats; a processor with narrower vectors takes them in parts


def rarely(condition: Any, unusual: Any, usual: Any) -> Any:
    """`np.where` on floats. What comes next may start before the condition is known."""
    return np.where(condition, unusual, usual)[()]


implements(rarely)(lambda *args: arrays.elementwise(arithmetic.rarely, *args))


def number_if(condition: Any, function: Callable[[], Any]) -> Any:
    """`function() if condition else 0.0`, for a condition that nearly always holds.

    Compiled, a function that can't fail or run on is called either way. With no branch between
    them, each of its loops can share one pass with that of its gradient. That gradient doesn't
    wait for the condition, so it means nothing where the condition fails.
    """
    return function() if condition else 0.0


@implements(number_if)
def _staged_number_if(condition: Any, function: Any) -> Any:
    if not isinstance(condition, scalars.Scalar):
        return calls.call(function) if condition else 0.0
    body: list[ir.Statement] = []
    with ir.setting(body=body, region=object()):
        number = calls.call(function)
    if all(map(_is_harmless, ir.walk(body))):
        ir.builder().body += body
        return scalars.operation("screen", float, condition, scalars.cast(number, float), 0.0)
    result = scalars.Variable(0.0)
    with ir.when(condition):
        ir.builder().body += body
        result.value = number
    return result.value


def _is_harmless(step: ir.Statement) -> bool:
    if isinstance(step, ir.Op):
        return step.name not in {*BARRIERS, "guard"}
    return isinstance(step, ir.Loop) and scalars.is_invariant(step.count)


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


def borrowed(state: State) -> State:
    """A copy that can live in registers, until it is `returned`. It may share large matrices."""
    return state.copy()


@implements(borrowed)
def _staged_borrowed(state: State) -> State:
    def is_large(leaf: arrays.Array) -> bool:
        return leaf.ndim > 1 and isinstance(leaf.size, scalars.Scalar)

    return state.map(lambda leaf: leaf if is_large(leaf) else leaf.copy())


def returned(state: State, copy: State) -> None:
    state[...] = copy


@implements(returned)
def _staged_returned(state: State, copy: State) -> None:
    for leaf, source in zip(state.leaves(), copy.leaves(), strict=True):
        if leaf.buffer is not source.buffer:
            leaf[...] = source


def side_by_side(count: int, lanes: int) -> range:
    """`range(count)`, for a loop whose turns may run at once, in the lanes of vectors.

    `count` is at most `lanes`, a power of two. No turn may read what another writes, and an
    array whose last axis the loop runs along must have all the lanes.
    """
    return range(count)


@implements(side_by_side)
def _staged_side_by_side(count: Any, lanes: Any) -> Items:
    if isinstance(count, scalars.Scalar):
        most = scalars.specialise(lanes)
        marked = scalars.Scalar(int, span=lambda _: (0, most))
        count = ir.emit("side_by_side", count, min(most, VECTOR), result=marked)
    return Items(count, lambda lane: lane)


def seldom(function: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)`, which has little share in a run. It is compiled sooner, and is slower."""
    return function(*args)


@implements(seldom)
def _staged_seldom(function: Any, *args: Any) -> Any:
    ir.emit("label", SeldomBegins())
    result = calls.call(function, *args)
    ir.emit("label", SeldomEnds())
    return result


def rolled(array: np.ndarray) -> np.ndarray:
    """The array. Loops along its last axis are not written out, however short it is."""
    return array


@implements(rolled)
def _staged_rolled(array: arrays.Array) -> arrays.Array:
    shape = *array.shape[:-1], products.rolled(array.shape[-1])
    return arrays.Array(array.buffer, shape, array.strides, array.offset)


def rolled_beyond(length: int, most: int) -> int:
    """The length. If it is above `most`, loops over it are not written out."""
    return length


@implements(rolled_beyond)
def _staged_rolled_beyond(length: Any, most: int) -> Any:
    return length if type(length) is int and length <= most else products.rolled(length)


def guessed(condition: bool) -> bool:
    """A condition to branch on. The processor then runs ahead on a guess, instead of waiting."""
    return condition


@implements(guessed)
def _staged_guessed(condition: Any) -> Any:
    return scalars.operation("expect", bool, condition, False)
