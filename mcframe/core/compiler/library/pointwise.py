"""Functions that work entry by entry: `math`, and NumPy's ufuncs.

Outside its domain a function of `math` gives NaN or inf, as NumPy's does, and raises nothing.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, indexing, ir, scalars
from mcframe.core.compiler.arrays import Array, elementwise
from mcframe.core.compiler.elementary import apply, bits
from mcframe.core.compiler.elementary.arithmetic import clamped, maximum, minimum
from mcframe.core.compiler.scalars import Scalar, cast, dtype_of, equal, invert, not_equal, select
from mcframe.core.compiler.table import F, implements


def stored(result: Any, out: Any) -> Any:
    """What a function returns, given its `out` argument."""
    if isinstance(out, tuple):
        (out,) = out
    if out is None:
        return result
    if not isinstance(out, Array):
        raise TypeError("out must be an array")
    if scalars.widest(out.dtype, arrays.common_dtype(result)) is not out.dtype:
        raise TypeError(f"the result doesn't fit in an array of {out.dtype.__name__}")
    out[...] = result
    return out


def as_ufunc(on_scalars: Callable[..., Any], inputs: int) -> Callable[..., Any]:
    """A function of scalars that broadcasts, and takes `out` by name or after its inputs."""

    def ufunc(*args: Any, out: Any = None) -> Any:
        if not inputs <= len(args) <= inputs + (out is None):
            raise TypeError(f"this function takes {inputs} argument(s), not {len(args)}")
        return stored(elementwise(on_scalars, *args[:inputs]), args[inputs:] or out)

    return ufunc


def pointwise(*functions: Any) -> Callable[[F], F]:
    """Register a function of scalars, for arrays too."""

    def register(on_scalars: F) -> F:
        for function in functions:
            if isinstance(function, np.ufunc):
                implements(function)(as_ufunc(on_scalars, function.nin))
            else:
                implements(function)(functools.partial(elementwise, on_scalars))
        return on_scalars

    return register


def unary(name: str) -> Callable[[Any], Any]:
    return lambda x: apply(name, x)


def binary(name: str) -> Callable[[Any, Any], Any]:
    return lambda x, y: apply(name, x, y)


# Functions that are one operation

for _name in (
    *("sqrt", "cbrt", "exp", "exp2", "expm1", "log1p", "log2", "log10"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "fabs"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
):
    pointwise(getattr(math, _name), getattr(np, _name))(unary(_name))
for _name in ("atan2", "copysign", "nextafter"):
    pointwise(getattr(math, _name), getattr(np, _name))(binary(_name))
for _name in ("erf", "erfc", "lgamma"):
    pointwise(getattr(math, _name))(unary(_name))
for _name in ("log", "rint"):
    pointwise(getattr(np, _name))(unary(_name))
for _name in ("hypot", "logaddexp"):
    pointwise(getattr(np, _name))(binary(_name))
pointwise(math.gamma)(unary("tgamma"))
pointwise(math.fmod)(binary("fmod"))
pointwise(math.remainder)(binary("remainder"))
if hasattr(math, "fma"):  # from Python 3.13
    pointwise(math.fma)(lambda x, y, z: apply("fma", x, y, z))


# Tests and choices


@pointwise(math.isnan, np.isnan)
def is_nan(x: Any) -> Any:
    return not_equal(x, x)


@pointwise(math.isfinite, np.isfinite)
def _is_finite(x: Any) -> Any:
    return abs(x) < math.inf


pointwise(math.isinf, np.isinf)(lambda x: equal(abs(x), math.inf))
pointwise(np.isposinf)(lambda x: equal(x, math.inf))
pointwise(np.isneginf)(lambda x: equal(x, -math.inf))
pointwise(np.signbit)(lambda x: bits(cast(x, float)) < 0)

for _name in ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"):
    pointwise(getattr(np, _name))(getattr(scalars, _name))


def _logical(combine: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: combine(*(cast(arg, bool) for arg in args))


for _logic, _bitwise, _combine in (
    (np.logical_and, np.bitwise_and, scalars.bit_and),
    (np.logical_or, np.bitwise_or, scalars.bit_or),
    (np.logical_xor, np.bitwise_xor, scalars.bit_xor),
    (np.logical_not, np.invert, invert),
):
    pointwise(_logic)(_logical(_combine))
    pointwise(_bitwise)(_combine)

pointwise(np.maximum)(maximum)
pointwise(np.minimum)(minimum)
pointwise(np.fmax)(lambda a, b: select(is_nan(a), b, scalars.larger(a, b)))
pointwise(np.fmin)(lambda a, b: select(is_nan(a), b, scalars.smaller(a, b)))


@implements(np.where)
def _where(condition: Any, /, *choices: Any) -> Any:
    if len(choices) not in (0, 2):
        raise TypeError("where takes both choices or neither")
    if choices:
        return elementwise(select, condition, *choices)
    return indexing.positions_of(arrays.as_array(condition))


@implements(np.clip)
def _clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    a = elementwise(lambda x: x, a)
    for limit, bound in ((maximum, a_min), (maximum, min), (minimum, a_max), (minimum, max)):
        a = a if bound is None else elementwise(limit, a, bound)
    return stored(a, out)


@implements(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    def close(a: Any, b: Any, rtol: Any, atol: Any) -> Any:
        near = (abs(cast(a, float) - b) <= atol + rtol * abs(b)) & _is_finite(b)
        return near | equal(a, b) | (is_nan(a) & is_nan(b) & cast(equal_nan, bool))

    return elementwise(close, a, b, rtol, atol)


@implements(math.isclose)
def _math_isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    allowed = scalars.larger(rel_tol * scalars.larger(abs(a), abs(b)), abs_tol)
    return equal(a, b) | (_is_finite(a) & _is_finite(b) & (abs(cast(a, float) - b) <= allowed))


@implements(np.nan_to_num)
def _nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    largest = float(np.finfo(float).max)

    def finite(x: Any) -> Any:
        if dtype_of(x) is not float:
            return x
        high = select(equal(x, math.inf), largest if posinf is None else posinf, x)
        low = select(equal(x, -math.inf), -largest if neginf is None else neginf, high)
        return select(is_nan(x), nan, low)

    return elementwise(finite, x)


@pointwise(np.sign)
def _sign(x: Any) -> Any:
    return select(x > 0, 1, select(x < 0, -1, abs(x)))


@pointwise(np.heaviside)
def _heaviside(x: Any, at_zero: Any) -> Any:
    return select(equal(x, 0), at_zero, select(x < 0, 0.0, _sign(x)))


# Arithmetic


def _or_on_bools(on_numbers: Any, on_bools: Any) -> Callable[..., Any]:
    return lambda *args: (on_bools if arrays.common_dtype(*args) is bool else on_numbers)(*args)


pointwise(np.add)(_or_on_bools(scalars.add, scalars.bit_or))
pointwise(np.multiply)(_or_on_bools(scalars.multiply, scalars.bit_and))
pointwise(np.abs)(_or_on_bools(scalars.absolute, lambda x: x))
pointwise(abs)(scalars.absolute)
pointwise(np.subtract)(scalars.subtract)
pointwise(np.divide)(scalars.divide)
pointwise(np.negative)(scalars.negative)
pointwise(np.positive, np.conjugate)(lambda x: x)
pointwise(np.square)(lambda x: x * x)
pointwise(np.reciprocal)(lambda x: cast(scalars.divide(1, x), dtype_of(x)))
pointwise(math.radians, np.radians, np.deg2rad)(lambda x: x * (math.pi / 180))
pointwise(math.degrees, np.degrees, np.rad2deg)(lambda x: x * (180 / math.pi))
pointwise(pow)(scalars.power)
pointwise(math.pow, np.float_power)(lambda x, y: scalars.power(cast(x, float), y))


@pointwise(np.power)
def _power(x: Any, y: Any) -> Any:
    if float in map(dtype_of, (x, y)):
        return scalars.power(cast(x, float), y)
    ir.guard(y >= 0, ValueError, "an integer is raised to a negative integer power")
    # From 64 on, every base overflows but 0, 1 and -1, for which only the parity counts.
    result, y = 1, select(y < 64, y, 62 + (y & 1))
    for bit in range(6):
        result, x = select(y & (1 << bit), result * x, result), x * x
    return result


def _divmod(a: Any, b: Any) -> tuple[Any, Any]:
    """As Python's, except that division by zero gives 0 for integers, and inf or NaN for floats."""
    by_zero = equal(b, 0)
    whole, rest = scalars.divide_with_remainder(a, select(by_zero, 1, b))
    if dtype_of(whole) is int:
        return select(by_zero, 0, whole), rest
    whole = select(equal(abs(rest), math.inf), -1.0, whole)  # as in -1 // inf
    return select(by_zero, scalars.divide(a, b), whole), select(by_zero, math.nan, rest)


_floor_divide = pointwise(np.floor_divide)(lambda a, b: _divmod(a, b)[0])
_mod = pointwise(np.mod)(lambda a, b: _divmod(a, b)[1])
implements(np.divmod)(lambda a, b, /: (elementwise(_floor_divide, a, b), elementwise(_mod, a, b)))


@pointwise(np.fmod)
def _fmod(a: Any, b: Any) -> Any:
    return (
        apply("fmod", a, b) if float in map(dtype_of, (a, b)) else _sign(a) * _mod(abs(a), abs(b))
    )


@implements(math.log)
def _log(x: Any, base: Any = None, /) -> Any:
    return apply("log", x) if base is None else apply("log", x) / apply("log", base)


@implements(math.hypot)
def _hypot(first: Any = 0.0, /, *others: Any) -> Any:
    return functools.reduce(binary("hypot"), others, apply("fabs", first))


@pointwise(np.logaddexp2)
def _logaddexp2(a: Any, b: Any) -> Any:
    gap = select(equal(a, b), 0.0, abs(a - b))
    return maximum(a, b) + apply("log1p", apply("exp2", -gap)) / math.log(2)


@pointwise(np.sinc)
def _sinc(x: Any) -> Any:
    return select(equal(x, 0), 1.0, apply("sin", math.pi * x) / (math.pi * x))


# Rounding, and the parts of a float


def _rounded(name: str, x: Any) -> Any:
    return apply(name, x) if dtype_of(x) is float else x


def _as_integer(name: str, fold: Callable[[float], int], x: Any) -> Any:
    return cast(_rounded(name, x), int) if isinstance(x, Scalar) else fold(x)


for _name in ("floor", "ceil", "trunc"):
    pointwise(getattr(np, _name))(functools.partial(_rounded, _name))
    implements(getattr(math, _name))(functools.partial(_as_integer, _name, getattr(math, _name)))


@implements(round)
def _round(number: Any, ndigits: Any = None) -> Any:
    if ndigits is not None:
        raise ir.Unsupported("round with a number of digits is not compiled, but np.round is")
    return _as_integer("rint", round, number)


@implements(np.round, np.around)
def _around(a: Any, decimals: Any = 0, out: Any = None) -> Any:
    decimals = scalars.specialise(decimals)
    scale = 10.0 ** abs(decimals)

    def rounded(x: Any) -> Any:
        if decimals < 0:
            return cast(apply("rint", x / scale) * scale, dtype_of(x))
        return apply("rint", x * scale) / scale if dtype_of(x) is float else x

    return stored(elementwise(rounded, a), out)


@pointwise(math.ldexp, np.ldexp)
def _ldexp(x: Any, exponent: Any) -> Any:
    if dtype_of(exponent) is float:
        raise TypeError("the exponent must be an integer")
    return scalars.operation("ldexp", float, cast(x, float), clamped(exponent, -4096, 4096))


@implements(math.frexp, np.frexp)
def _frexp(x: Any, /) -> tuple[Any, Any]:
    def exponent(x: Any) -> Any:
        return cast(select(_is_finite(x) & not_equal(x, 0), apply("logb", x) + 1, 0), int)

    return elementwise(lambda x: _ldexp(x, -exponent(x)), x), elementwise(exponent, x)


@implements(math.modf, np.modf)
def _modf(x: Any, /) -> tuple[Any, Any]:
    def fraction(x: Any) -> Any:
        return apply("copysign", select(equal(abs(x), math.inf), 0, x - apply("trunc", x)), x)

    return elementwise(fraction, x), elementwise(unary("trunc"), x)
