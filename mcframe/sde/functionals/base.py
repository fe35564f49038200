"""Quantities that depend on a whole path, computed as it runs."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mcframe.core.components import Component
from mcframe.sde.coefficients import Coefficients

NUDGE = 2.0**-12  # of a step's noise, to measure how much of it a function of the state feels

Function = Callable[[Any], Any]


class Step(NamedTuple):
    """A path's move from `before`, at time `t`, to `after`, at `t + dt`.

    Between the two the path is taken to be a Brownian bridge. The methods are about `g`, a
    function of the state that gives one number. They are from Glasserman (2004), "Monte Carlo
    methods in financial engineering", section 6.4.
    """

    t: float
    dt: float
    before: Any
    after: Any
    sde: Coefficients
    parts: tuple[Any, ...]  # of the Brownian increment, where a finer path shares them
    uniforms: tuple[Any, ...]  # two for each part

    def maximum(self, g: Callable[[Any], float]) -> float:
        """A draw of the largest value that g takes during the step."""
        return self._extreme(g, 1, 0)

    def minimum(self, g: Callable[[Any], float]) -> float:
        """A draw of the smallest value that g takes during the step."""
        return -self._extreme(g, -1, 1)

    def chance_between(self, g: Callable[[Any], float], low: Any, high: Any) -> float:
        """The probability that g stays between two levels. Either may be None."""
        points, variance = self._bridges(g)
        chance = 1.0
        for i in range(len(self.parts)):
            a, b = points[i], points[i + 1]
            if low is not None:
                chance *= _chance_positive(a - low, b - low, variance)
            if high is not None:
                chance *= _chance_positive(high - a, high - b, variance)
        return chance

    def _extreme(self, g: Callable[[Any], float], sign: int, channel: int) -> float:
        points, variance = self._bridges(g)
        peak = -math.inf
        for i in range(len(self.parts)):
            a, b = sign * points[i], sign * points[i + 1]
            spread = (b - a) ** 2 - 2 * variance * np.log(self.uniforms[i][channel])
            peak = max(peak, (a + b + np.sqrt(spread)) / 2)
        return peak

    def _bridges(self, g: Callable[[Any], float]) -> tuple[list[float], float]:
        """g at the ends of the parts, and the variance that it gains in each.

        Pinning the bridge to a finer path's noise leaves its law as it is, and keeps the two
        close. See Giles (2008), "Improved multilevel Monte Carlo convergence using the Milstein
        scheme".
        """
        start, end, count = g(self.before), g(self.after), len(self.parts)
        slopes = self._slopes(g, start)
        moves = [np.sum(slopes * part) for part in self.parts]
        drift = (end - start - sum(moves)) / count
        points = [start]
        for i in range(count - 1):
            points.append(points[i] + drift + moves[i])
        return [*points, end], np.sum(slopes * slopes) * self.dt / count

    def _slopes(self, g: Callable[[Any], float], start: float) -> Any:
        """How fast g moves with each Brownian motion."""
        x, size = self.before, NUDGE * math.sqrt(self.dt)
        if not np.ndim(self.parts[0]):
            return (g(x + self.sde.noise(self.t, x, size)) - start) / size
        slopes = np.empty(len(self.parts[0]))
        for j in range(len(slopes)):
            nudge = size * (np.arange(len(slopes)) == j)
            slopes[j] = (g(x + self.sde.noise(self.t, x, nudge)) - start) / size
        return slopes


def _chance_positive(a: float, b: float, variance: float) -> float:
    """That a Brownian bridge from a to b stays above 0."""
    return 1 - np.exp(-2 * a * b / variance) if min(a, b) > 0 else 0.0


class PathFunctional(Component):
    """A quantity that follows a path in a `memo`: a number, an array, or a tuple of them.

    `weak_order` is the highest power of dt that its bias can fall with, whatever the scheme.
    """

    __slots__ = ()
    weak_order: Any = math.inf
    if_not_finite: Any = "Look for a NaN, an infinity or an overflow in the function averaged."

    @abstractmethod
    def start(self, t: float, x: Any) -> Any:
        """The memo of a path that has just begun."""

    @abstractmethod
    def update(self, memo: Any, step: Step) -> Any:
        """The memo after one more step."""

    def value(self, memo: Any, x: Any) -> Any:
        """The result, a number or an array, for a path that is now at x."""
        return memo

    def done(self, memo: Any) -> bool:
        """Whether the path may stop here."""
        return False

    @property
    def stops(self) -> bool:
        """Whether `done` can be true."""
        return type(self).done is not PathFunctional.done


def itself(x: Any) -> Any:
    return x


def by_name(function: Any) -> str:
    """How a field that holds a function prints."""
    return getattr(function, "__name__", None) or repr(function)


def is_function(_: Any, field: Any, value: Any) -> None:
    if not callable(value):
        raise TypeError(
            f"{field.name} must be a function, such as `lambda x: x[0]`, not {value!r}."
        )
