"""Inverse circular functions, from an angle within pi/8 of 0 or of pi/4."""

from __future__ import annotations

import math
from typing import Any

from mcframe.core.compiler.elementary.arithmetic import (
    apply,
    bits,
    define,
    fma,
    polynomial,
    rarely,
    with_sign_of,
)
from mcframe.core.compiler.scalars import equal, select

# (atan(r) - r) / r**3 as a function of r**2, on [0, 0.1716]
_ATAN = (
    -0.3333333333333333, 0.19999999999995513, -0.1428571428466518,
    0.11111111015146714, -0.0909090457366906, 0.07692183087342026,
    -0.06664509989818045, 0.058581362519061465, -0.05085383488842831,
    0.03922974453661223, -0.019174543572021332,
)  # fmt: skip

_QUARTER_PI = 0.7853981633974483, 3.061616997868383e-17


@define
def atan2(y: Any, x: Any) -> Any:
    steep = abs(y) > abs(x)
    low, high = select(steep, abs(x), abs(y)), select(steep, abs(y), abs(x))
    scale = rarely(high > 2.0**1000, 0.25, rarely(high < 2.0**-1000, 2.0**60, 1.0))
    low, high = low * scale, high * scale
    diagonal = low >= (math.sqrt(2) - 1) * high
    r = select(diagonal, low - high, low) / select(diagonal, low + high, high)
    r = rarely(equal(low, high), 0.0, r)  # both may be 0, or both infinite
    angle, eighths = (
        fma(r * r * r, polynomial(r * r, _ATAN), r),
        select(diagonal & (high > 0), 1.0, 0.0),
    )
    for reflected, whole in ((steep, 2.0), (bits(x) < 0, 4.0)):
        angle = select(reflected, -angle, angle)
        eighths = select(reflected, whole - eighths, eighths)
    return with_sign_of(y, fma(eighths, _QUARTER_PI[0], fma(eighths, _QUARTER_PI[1], angle)))


@define
def atan(x: Any) -> Any:
    return apply("atan2", x, 1.0)


def _other_side(x: Any) -> Any:
    return apply("sqrt", fma(-x, x, 1.0))


@define
def asin(x: Any) -> Any:
    return apply("atan2", x, _other_side(x))


@define
def acos(x: Any) -> Any:
    return apply("atan2", _other_side(x), x)
