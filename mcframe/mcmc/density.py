"""A target as kernels see it: whole or in one block of coordinates, cold or tempered."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.autodiff import value_and_gradient
from mcframe.core.compiler import call_user, in_interpreter
from mcframe.core.staging import is_exactly
from mcframe.core.state import State
from mcframe.targets.hosted import Hosted
from mcframe.targets.naming import described
from mcframe.targets.noisy import NoisyTarget
from mcframe.targets.singular import NanIfSingular
from mcframe.targets.target import Target

SCOUT_UNTIL, SCOUTING_ESTIMATES = 0.05, 16  # a fraction of the warm-up, and how many are averaged
Values = tuple[float, tuple[float, float]]  # a log density, with its reference and its energy


class Point(NamedTuple):
    """A position, with what is known there.

    `gradient` is None unless the kernel uses it. Under tempering, the log density is
    `reference + β * energy`. A kernel that makes a Point by hand can leave those two out.
    """

    x: np.ndarray
    log_density: float
    gradient: Any
    reference: float = math.nan
    energy: float = math.nan


class Block(NamedTuple):
    """The coordinates that vary, and a whole point that fixes the others."""

    indices: np.ndarray
    x: np.ndarray


@attrs.frozen
class Density:
    """Evaluates a target safely: whatever the user's methods do, kernels get a valid Point.

    A NaN counts as a density of zero, and after the warm-up it is recorded in `log`. A failed
    factorisation gives one. +inf is an error.
    A kernel hands its parts views: `with_gradients`, `given`, `tempered` and `during`.
    """

    target: Target
    log: State
    gradients: bool = False
    interpret: str = ""  # a reason not to compile the target
    rng: Any = None  # for a noisy target's estimates
    progress: float = 0.0  # of the warm-up, rising to 1 at its last step; 0 after it
    beta: Any = None  # the inverse temperature, if tempered
    block: Block | None = None

    @staticmethod
    def new_log(x: np.ndarray) -> State:
        return State(count=0, first=x)

    @property
    def discrete(self) -> bool:
        return self.target.discrete

    @property
    def noisy(self) -> bool:
        """Whether `at` gives a fresh estimate each time. Never call it twice for a point."""
        return isinstance(self.target, NoisyTarget)

    @property
    def scouting(self) -> bool:
        """Whether estimates are averaged, lest noise mislead the first search for a scale."""
        return self.noisy and 0 < self.progress <= SCOUT_UNTIL

    @property
    def has_parts(self) -> bool:
        """Whether tempering spares a prior. If not, the reference is 0."""
        return self.target.log_parts is not None

    def with_gradients(self, wanted: bool) -> Density:
        return self._view(wanted, self.progress, self.beta, self.block)

    def during(self, progress: float) -> Density:
        return self._view(self.gradients, progress, self.beta, self.block)

    def tempered(self, beta: float) -> Density:
        return self._view(self.gradients, self.progress, beta, self.block)

    def given(self, x: np.ndarray, indices: np.ndarray) -> Density:
        """The density of `x[indices]`, with the other coordinates fixed."""
        absolute = indices if self.block is None else self.block.indices[indices]
        return self._view(self.gradients, self.progress, self.beta, Block(absolute, self.whole(x)))

    def _view(self, gradients: bool, progress: float, beta: Any, block: Block | None) -> Density:
        return Density(
            self.target, self.log, gradients, self.interpret, self.rng, progress, beta, block
        )

    def whole(self, x: np.ndarray) -> np.ndarray:
        """The point of the whole target that `x` stands for."""
        if self.block is None:
            return x
        if is_exactly(len(x), 1):
            return with_entry(self.block.x, self.block.indices[0], x[0])
        whole = self.block.x.copy()
        whole[self.block.indices] = x
        return whole

    def adopted(self, point: Point) -> Point:
        """A point from a view that differs in its gradients, as this one would have made it."""
        if not self.gradients:
            return Point(point.x, point.log_density, None, point.reference, point.energy)
        return self.at(point.x) if point.gradient is None else point

    def at(self, x: np.ndarray) -> Point:
        """The Point at x. This is how a kernel evaluates the target."""
        whole = self.whole(x)
        gradient: Any = None
        if not self.gradients:
            log_density, (reference, energy) = self._values(whole)
        else:
            (log_density, (reference, energy)), gradient = self.values_and_gradient(whole)
            if not math.isfinite(log_density):
                gradient[:] = 0.0
            elif np.any(np.isnan(gradient)):
                log_density = math.nan
        is_lost = self.beta is not None and self.has_parts and math.isnan(energy)
        if is_lost or not log_density < math.inf:
            self.report(whole, log_density)
            log_density = log_density if log_density < math.inf else -math.inf
            energy = -math.inf if is_lost else energy
        if self.gradients and self.block is not None:
            gradient = gradient[self.block.indices]
        return Point(x, log_density, gradient, reference, energy)

    def _values(self, x: np.ndarray) -> Values:
        target: Any = self.target
        interpret = self.interpret
        if self.beta is not None and self.has_parts:
            log_parts = NanIfSingular(target.log_parts, True)
            reference, energy = call_user(log_parts, x, like=(0.0, 0.0), interpret=interpret)
            return tempered_sum(reference, energy, self.beta), (reference, energy)
        if self.noisy:
            value = self._log_estimate(x)
        else:
            value = call_user(NanIfSingular(target.log_density), x, like=0.0, interpret=interpret)
        if self.beta is None:
            return value, (math.nan, math.nan)
        return self.beta * value, (0.0, value)

    def _log_estimate(self, x: np.ndarray) -> float:
        target: Any = self.target
        total, count = -math.inf, SCOUTING_ESTIMATES if self.scouting else 1
        for _ in range(count):
            one = call_user(target.log_estimate, x, self.rng, like=0.0, interpret=self.interpret)
            total = one if total == -math.inf else np.logaddexp(total, one)
        return total - math.log(count)

    def values_and_gradient(self, x: np.ndarray) -> tuple[Values, np.ndarray]:
        if isinstance(self.target, Hosted):
            value, gradient = self.target.value_and_gradient(x)
            return (value, (math.nan, math.nan)), gradient
        if not self.target.has_own_gradient or (self.beta is not None and self.has_parts):
            return value_and_gradient(self._values, x, has_extra=True)
        values, gradient = self._values(x), np.zeros(len(x))
        if math.isfinite(values[0]):
            gradient = call_user(self.target.gradient, x, like=gradient, interpret=self.interpret)
        return values, gradient if self.beta is None else self.beta * gradient

    def report(self, x: np.ndarray, log_density: float) -> None:
        """Record a NaN, or refuse +inf. `at` does this itself."""
        if log_density == math.inf:
            in_interpreter(_refuse_infinity, self.target, x)
        if self.progress > 0:  # wild steps overflow, and that says nothing about the draws
            return
        if self.log.count == 0:
            self.log.first = x
        self.log.count += 1


def with_entry(x: np.ndarray, i: int, value: Any) -> np.ndarray:
    """A changed copy. A store into a fresh copy would stall the vector loads that follow it."""
    return np.where(np.arange(len(x)) == i, value, x)


def tempered_sum(reference: float, energy: float, beta: float) -> float:
    """reference + β energy. At β = 0 or outside the prior, the energy may be -inf or NaN."""
    ignored = reference == -math.inf or (beta == 0 and not energy > -math.inf)
    return reference if ignored else reference + beta * energy


def _refuse_infinity(target: Target, x: np.ndarray) -> None:
    raise ValueError(
        f"log_density is +inf at {described(target, x)}, where a chain would stay for ever. "
        "Return -inf outside the support; if the density has a pole there, change variables."
    )
