"""Logarithms and powers, from x = 2**k (1 + f) with 1 + f between sqrt(1/2) and sqrt(2)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mcframe.core.compiler.elementary.arithmetic import (
    BIAS,
    DEFINITIONS,
    FRACTION_BITS,
    LN2,
    LOG2_E,
    ROUNDER,
    Pair,
    apply,
    bits,
    define,
    exact_product,
    exact_sum,
    fma,
    from_bits,
    long_fma,
    polynomial,
    rarely,
    series,
    with_sign_of,
)
from mcframe.core.compiler.elementary.exponential import exp_of_pair
from mcframe.core.compiler.scalars import equal, select, shift_in_zeros

# (log1p(f) - f) / f**2 on [-0.2929, 0.4143]. It is long, but quicker than waiting for a division.
_LOG1P = (
    -0.5, 0.3333333333333337, -0.2499999999999943,
    0.19999999999975512, -0.16666666666810093, 0.14285714290230617,
    -0.12499999988129731, 0.11111110729592188, -0.10000000298913488,
    0.09090926538008227, -0.0833334170615695, 0.0769184569851225,
    -0.0714218068851261, 0.06673756524916424, -0.0626684850593613,
    0.05824960772980703, -0.05349317682413385, 0.05408785334509575,
    -0.06207684334006673, 0.056462116590528875, -0.024310502922944847,
)  # fmt: skip

# (2 atanh(s) - 2 s - 2 s**3 / 3) / s**5 as a function of s**2, on [0, 0.0295]
_ATANH = (
    0.4, 0.2857142857142938, 0.2222222222164882,
    0.1818181833699257, 0.15384594791762352, 0.13334813971292003,
    0.11705988156500907, 0.11725771221811145,
)  # fmt: skip

_LOG10_E = 0.4342944819032518, 1.098319650216765e-17
_LOG10_2 = 0.3010299956639812, -2.8037281277851704e-18
_TWO_THIRDS = 0.6666666666666666, 3.700743415417188e-17
_ONE, _ROOT_HALF, _ROUNDER = np.array([1.0, math.sqrt(0.5), ROUNDER]).view(np.int64).tolist()
_FRACTION = (1 << FRACTION_BITS) - 1


def _split(x: Any, shift: Any = 0.0) -> tuple[Any, Any, Any]:
    """k - shift, f and 2**-k, for a normal x. The first two are finite whatever x is."""
    word = bits(x) + (_ONE - _ROOT_HALF)  # carries into the exponent from sqrt(2) on
    k = from_bits(shift_in_zeros(word, FRACTION_BITS) | _ROUNDER) - (shift + (ROUNDER + BIAS))
    f = from_bits((word & _FRACTION) + _ROOT_HALF) - 1.0
    return k, f, from_bits(2 * _ONE - (word & ~_FRACTION))


def _reduced(x: Any) -> tuple[Any, Any]:
    """k and f."""
    subnormal = x < 2.0**-1022
    return _split(rarely(subnormal, x * 2.0**54, x), rarely(subnormal, 54.0, 0.0))[:2]


def _or_limit(x: Any, term: Any) -> Any:
    """A term of log(x), or the whole of it where that isn't finite."""
    limit = select(equal(x, 0), -math.inf, select(x > 0, x, math.nan))
    return select((x > 0) & (x < math.inf), term, limit)


def _natural(x: Any, k: Any, f: Any) -> Any:
    # The head is exact wherever the tail could cancel it.
    head = _or_limit(x, fma(k, LN2[0], f))
    return head + series(k * LN2[1], f * f, f, _LOG1P)


@define
def log(x: Any) -> Any:
    return _natural(x, *_reduced(x))


@define
def log1p(x: Any) -> Any:
    rounded = 1.0 + x
    k, f, scale = _split(rounded)
    # Where the 1 counts, f is found again from x, whose last bits the sum has lost.
    f = rarely(x > 2.0**60, f, fma(x, scale, scale - 1.0))
    return with_sign_of(x, _natural(rounded, k, f))


def _in_base(x: Any, log_of_e: Pair, log_of_two: Pair) -> Any:
    k, f = _reduced(x)
    tails = fma(f, log_of_e[1], k * log_of_two[1])
    fraction = fma(f, log_of_e[0], series(tails, f * f * log_of_e[0], f, _LOG1P))
    return fma(_or_limit(x, k), log_of_two[0], fraction)


@define
def log2(x: Any) -> Any:
    return _in_base(x, LOG2_E, (1.0, 0.0))


@define
def log10(x: Any) -> Any:
    return _in_base(x, _LOG10_E, _LOG10_2)


def _long_log(x: Any) -> Pair:
    """log(x) to 65 bits, from log1p(f) = 2 atanh(s) with s = f / (2 + f)."""
    k, f = _reduced(x)
    bottom, bottom_tail = exact_sum(2.0, f)
    s = f / bottom
    s_tail = fma(-s, bottom_tail, fma(-s, bottom, f)) * (1.0 - s)  # twice what s lacks
    square, square_tail = exact_product(s, s)
    cube, cube_tail = exact_product(square, s)

    rest = fma(square, polynomial(square, _ATANH[1:]), _ATANH[0])
    factor, factor_tail = long_fma(square, rest, _TWO_THIRDS[0])
    factor_tail += fma(square_tail, rest, _TWO_THIRDS[1])

    whole, whole_tail = exact_product(k, LN2[0])
    linear, tail = exact_sum(whole, 2.0 * s)
    tail += fma(s_tail, fma(square, 1.0 + square, 1.0), fma(k, LN2[1], whole_tail))
    head, rounding = long_fma(cube, factor, linear)
    tail = fma(cube, factor_tail, fma(fma(square_tail, s, cube_tail), factor, tail))
    return _or_limit(x, head), tail + rounding


def is_whole(x: Any) -> Any:
    return equal(apply("rint", x), x)


def _signed_power(size: Any, x: Any, y: Any) -> Any:
    """x**y, given |x|**y."""
    odd = is_whole(y) & ~is_whole(0.5 * y)
    complex_ = (x < 0) & (x > -math.inf) & ~is_whole(y)
    return size * select(complex_, math.nan, select(odd, with_sign_of(x, 1.0), 1.0))


@define
def pow_from_log(y: Any, head: Any, tail: Any, x: Any) -> Any:
    product, rounding = exact_product(y, head)
    size = exp_of_pair((product, fma(y, tail, rounding)))
    size = select(equal(abs(x), 1) | equal(y, 0), 1.0, size)
    return _signed_power(size, x, y)


@define
def pow(x: Any, y: Any) -> Any:
    """exp(y log|x|), with the signs and the special cases of C99."""
    return pow_from_log(y, *_long_log(abs(x)), x)


# So that the logarithms of data can be kept.
DEFINITIONS["log_head"] = lambda x: _long_log(abs(x))[0]
DEFINITIONS["log_tail"] = lambda x: _long_log(abs(x))[1]
