"""A target as kernels see it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.core.compiler import call_user, in_interpreter
from mcframe.core.state import State
from mcframe.targets.target import Target


class Point(NamedTuple):
    """A position, with what is known there. `gradient` is None unless the kernel uses it."""

    x: np.ndarray
    log_density: float
    gradient: Any


@attrs.frozen
class Density:
    """Evaluates a target safely: whatever the user's methods do, kernels get a valid Point.

    A NaN counts as a density of zero, and is recorded in `log`. +inf is an error.
    """

    target: Target
    log: State
    gradients: bool = False
    interpret: str = ""  # a reason not to compile the target

    @staticmethod
    def new_log(x: np.ndarray) -> State:
        return State(count=0, first=x)

    @property
    def discrete(self) -> bool:
        return self.target.discrete

    def at(self, x: np.ndarray) -> Point:
        target, interpret = self.target, self.interpret
        log_density = call_user(target.log_density, x, like=0.0, interpret=interpret)
        gradient = np.zeros(len(x)) if self.gradients else None
        if self.gradients and math.isfinite(log_density):
            gradient = call_user(target.gradient, x, like=gradient, interpret=interpret)
            log_density = math.nan if np.any(np.isnan(gradient)) else log_density
        if not log_density < math.inf:
            self._report(x, log_density)
            log_density = -math.inf
        return Point(x, log_density, gradient)

    def _report(self, x: np.ndarray, log_density: float) -> None:
        if log_density == math.inf:
            in_interpreter(_refuse_infinity, x)
        if self.log.count == 0:
            self.log.first = x
        self.log.count += 1


def _refuse_infinity(x: np.ndarray) -> None:
    raise ValueError(
        f"log_density is +inf at x = {x}, where a chain would stay for ever. Return -inf outside "
        "the support; if the density has a pole there, change variables."
    )
