"""The public functions. Called from plain Python, each runs a small program that calls it again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.core.compiler import Program, as_numbers, call_user, name_of, program
from mcframe.core.compiler.calls import ForeignRandomness
from mcframe.core.compiler.ir import Unsupported
from mcframe.core.compiler.planning import stage
from mcframe.core.compiler.recipe import Recipe
from mcframe.core.state import State

Function = Callable[[Any], Any]
_verdicts: list[tuple[Recipe, bool]] = []


def directional(function: Function, x: Any, v: Any) -> tuple[Any, Any]:
    """`function(x)`, and its derivative along `v`, by the forward mode.

    `x` is a number or a vector, and `v` has its shape or is one number. The function returns a
    number, a vector or a matrix, and may itself take derivatives.
    """
    x, v = _point("x", x, 0, 1), _point("v", v, 0, 1)
    if v.ndim and v.shape != x.shape:
        raise ValueError(f"v must have the shape of x, {x.shape}, but its shape is {v.shape}.")
    like = _like(function, x)
    state = _run(_directional, function, x=x, v=v, value=like, slope=like)
    return state.value, state.slope


def jacobian(function: Function, x: Any) -> Any:
    """The derivatives of `function(x)`, with the shape of the result followed by that of `x`."""
    x = _point("x", x, 0, 1)
    like = _like(function, x)
    return _run(_jacobian, function, x=x, value=like, slopes=np.zeros(like.shape + x.shape)).slopes


def value_and_gradient(function: Function, x: Any, has_extra: bool = False) -> tuple[Any, Any]:
    """`function(x)` and its gradient at the vector `x`, by the reverse mode.

    With `has_extra`, the function returns `(value, extra)`, where `extra` is a tuple of numbers
    that is not differentiated, and the result is `((value, extra), gradient)`.
    """
    x = _point("x", x, 1)
    if not has_extra:
        state = _run(_gradient, function, x=x, value=0.0, gradient=x)
        return state.value, state.gradient
    with np.errstate(all="ignore"):
        like = np.zeros(len(_packed(function, x.copy())))
    state = _run(_gradient_with_extra, function, x=x, packed=like, gradient=x)
    return (state.packed[0], tuple(state.packed[1:])), state.gradient


def is_differentiable(function: Function, x: Any) -> bool:
    """Whether `function`, from vectors like `x` to a number, has an exact gradient.

    Nothing is run or compiled, and the answer is remembered for as long as it holds.
    """
    args = function, State(x=_point("x", x, 1))
    with program.STAGING:
        for recipe, verdict in _verdicts:
            if recipe.follow(args):
                return verdict
        try:
            staged = stage(_probe, args, counters=0)
        except (Unsupported, ForeignRandomness):
            return False
        exact = not staged.interpreted and not staged.shortfalls
        _verdicts.insert(0, (staged.inputs.recipe, exact))
        del _verdicts[program.REMEMBERED_PLANS :]
        return exact


def check(function: Function, x: Any) -> None:
    """In compiled code, note what stands in the way of an exact derivative, and do no more."""


def _point(name: str, value: Any, *ndims: int) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "fiub" or array.ndim not in ndims or not array.size:
        wanted = "a number or a vector" if 0 in ndims else "a vector"
        raise ValueError(f"{name} must be {wanted} of real numbers, but it is {value!r}.")
    return array.astype(float)


def _like(function: Function, x: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.zeros(as_numbers(function(x.copy()[()]), name_of(function)).shape)


def _run(job: Callable[[Function, State], None], function: Function, **fields: Any) -> State:
    state = State(**fields)
    compiled = Program(job, function, state)
    compiled.warn_if_interpreted()
    compiled()
    return state


# What the programs run


def _directional(function: Function, state: State) -> None:
    state.value, state.slope = directional(
        lambda x: call_user(function, x, like=state.value), state.x, state.v
    )


def _jacobian(function: Function, state: State) -> None:
    state.slopes = jacobian(lambda x: call_user(function, x, like=state.value), state.x)


def _gradient(function: Function, state: State) -> None:
    state.value, state.gradient = value_and_gradient(
        lambda x: call_user(function, x, like=0.0), state.x
    )


def _packed(function: Function, x: np.ndarray) -> np.ndarray:
    value, extra = function(x)
    return np.array((value, *extra), float)


def _gradient_with_extra(function: Function, state: State) -> None:
    def unpacked(x: np.ndarray) -> Any:
        packed = call_user(_packed, function, x, like=state.packed)
        return packed[0], (packed,)

    (_, (state.packed,)), state.gradient = value_and_gradient(unpacked, state.x, has_extra=True)


def _probe(function: Function, state: State) -> None:
    check(lambda x: call_user(function, x, like=0.0), state.x)
