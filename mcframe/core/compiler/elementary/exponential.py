"""Exponentials and hyperbolic functions, from exp(x) = 2**k exp(r) with |r| <= log(2) / 2."""

from __future__ import annotations

from typing import Any

from mcframe.core.compiler.elementary.arithmetic import (
    LN2,
    LOG2_E,
    Pair,
    apply,
    clamped,
    define,
    exact_sum,
    fma,
    maximum,
    nearest_whole,
    polynomial,
    power_of_two,
    power_of_two_factors,
    quotient,
    rarely,
    scaled,
    series,
    with_sign_of,
)
from mcframe.core.compiler.scalars import larger, select, smaller

# (exp(r) - 1 - r) / r**2 on [-0.3466, 0.3466]
_EXP = (
    0.5000000000000001, 0.16666666666666669, 0.041666666666624136,
    0.008333333333330063, 0.001388888891720967, 0.00019841269863050506,
    2.4801521302241082e-05, 2.7557268464831627e-06, 2.7620085455018414e-07,
    2.510038319586702e-08,
)  # fmt: skip

# log1p(e) / e as a function of e - 1/2, on [-0.5, 0.5]
_LOG1P_RATIO = (
    0.8109302162163288, -0.2885270990993239, 0.13260975375420375,
    -0.06768864331096429, 0.036611854523044426, -0.020548811919120714,
    0.011833792115498273, -0.006945394974985513, 0.004136178969492579,
    -0.0024918411947988627, 0.0015153851053375097, -0.0009288574279277324,
    0.0005730446084677868, -0.00035482048783102383, 0.00022119170895766566,
    -0.0001421000228999903, 8.933303406819272e-05, -4.4828443252232565e-05,
    2.8278083585626545e-05, -3.8362374451601246e-05, 2.4437973948580947e-05,
)  # fmt: skip

# Far enough out that exp is 0 or inf, and that no step on the way there gives a slow subnormal.
_LIMIT = 1000.0


def _limited(x: Any, limit: float) -> Any:
    return rarely(abs(x) > limit, with_sign_of(x, limit), x)


def _reduced(x: Any) -> tuple[Any, Any]:
    """k, and the remainder of x after k times the head of log(2), which is exact."""
    k = nearest_whole(x, LOG2_E[0])
    return k, fma(k, -LN2[0], x)


def _scaled_expm1(r: Any, scale: Any, offset: Any) -> Any:
    """scale expm1(r) + offset, arranged so that only one operation waits for the polynomial."""
    square = r * r
    cubic = fma(square, polynomial(r, _EXP[:2]), r)
    return fma(polynomial(r, _EXP[2:]), square * square * scale, fma(cubic, scale, offset))


def _exp_from(k: Any, r: Any) -> Any:
    first, second = power_of_two_factors(k)
    return _scaled_expm1(r, first, first) * second


@define
def exp(x: Any) -> Any:
    k, r = _reduced(_limited(x, _LIMIT))
    return _exp_from(k, fma(k, -LN2[1], r))


@define
def exp2(x: Any) -> Any:
    x = _limited(x, _LIMIT * LOG2_E[0])
    k = apply("rint", x)
    return _exp_from(k, (x - k) * LN2[0])


@define
def logaddexp(a: Any, b: Any) -> Any:
    """max(a, b) + log1p(e), where e = exp(-|a - b|) is at most 1 and so needs no reduction.

    The error is within 4 ulp of the largest of |a|, |b| and the result. That allows for leaving
    out the tail of log(2), and for taking e as 0 where it is all but subnormal.
    """
    gap, widest = abs(a - b), 700.0
    k, r = _reduced(-smaller(widest, gap))
    scale = rarely(~(gap < widest), 0.0, power_of_two(k))
    centred = _scaled_expm1(r, scale, scale - 0.5)
    e = _scaled_expm1(r, scale, scale)
    head = fma(e, _LOG1P_RATIO[0], maximum(a, b))
    return series(head, e * centred, centred, _LOG1P_RATIO[1:])


def _series(x: Any, x_tail: Any = None) -> tuple[Any, Any, Any, Any]:
    """k, r, odd and even, where sinh is r + odd and cosh is 1 + even at x + x_tail - k log(2)."""
    k, r = _reduced(x)
    r_tail = k * -LN2[1] if x_tail is None else fma(k, -LN2[1], x_tail)
    rounded = r + r_tail
    square = rounded * rounded
    odd = fma(square * rounded, polynomial(square, _EXP[1::2]), r_tail)
    return k, r, odd, square * polynomial(square, _EXP[::2])


def exp_of_pair(x: Pair) -> Any:
    """Within 1 ulp, so that a result that is a float comes out exactly."""
    k, r, odd, even = _series(_limited(x[0], _LIMIT), select(abs(x[0]) < _LIMIT, x[1], 0))
    head, tail = exact_sum(1.0, r)
    return scaled(head + ((tail + odd) + even), k)


def _vanishing(k: Any) -> Any:
    """2**-k, or something as negligible beside 1."""
    return power_of_two(larger(-k, -100.0))


@define
def expm1(x: Any) -> Any:
    k, r, odd, even = _series(clamped(x, -40.0, _LIMIT))
    return with_sign_of(x, scaled(((1.0 - _vanishing(k)) + r) + (odd + even), k))


@define
def tanh(x: Any) -> Any:
    """expm1(2x) / (expm1(2x) + 2), with 2**k cancelled."""
    k, r, odd, even = _series(2.0 * smaller(abs(x), 20.0))
    unit, tail = _vanishing(k), odd + even
    top = (1.0 - unit) + r
    bottom, rounding = exact_sum(larger(top, 2.0 * unit), smaller(top, 2.0 * unit))
    head, rest = quotient((top, tail), (bottom, rounding + tail))
    return with_sign_of(x, head + rest)


def _hyperbolic(x: Any, sign: float) -> Any:
    """(exp|x| + sign exp(-|x|)) / 2 by the addition formula, in which little cancels."""
    k, r, odd, even = _series(smaller(abs(x), _LIMIT))
    reflected = sign * _vanishing(2.0 * k)
    of_cosh, of_sinh = 1.0 + reflected, 1.0 - reflected
    return scaled(fma(of_sinh, r, of_cosh) + fma(of_cosh, even, of_sinh * odd), k - 1.0)


@define
def sinh(x: Any) -> Any:
    return with_sign_of(x, _hyperbolic(x, -1.0))


@define
def cosh(x: Any) -> Any:
    return _hyperbolic(x, 1.0)
