"""Integrals and averages along a path."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.arguments import finite_number
from mcframe.core.compiler import call_user
from mcframe.sde.functionals.base import (
    Function,
    PathFunctional,
    Step,
    by_name,
    is_function,
    itself,
)


@attrs.frozen
class Integral(PathFunctional):
    """The integral of `of(x)` over time, by the trapezoidal rule."""

    of: Function = attrs.field(default=itself, validator=is_function, repr=by_name)

    def start(self, t: float, x: Any) -> Any:
        height = np.asarray(self.of(x), float)
        return np.zeros_like(height), height

    def update(self, memo: Any, step: Step) -> Any:
        total, last = memo
        height = call_user(self.of, step.after, like=last)
        return total + step.dt / 2 * (last + height), height

    def value(self, memo: Any, x: Any) -> Any:
        return memo[0]


@attrs.frozen
class TimeAverage(PathFunctional):
    """The mean of `of(x)` over time, by the trapezoidal rule, but for the first `burn_in` of it."""

    of: Function = attrs.field(default=itself, validator=is_function, repr=by_name)
    burn_in: float = attrs.field(default=0.0, kw_only=True)
    if_not_finite = f"A time average has no value during its burn_in. {Integral.if_not_finite}"

    def __attrs_post_init__(self) -> None:
        if finite_number("burn_in", self.burn_in) < 0:
            raise ValueError(f"burn_in must be a length of time, 0 or more, not {self.burn_in}.")

    def start(self, t: float, x: Any) -> Any:
        height = np.asarray(self.of(x), float)
        return np.zeros_like(height), height, -self.burn_in

    def update(self, memo: Any, step: Step) -> Any:
        total, last, elapsed = memo
        height, elapsed = call_user(self.of, step.after, like=last), elapsed + step.dt
        return total + min(max(elapsed, 0.0), step.dt) / 2 * (last + height), height, elapsed

    def value(self, memo: Any, x: Any) -> Any:
        total, last, elapsed = memo
        return total / elapsed if elapsed > 0 else last + (0.0 if elapsed == 0 else math.nan)
