"""Functions of complex numbers and arrays.

A real operand counts as x + 0j, as in NumPy, so zeros keep the signs that decide on which side
of a branch cut a number lies.
"""

from __future__ import annotations

import cmath
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, calls, scalars
from mcframe.core.compiler.complexes import (
    IMPLEMENTATIONS,
    Complex,
    as_complex,
    holds_complex,
    is_complex,
    is_complex_type,
)
from mcframe.core.compiler.elementary import apply
from mcframe.core.compiler.ir import Unsupported
from mcframe.core.compiler.scalars import equal, select
from mcframe.core.compiler.table import F, implements
from mcframe.core.compiler.values import items_of

_ONE, _I = Complex(1.0, 0.0), Complex(0.0, 1.0)
_LARGEST_PRODUCT = 100  # a higher power goes by way of the logarithm


def _on_complex(*functions: Any) -> Callable[[F], F]:
    """`implements`, for the calls that have a complex argument or dtype."""

    def register(implementation: F) -> F:
        IMPLEMENTATIONS.update(dict.fromkeys(map(id, functions), implementation))
        return implementation

    return register


def _elementwise(function: Callable[..., Any], *args: Any) -> Any:
    """Apply a function of complex numbers, with a real or a complex result, to arrays too."""
    parts: list[Any] = []
    for arg in args:
        z = as_complex(arg) if holds_complex(arg) else Complex(arrays.as_operand(arg), 0.0)
        parts += [z.real, z.imag]
    shape = arrays.broadcast_shape(*map(arrays.shape_of, parts))
    parts = [p if scalars.is_number(p) else arrays.broadcast_to(p, shape) for p in parts]

    def entry(*index: Any) -> Any:
        numbers = [scalars.cast(p if scalars.is_number(p) else p.at(*index), float) for p in parts]
        return function(*map(Complex, numbers[::2], numbers[1::2]))

    if not shape:
        return entry()
    if function in _REAL_VALUED:
        return arrays.tabulate(shape, entry, _REAL_VALUED[function])
    real, imag = arrays.empty(shape), arrays.empty(shape)
    for index in arrays.indices(shape):
        z = entry(*index)
        real.put(index, z.real)
        imag.put(index, z.imag)
    return Complex(real, imag)


def _pointwise(*functions: Any) -> Callable[[F], F]:
    """Register a function of complex numbers. Those of `cmath` take real ones as complex."""

    def register(on_numbers: F) -> F:
        for function in functions:
            is_cmath = getattr(function, "__module__", None) == "cmath"
            (implements if is_cmath else _on_complex)(function)(
                functools.partial(_elementwise, on_numbers)
            )
        return on_numbers

    return register


# Arithmetic

_add = _pointwise(np.add)(lambda z, w: Complex(z.real + w.real, z.imag + w.imag))
_subtract = _pointwise(np.subtract)(lambda z, w: Complex(z.real - w.real, z.imag - w.imag))
_conjugate = _pointwise(np.conjugate)(lambda z: Complex(z.real, -z.imag))
_equal = _pointwise(np.equal)(lambda z, w: equal(z.real, w.real) & equal(z.imag, w.imag))
_not_equal = _pointwise(np.not_equal)(lambda z, w: scalars.invert(_equal(z, w)))
_pointwise(np.negative)(lambda z: Complex(-z.real, -z.imag))
_pointwise(np.positive)(lambda z: z)


def _is_zero(z: Complex) -> Any:
    return _equal(z, Complex(0.0, 0.0))


def _select(condition: Any, z: Complex, w: Complex) -> Complex:
    return Complex(select(condition, z.real, w.real), select(condition, z.imag, w.imag))


_pointwise(np.where)(lambda condition, z, w: _select(_is_zero(condition), w, z))


@_pointwise(np.multiply)
def _multiply(z: Complex, w: Complex) -> Complex:
    return Complex(z.real * w.real - z.imag * w.imag, z.real * w.imag + z.imag * w.real)


@_pointwise(np.divide)
def _divide(z: Complex, w: Complex) -> Complex:
    """Smith (1962), "Algorithm 116: Complex division", whose squares can't overflow."""
    flat = equal(w.imag, 0) is True or abs(w.real) >= abs(w.imag)
    large, small = select(flat, w.real, w.imag), select(flat, w.imag, w.real)
    ratio = scalars.divide(small, select(equal(large, 0), 1.0, large))
    scale = scalars.divide(1.0, large + small * ratio)
    real = select(flat, z.real + z.imag * ratio, z.real * ratio + z.imag)
    imag = select(flat, z.imag - z.real * ratio, z.imag * ratio - z.real)
    return Complex(real * scale, imag * scale)


_pointwise(np.square)(lambda z: _multiply(z, z))
_pointwise(np.reciprocal)(lambda z: _divide(_ONE, z))


@_pointwise(np.power, pow)
def _power(z: Complex, w: Complex) -> Complex:
    n = w.real
    if equal(w.imag, 0) is True and (abs(n) <= _LARGEST_PRODUCT) is True and n == int(n):
        product = _repeated_product(z, abs(int(n)))
        return _divide(_ONE, product) if n < 0 else product
    of_zero = select(_is_zero(w), 1.0, select(w.real > 0, 0.0, math.nan))
    usual = _exp(_multiply(w, _log(_select(_is_zero(z), _ONE, z))))
    return _select(_is_zero(z), Complex(of_zero, 0.0 * of_zero), usual)


def _repeated_product(z: Complex, times: int) -> Complex:
    if times < 2:
        return z if times else _ONE
    half = _repeated_product(z, times // 2)
    return _multiply(z, _multiply(half, half)) if times % 2 else _multiply(half, half)


# Polar form, and the elementary functions


@_pointwise(np.abs, abs)
def _modulus(z: Complex) -> Any:
    return apply("hypot", z.real, z.imag)


@_pointwise(cmath.phase)
def _phase(z: Complex) -> Any:
    return apply("atan2", z.imag, z.real)


_REAL_VALUED = {_modulus: float, _phase: float, _equal: bool, _not_equal: bool}


@implements(np.angle)
def _angle(z: Any, deg: Any = False) -> Any:
    return _elementwise(_phase, z) * (180 / math.pi if deg else 1.0)


@implements(cmath.rect)
def _rect(r: Any, phi: Any, /) -> Complex:
    return Complex(r * apply("cos", phi), r * apply("sin", phi))


@_pointwise(np.exp, cmath.exp)
def _exp(z: Complex) -> Complex:
    return _rect(apply("exp", z.real), z.imag)


@_pointwise(np.log, cmath.log)
def _log(z: Complex) -> Complex:
    return Complex(apply("log", _modulus(z)), _phase(z))


@_pointwise(np.sqrt, cmath.sqrt)
def _sqrt(z: Complex) -> Complex:
    """The larger part comes first, and the other from it, so that nothing cancels."""
    right, sign = z.real >= 0, apply("copysign", 1.0, z.imag)
    large = apply("sqrt", 0.5 * select(right, z.real, -z.real) + 0.5 * _modulus(z))
    small = z.imag / select(equal(large, 0), 1.0, 2.0 * large)
    return _select(right, Complex(large, small), Complex(sign * small, sign * large))


@_pointwise(np.cosh, cmath.cosh)
def _cosh(z: Complex) -> Complex:
    x, y = z.real, z.imag
    return Complex(apply("cosh", x) * apply("cos", y), apply("sinh", x) * apply("sin", y))


@_pointwise(np.sinh, cmath.sinh)
def _sinh(z: Complex) -> Complex:
    x, y = z.real, z.imag
    return Complex(apply("sinh", x) * apply("cos", y), apply("cosh", x) * apply("sin", y))


@_pointwise(np.tanh, cmath.tanh)
def _tanh(z: Complex) -> Complex:
    s, t = apply("tanh", z.real), apply("tan", z.imag)
    return _divide(Complex(s, t), Complex(1.0, s * t))


_pointwise(np.cos, cmath.cos)(lambda z: _cosh(_multiply(_I, z)))
_pointwise(np.sin, cmath.sin)(lambda z: _multiply(_conjugate(_I), _sinh(_multiply(_I, z))))


# Making complex values, and taking them apart


@implements(complex)
def _complex(real: Any = 0.0, imag: Any = None) -> Complex:
    if imag is None and is_complex(real) and not as_complex(real).shape:
        return as_complex(real)
    return Complex(scalars.cast(real, float), scalars.cast(0 if imag is None else imag, float))


_on_complex(np.real)(lambda val: as_complex(val).real)
_on_complex(np.imag)(lambda val: as_complex(val).imag)
implements(np.real)(lambda val: calls.call(np.asarray, val))
implements(np.imag)(lambda val: calls.call(np.zeros_like, val))


def _on_parts(function: Any, real: Any, imag: Any, *args: Any, **kwargs: Any) -> Complex:
    args, kwargs = tuple(map(_option, args)), {key: _option(v) for key, v in kwargs.items()}
    return Complex(*(calls.call(function, part, *args, **kwargs) for part in (real, imag)))


def _option(value: Any) -> Any:
    """An argument such as an axis or a dtype, as each part needs it."""
    if is_complex_type(value):
        return float
    if isinstance(value, type | np.dtype | str) or holds_complex(value):
        raise Unsupported("this conversion of complex numbers is not compiled")
    return value


def _linear(function: Any, a: Any, *args: Any, **kwargs: Any) -> Complex:
    z = as_complex(a)
    return _on_parts(function, z.real, z.imag, *args, **kwargs)


def _joining(function: Any, pieces: Any, *args: Any, **kwargs: Any) -> Complex:
    real, imag = zip(*((z.real, z.imag) for z in map(as_complex, items_of(pieces))), strict=True)
    return _on_parts(function, real, imag, *args, **kwargs)


def _making(function: Any, *args: Any, **kwargs: Any) -> Complex:
    kwargs = {key: _option(value) for key, value in kwargs.items()}
    return as_complex(calls.call(function, *map(_option, args), **kwargs))


def _bilinear(function: Any, a: Any, b: Any) -> Complex:
    def times(part: Any) -> Complex:
        return _linear(functools.partial(calls.call, function, part), b)

    if not holds_complex(b):
        return _linear(function, a, b)
    if not holds_complex(a):
        return times(a)
    z = as_complex(a)
    first, second = times(z.real), times(z.imag)
    return Complex(first.real - second.imag, first.imag + second.real)


for _rule, _names in {
    _linear: "array asarray copy zeros_like empty_like sum mean cumsum trace reshape ravel "
    "transpose squeeze atleast_1d flip roll tile repeat take diag diagonal",
    _joining: "concatenate stack hstack vstack column_stack",
    _making: "zeros ones empty eye identity",
    _bilinear: "matmul dot inner outer kron",
}.items():
    for _function in (getattr(np, name) for name in _names.split()):
        _on_complex(_function)(functools.partial(_rule, _function))

_on_complex(np.diff)(lambda a, n=1, axis=-1: _linear(np.diff, a, n, axis))
_on_complex(np.vdot)(lambda a, b, /: _bilinear(np.vdot, _elementwise(_conjugate, a), b))
_on_complex(np.shape)(lambda a: as_complex(a).shape)
_on_complex(np.isscalar)(lambda element: is_complex(element) and not as_complex(element).shape)


@_on_complex(np.linalg.norm)
def _norm(x: Any, *args: Any, **kwargs: Any) -> Any:
    return calls.call(np.linalg.norm, _elementwise(_modulus, x), *args, **kwargs)


@_on_complex(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    total = _elementwise(lambda _: Complex(0.0, 0.0), x)
    for coefficient in items_of(p):
        total = _elementwise(lambda t, z, c: _add(_multiply(t, z), c), total, x, coefficient)
    return total
