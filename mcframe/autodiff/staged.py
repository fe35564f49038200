"""What the package's functions do in compiled code: they stage a function and transform it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mcframe.autodiff import functions
from mcframe.autodiff.differences import central_difference
from mcframe.autodiff.forward import emit_with_tangent
from mcframe.autodiff.reverse import emit_with_gradient
from mcframe.autodiff.trace import Trace, float_copy, obstacle, traced
from mcframe.core.compiler import arrays, call_user, calls, direct, implements, scalars
from mcframe.core.compiler.arrays import Array, as_array, as_operand
from mcframe.core.compiler.ir import Unsupported, builder
from mcframe.core.compiler.library.products import rolled
from mcframe.core.compiler.values import Closure, Partial


@implements(functions.directional)
def _directional(function: Any, x: Any, v: Any) -> tuple[Any, Any]:
    trace = traced(function, x)
    direction = arrays.broadcast_to(as_array(v), trace.x.shape)
    if _is_exact(trace):
        slope = emit_with_tangent(trace, direction)
    else:
        builder().body += trace.body
        slope = _difference(function, x, direction, trace)
    return as_operand(trace.value), as_operand(slope)


@implements(functions.jacobian)
def _jacobian(function: Any, x: Any) -> Any:
    if not as_array(x).ndim:
        return _directional(function, x, 1.0)[1]
    length = _vector(x).shape[0]
    return _by_columns(lambda unit: _directional(function, x, unit)[1], length, length)


@implements(functions.value_and_gradient)
def _value_and_gradient(function: Any, x: Any, has_extra: bool = False) -> tuple[Any, Array]:
    x = _vector(x)
    try:
        trace = _traced_number(function, x, has_extra)
    except Unsupported:
        if has_extra or isinstance(function, Closure):
            raise
        function = Partial(call_user, (function,), {"like": 0.0})
        trace = traced(function, x)
    if _is_exact(trace):
        gradient = emit_with_gradient(trace)
    else:
        builder().body += trace.body
        plain, length = Partial(_without_extra, (function,)) if has_extra else function, x.shape[0]
        gradient = _by_columns(lambda u: _difference(plain, x, u, trace), length, rolled(length))
    value = trace.value.at()
    return ((value, tuple(map(as_operand, trace.extra))) if has_extra else value), gradient


@implements(functions.check)
def _check(function: Any, x: Any) -> None:
    _is_exact(traced(function, x))


def _traced_number(function: Any, x: Array, has_extra: bool) -> Trace:
    trace = traced(function, x, has_extra)
    if trace.value.ndim:
        raise Unsupported("only a function that returns one number has a gradient")
    return trace


def _is_exact(trace: Trace) -> bool:
    """If it isn't, the program will warn."""
    if problem := obstacle(trace):
        builder().shortfalls.setdefault("A derivative comes from finite differences", problem)
    return problem is None


def _vector(x: Any) -> Array:
    if as_array(x).ndim != 1:
        raise Unsupported("x must be a vector")
    return as_array(x)


def _by_columns(column_along: Callable[[Array], Any], length: Any, turns: Any) -> Array:
    """The array whose last axis runs over the unit vectors."""
    result = None
    for j in scalars.loop(turns):
        unit = arrays.tabulate((length,), lambda i, j=j: scalars.equal(i, j), float)
        column = as_array(column_along(unit))
        if not all(map(scalars.is_invariant, column.shape)):
            raise Unsupported("the shape of the function's result must be known before the run")
        result = arrays.empty((*column.shape, length)) if result is None else result
        for index in arrays.indices(column.shape):
            result.put((*index, j), column.at(*index))
    return arrays.empty((0,)) if result is None else result


def _difference(function: Any, x: Any, direction: Array, trace: Trace) -> Any:
    operands = map(as_operand, (float_copy(x), direction, trace.value))
    return calls.call(central_difference, Partial(_as_numbers, (function,)), *operands)


def _without_extra(function: Any, x: Any) -> Any:
    return function(x)[0]


@direct
def _as_numbers(function: Any, x: Any) -> Any:
    return as_operand(calls.call(function, x))
