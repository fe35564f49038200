"""Circular functions, from x = k pi/2 + r with |r| <= pi/4."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from mcframe.core.compiler.elementary.arithmetic import (
    DEFINITIONS,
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
    nearest_whole,
    polynomial,
    quotient,
    rarely,
)
from mcframe.core.compiler.scalars import equal, larger, operation, select

# (sin(r) - r) / r**3 as a function of r**2, on [0, 0.618]
_SIN = (
    -0.16666666666666666, 0.008333333333330925, -0.00019841269836724904,
    2.7557316085102794e-06, -2.5051128211610636e-08, 1.5917867766896243e-10,
)  # fmt: skip

# (cos(r) - 1 + r**2 / 2) / r**4, likewise
_COS = (
    0.041666666666666664, -0.0013888888888887382, 2.4801587298744625e-05,
    -2.755731726081361e-07, 2.087614399539826e-09, -1.1382468815765352e-11,
)  # fmt: skip

_HALF_PI = 1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33

# No float is within 2**-61 of a multiple of pi/2, so up to here three terms give all bits of r.
HUGE = 2.0**40


def _reduced(x: Any) -> tuple[Any, Any, Any]:
    """k, and the head and the tail of r."""
    k = nearest_whole(x, 1 / _HALF_PI[0])
    second, second_tail = exact_product(k, -_HALF_PI[1])
    r, r_tail = exact_sum(fma(k, -_HALF_PI[0], x), second)
    return k, r, r_tail + fma(k, -_HALF_PI[2], second_tail)


def _reduced_from_huge(x: Any) -> tuple[Any, Any, Any]:
    first, second, third = (operation("quarter_turns", float, x, part) for part in range(3))
    k = apply("rint", first)
    turn, turn_tail = exact_sum(first - k, second)
    r, r_tail = exact_product(turn, _HALF_PI[0])
    r_tail = fma(turn, _HALF_PI[1], fma(turn_tail + third, _HALF_PI[0], r_tail))
    return k, r + (x - x), r_tail  # NaN for an infinite x


def _rounded(x: Any) -> tuple[Any, Any]:
    """k, and r without a tail, which the sine and the cosine can spare."""
    k = nearest_whole(x, 1 / _HALF_PI[0])
    return k, fma(k, -_HALF_PI[2], fma(k, -_HALF_PI[1], fma(k, -_HALF_PI[0], x)))


def _rounded_from_huge(x: Any) -> tuple[Any, Any]:
    k, r, r_tail = _reduced_from_huge(x)
    return k, r + r_tail


def _sin(k: Any, r: Any) -> Any:
    quadrant, square = bits(k + ROUNDER), r * r
    sin = fma(square * r, polynomial(square, _SIN), r)
    cos = fma(square * square, polynomial(square, _COS), fma(square, -0.5, 1.0))
    size = select(equal(quadrant & 1, 0), sin, cos)
    return from_bits(bits(size) ^ ((quadrant & 2) << 62))


def _cos(k: Any, r: Any) -> Any:
    return _sin(k + 1.0, r)


def _sin_and_cos(r: Any, r_tail: Any) -> tuple[Pair, Pair]:
    square = r * r
    cos, cos_tail = long_fma(r, -0.5 * r, 1.0)
    cos_tail = fma(square * square, polynomial(square, _COS), fma(-r, r_tail, cos_tail))
    return (r, fma(square * r, polynomial(square, _SIN), r_tail * cos)), (cos, cos_tail)


def _tan(k: Any, r: Any, r_tail: Any) -> Any:
    even, (sin, cos) = equal(bits(k + ROUNDER) & 1, 0), _sin_and_cos(r, r_tail)
    top = select(even, sin[0], -cos[0]), select(even, sin[1], -cos[1])
    bottom = select(even, cos[0], sin[0]), select(even, cos[1], sin[1])
    head, tail = quotient(top, bottom)
    return head + tail


def _define(name: str, of_reduced: Callable[..., Any], odd: bool, tail: bool = False) -> None:
    reduced, from_huge = (_reduced, _reduced_from_huge) if tail else (_rounded, _rounded_from_huge)

    def everywhere(x: Any) -> Any:
        usual = of_reduced(*reduced(x))
        if odd:  # the reduction loses the sign of -0
            usual = rarely(equal(x, 0), x, usual)
        return rarely(abs(x) > HUGE, apply(f"if_huge_{name}", x), usual)

    DEFINITIONS[name] = everywhere
    DEFINITIONS[f"huge_{name}"] = lambda x: of_reduced(*from_huge(x))


_define("sin", _sin, odd=True)
_define("cos", _cos, odd=False)
_define("tan", _tan, odd=True, tail=True)


@define
def hypot(x: Any, y: Any) -> Any:
    size = larger(abs(x), abs(y))
    huge, tiny = size > 2.0**500, size < 2.0**-500  # where the squares would leave the range
    scale = rarely(huge, 2.0**-600, rarely(tiny, 2.0**600, 1.0))
    unscale = rarely(huge, 2.0**600, rarely(tiny, 2.0**-600, 1.0))
    root = apply("sqrt", fma(x * scale, x * scale, (y * scale) * (y * scale)))
    return rarely(equal(abs(x), math.inf) | equal(abs(y), math.inf), math.inf, root * unscale)
