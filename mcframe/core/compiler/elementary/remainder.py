"""The remainder of a division, as in a phase `t % period`. It is exact, like C's."""

from __future__ import annotations

from typing import Any

from mcframe.core.compiler.elementary.arithmetic import apply, define, fma, rarely, with_sign_of
from mcframe.core.compiler.elementary.trigonometry import HUGE
from mcframe.core.compiler.scalars import select


@define
def fmod(a: Any, b: Any) -> Any:
    size, period = abs(a), abs(b)
    turns = apply("floor", size / period)  # one too many, if the quotient was rounded up
    rest = fma(-turns, period, size)
    rest = select(size < period, size, select(rest < 0, rest + period, rest))
    return rarely(turns > HUGE, apply("if_huge_fmod", turns, a, b), with_sign_of(a, rest))


@define
def huge_fmod(turns: Any, a: Any, b: Any) -> Any:
    return apply("libm_fmod", a, b)
