"""Extremes and barriers."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.arguments import finite_number
from mcframe.sde.functionals.base import (
    Function,
    PathFunctional,
    Step,
    by_name,
    is_function,
    itself,
)


def _level(value: Any) -> float | None:
    return None if value is None else finite_number("A barrier", value)


class _Monitor(PathFunctional):
    """Watches the number `of(x)`: all the time if `continuous`, and else at the ends of steps."""

    __slots__ = ()
    of: Any
    continuous: bool

    @property
    def weak_order(self) -> float:  # as an estimate of the continuous quantity
        return 1.0 if self.continuous else 0.5

    def level(self, x: Any) -> float:
        level = np.asarray(self.of(x), float)
        if level.size != 1:
            raise ValueError(
                f"{type(self).__name__} watches one number, but has {level.size}. "
                "Choose it with of=, such as `of=lambda x: x[0]`."
            )
        return np.ravel(level)[0]

    def highest(self, step: Step) -> float:
        return step.maximum(self.level) if self.continuous else self.level(step.after)

    def lowest(self, step: Step) -> float:
        return step.minimum(self.level) if self.continuous else self.level(step.after)


@attrs.frozen
class _Extreme(_Monitor):
    of: Function = attrs.field(default=itself, validator=is_function, repr=by_name)
    continuous: bool = attrs.field(default=True, kw_only=True, converter=bool)

    def start(self, t: float, x: Any) -> float:
        return self.level(x)


@attrs.frozen
class Maximum(_Extreme):
    """The largest value of `of(x)`, between the steps too unless `continuous=False`."""

    def update(self, memo: float, step: Step) -> float:
        return np.maximum(memo, self.highest(step))


@attrs.frozen
class Minimum(_Extreme):
    """The smallest value of `of(x)`, between the steps too unless `continuous=False`."""

    def update(self, memo: float, step: Step) -> float:
        return np.minimum(memo, self.lowest(step))


@attrs.frozen(kw_only=True)
class _Barriers(_Monitor):
    lower: Any = attrs.field(default=None, converter=_level)
    upper: Any = attrs.field(default=None, converter=_level)
    of: Function = attrs.field(default=itself, validator=is_function, repr=by_name)
    continuous: bool = attrs.field(default=True, converter=bool)

    def __attrs_post_init__(self) -> None:
        if self.lower is None and self.upper is None:
            raise ValueError(f"{type(self).__name__} needs a barrier: lower=, upper= or both.")
        if None not in (self.lower, self.upper) and self.lower >= self.upper:
            raise ValueError(f"lower must be below upper, but is {self.lower} to {self.upper}.")

    def beyond(self, lowest: float, highest: float) -> bool:
        """Whether a range reaches a barrier."""
        below = self.lower is not None and lowest <= self.lower
        return below | (self.upper is not None and highest >= self.upper)

    def outside(self, x: Any) -> bool:
        level = self.level(x)
        return self.beyond(level, level)

    def crosses(self, step: Step) -> bool:
        lowest = math.inf if self.lower is None else self.lowest(step)
        return self.beyond(lowest, -math.inf if self.upper is None else self.highest(step))


@attrs.frozen(kw_only=True)
class Hits(_Barriers):
    """1 if `of(x)` reaches `lower` or `upper`, and else 0. The path stops when it does."""

    def start(self, t: float, x: Any) -> bool:
        return self.outside(x)

    def update(self, memo: float, step: Step) -> bool:
        return self.crosses(step)

    def done(self, memo: float) -> bool:
        return memo > 0


@attrs.frozen(kw_only=True)
class FirstPassage(_Barriers):
    """The time at which `of(x)` first reaches `lower` or `upper`. The path stops then.

    It is the middle of the step in which that happens, or its end if `continuous=False`. For a
    path that is still inside at the end of the run, it is `never`.
    """

    never: float = attrs.field(default=math.inf, converter=float)
    if_not_finite = (
        "FirstPassage is infinite for a path that never hit the barrier. Raise t_end, which costs "
        "nothing for paths that have stopped, or say what those paths count as, with never=."
    )

    def start(self, t: float, x: Any) -> float:
        return t if self.outside(x) else math.inf

    def update(self, memo: float, step: Step) -> float:
        when = step.t + (step.dt / 2 if self.continuous else step.dt)
        return when if self.crosses(step) else math.inf

    def value(self, memo: float, x: Any) -> float:
        return memo if self.done(memo) else self.never

    def done(self, memo: float) -> bool:
        return memo < math.inf


@attrs.frozen
class KnockOut(_Barriers):
    """Has the mean of `payoff(x)` at the end, counted as 0 if `of(x)` has reached a barrier.

    The payoff is weighted by the probability that the path stayed inside between its steps.
    That varies less than a drawn 0 or 1, and smoothly, which multilevel estimates need.
    """

    payoff: Function = attrs.field(validator=is_function, repr=by_name)

    def start(self, t: float, x: Any) -> bool:
        return not self.outside(x)

    def update(self, memo: float, step: Step) -> float:
        if self.continuous:
            return memo * step.chance_between(self.level, self.lower, self.upper)
        return not self.crosses(step)

    def value(self, memo: float, x: Any) -> Any:
        return np.where(memo > 0, memo * np.asarray(self.payoff(x), float), 0.0)

    def done(self, memo: float) -> bool:
        return memo == 0
