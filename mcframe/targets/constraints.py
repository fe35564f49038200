"""The sets that parameters live in, each as a smooth image of unconstrained numbers.

Where rounding puts a value on the edge of its set, the log Jacobian is -inf, so that no density
is ever asked about a scale of 0 or a probability of 1.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from mcframe.core import arguments
from mcframe.core.components import Component
from mcframe.targets.logpdf import SUM_TOLERANCE


class Constraint(Component):
    """The shape of a parameter, the names of its axes (`dims`), and the values it may take."""

    requirement: str  # completes "it must be ..."

    def __init__(self, shape: Any = (), *, dims: Any = None) -> None:
        lengths = shape if isinstance(shape, tuple | list) else (shape,)
        what = f"A length in the shape of {type(self).__name__}"
        self.shape = tuple(arguments.whole_number(what, length, 0) for length in lengths)
        self.dims = () if dims is None else (dims,) if isinstance(dims, str) else tuple(dims)
        if self.dims and len(self.dims) != len(self.shape):
            raise ValueError(f"dims must name each axis of the shape {self.shape}, not {dims!r}.")

    @property
    def free_shape(self) -> tuple[int, ...]:
        """Of the unconstrained numbers."""
        return self.shape

    @abstractmethod
    def constrain(self, free: Any) -> tuple[Any, float]:
        """The value, and the log of the map's Jacobian determinant. It is compiled."""

    @abstractmethod
    def unconstrain(self, value: np.ndarray) -> np.ndarray:
        """The inverse map. Some of its result is inf or NaN, if the value is not in the set."""


class Real(Constraint):
    """Any finite number, or an array of them. `dims` names its axes for ArviZ."""

    requirement = "finite"

    def constrain(self, free: Any) -> tuple[Any, float]:
        return free, 0.0

    def unconstrain(self, value: np.ndarray) -> np.ndarray:
        return value


class Positive(Constraint):
    """Above 0. Chains move its logarithm."""

    requirement = "positive"

    def constrain(self, free: Any) -> tuple[Any, float]:
        value = np.exp(free)
        return value, _sum_inside(free, 0.0, value, np.inf)

    def unconstrain(self, value: np.ndarray) -> np.ndarray:
        return np.log(value)


class Interval(Constraint):
    """Between two bounds, which are numbers or arrays. One of them may be infinite."""

    def __init__(self, low: Any, high: Any, shape: Any = (), *, dims: Any = None) -> None:
        super().__init__(shape, dims=dims)
        self.low, self.has_low = self._bound("low", low, -np.inf)
        self.high, self.has_high = self._bound("high", high, np.inf)
        if not np.all(self.low < self.high):
            raise ValueError(f"Interval needs low < high, but low is {low!r} and high is {high!r}.")
        if not (self.has_low or self.has_high):
            raise ValueError("Interval needs a finite bound. For none, use Real.")

    def _bound(self, name: str, bound: Any, infinity: float) -> tuple[Any, bool]:
        if np.all(bound == infinity):
            return infinity, False
        array = arguments.finite_array(f"Interval's {name}", bound)
        if array.shape != self.shape[len(self.shape) - array.ndim :]:
            raise ValueError(
                f"Interval's {name} is shaped {array.shape}, but the parameter is shaped "
                f"{self.shape}. Pass shape={array.shape}."
            )
        return array[()], True

    def __repr__(self) -> str:
        return f"Interval({self.low}, {self.high}, shape={self.shape}, dims={self.dims})"

    @property
    def requirement(self) -> str:  # type: ignore[override]
        return f"strictly between {self.low} and {self.high}"

    def constrain(self, free: Any) -> tuple[Any, float]:
        if self.has_low and self.has_high:  # from the nearer bound, where the digits matter
            width, log_odds = self.high - self.low, np.where(free > 0, -free, free)
            odds = np.exp(log_odds)
            gap = width * odds / (1 + odds)
            value = np.where(free > 0, self.high, self.low) + np.where(free > 0, -gap, gap)
            log_slope = np.log(width) + log_odds - 2 * np.log1p(odds)
        else:
            value = self.low + np.exp(free) if self.has_low else self.high - np.exp(free)
            log_slope = free
        return value, _sum_inside(log_slope, self.low, value, self.high)

    def unconstrain(self, value: np.ndarray) -> np.ndarray:
        if not self.has_low:
            return np.log(self.high - value)
        return np.log(value - self.low) - (np.log(self.high - value) if self.has_high else 0.0)


class _OfVectors(Constraint):
    """A constraint on a vector of length `n`, or on each row of an array of that shape."""

    def __init__(self, n: Any, *, dims: Any = None) -> None:
        super().__init__(n, dims=dims)
        if not self.shape or self.shape[-1] < 2:
            raise ValueError(f"{type(self).__name__} needs a length of 2 or more, not {n!r}.")


class Ordered(_OfVectors):
    """A strictly increasing vector of length `n`. Given a shape, each row is one."""

    requirement = "strictly increasing"

    def constrain(self, free: Any) -> tuple[Any, float]:
        steps = np.concatenate((free[..., :1], np.exp(free[..., 1:])), axis=-1)
        value = np.cumsum(steps, axis=-1)
        return value, _sum_inside(free[..., 1:], value[..., :-1], value[..., 1:], np.inf)

    def unconstrain(self, value: np.ndarray) -> np.ndarray:
        return np.concatenate((value[..., :1], np.log(np.diff(value))), axis=-1)


class Simplex(_OfVectors):
    """`n` positive numbers that add up to 1. Given a shape, each row is such.

    Densities are of all entries but the last, as Dirichlet's is. The map is the inverse of an
    isometric log-ratio (Egozcue et al. 2003), whose basis comes from a Householder reflection.
    """

    requirement = "positive, and add up to 1"

    @property
    def free_shape(self) -> tuple[int, ...]:
        return (*self.shape[:-1], self.shape[-1] - 1)

    def constrain(self, free: Any) -> tuple[Any, float]:
        n = free.shape[-1] + 1
        last = -np.sum(free, axis=-1, keepdims=True) / math.sqrt(n)
        logs = np.concatenate((free + last / (math.sqrt(n) + 1), last), axis=-1)
        logs = logs - np.max(logs, axis=-1, keepdims=True)
        weights = np.exp(logs)
        total = np.sum(weights, axis=-1, keepdims=True)
        value, terms = weights / total, logs - (np.log(total) - 0.5 * math.log(n) / n)
        return value, _sum_inside(terms, 0.0, value, np.inf)

    def unconstrain(self, value: np.ndarray) -> np.ndarray:
        logs = np.log(value) - np.mean(np.log(value), axis=-1, keepdims=True)
        free = logs[..., :-1] - logs[..., -1:] / (math.sqrt(value.shape[-1]) + 1)
        return np.where(np.abs(value.sum(-1, keepdims=True) - 1) > SUM_TOLERANCE, np.nan, free)


def _sum_inside(terms: Any, low: Any, value: Any, high: Any) -> float:
    return np.sum(np.where((low < value) & (value < high), terms, -np.inf))
