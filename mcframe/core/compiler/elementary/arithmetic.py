"""What the elementary functions are made of: polynomials, exponent bits and extra precision."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mcframe.core.compiler.scalars import (
    Scalar,
    cast,
    larger,
    not_equal,
    operation,
    select,
    shift_in_zeros,
    smaller,
)

DEFINITIONS: dict[str, Callable[..., Scalar]] = {}

Pair = tuple[Any, Any]  # a number as the sum of a head and a tail, for more than 53 bits
LN2 = 0.6931471805599453, 2.3190468138462996e-17
LOG2_E = 1.4426950408889634, 2.0355273740931033e-17

# Adding this rounds a float to an integer, and leaves that integer in the lowest bits. It stands in
# for conversions between floats and 64-bit integers, which AVX2 lacks.
ROUNDER = 1.5 * 2.0**52
BIAS, FRACTION_BITS = 1023, 52


def define(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function the definition of the operation of its name."""
    DEFINITIONS[function.__name__] = function
    return function


def apply(name: str, *args: Any) -> Any:
    """The operation of that name, on floats."""
    return operation(name, float, *(cast(arg, float) for arg in args))


def bits(x: Any) -> Any:
    return operation("bits", int, x)


def from_bits(word: Any) -> Any:
    return operation("from_bits", float, word)


def fma(a: Any, b: Any, c: Any) -> Any:
    """a b + c, rounded once."""
    return apply("fma", a, b, c)


def rarely(condition: Any, special: Any, usual: Any) -> Any:
    """A `select` that scalar code may turn into a branch, so as not to wait for the condition."""
    return operation("rarely", float, condition, special, usual)


def with_sign_of(x: Any, magnitude: Any) -> Any:
    return apply("copysign", magnitude, x)


def maximum(a: Any, b: Any) -> Any:
    """NaN if either is."""
    return select(not_equal(b, b), b, larger(a, b))


def minimum(a: Any, b: Any) -> Any:
    return select(not_equal(b, b), b, smaller(a, b))


def clamped(x: Any, low: float, high: float) -> Any:
    """NaN stays NaN."""
    return smaller(larger(x, low), high)


def polynomial(x: Any, coefficients: Sequence[Any]) -> Any:
    """Estrin's (1960) scheme, whose latency grows with the logarithm of the degree."""
    if len(coefficients) == 1:
        return coefficients[0]
    evens, odds = coefficients[::2], coefficients[1::2]
    pairs = [fma(x, odd, even) for even, odd in zip(evens, odds, strict=False)]
    return polynomial(x * x, [*pairs, *evens[len(odds) :]])


def series(head: Any, factor: Any, x: Any, coefficients: Sequence[float]) -> Any:
    """head + factor polynomial(x), which for 17 to 24 coefficients is ready one step sooner."""
    fourth = (x * x) * (x * x)
    low = fma(factor, polynomial(x, coefficients[:8]), head)
    return fma(factor * (fourth * fourth), polynomial(x, coefficients[8:]), low)


def nearest_whole(x: Any, factor: float) -> Any:
    """x factor, rounded to a whole number."""
    return fma(x, factor, ROUNDER) - ROUNDER


def power_of_two(k: Any) -> Any:
    """2**k, for a whole float from -1022 to 1023."""
    return from_bits(bits(k + (ROUNDER + BIAS)) << FRACTION_BITS)


def power_of_two_factors(k: Any) -> tuple[Any, Any]:
    """2**k as two factors, which are floats even where it would overflow or be subnormal."""
    both = bits(k + (ROUNDER + 2 * BIAS))
    half = shift_in_zeros(both, 1)
    return from_bits(half << FRACTION_BITS), from_bits((both - half) << FRACTION_BITS)


def scaled(x: Any, k: Any) -> Any:
    """x 2**k, for x near 1."""
    first, second = power_of_two_factors(k)
    return x * first * second


# Dekker (1971), "A floating-point technique for extending the available precision".


def exact_sum(large: Any, small: Any) -> Pair:
    """Exact if `large` is the larger, or else a multiple of the other's last place."""
    head = large + small
    return head, (large - head) + small


def exact_product(a: Any, b: Any) -> Pair:
    head = a * b
    return head, fma(a, b, -head)


def long_fma(a: Any, b: Any, large: Any) -> Pair:
    """a b + large, where the product is less than half of `large`."""
    head = fma(a, b, large)
    return head, fma(a, b, large - head)


def quotient(top: Pair, bottom: Pair) -> Pair:
    inverse = 1.0 / (bottom[0] + bottom[1])
    head = (top[0] + top[1]) * inverse
    return head, (fma(-head, bottom[0], top[0]) + fma(-head, bottom[1], top[1])) * inverse
