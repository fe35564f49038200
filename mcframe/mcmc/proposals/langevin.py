"""The Metropolis-adjusted Langevin algorithm, MALA."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.proposals.gaussian import GaussianProposal, as_covariance, as_step, times


@attrs.frozen
class Langevin(GaussianProposal):
    """y = x + step C ∇log π(x) + √(2 step) ξ, where ξ is normal with the covariance C.

    Given a step alone, C is the identity. With neither argument, both are learned in warm-up;
    with a covariance alone, the step is. From Roberts and Tweedie (1996), "Exponential
    convergence of Langevin distributions and their discrete approximations".
    """

    step: float | None = attrs.field(default=None, converter=as_step)
    covariance: Any = attrs.field(default=None, converter=as_covariance)
    uses_gradient = True

    def move(self, target: Density, point: Point, state: State, rng: Any) -> tuple[Point, float]:
        point = self.departure(target, point, state)
        # In the coordinates where the covariance is the identity:
        is_white = self.step is not None and self.covariance is None
        factor: Any = 1.0 if is_white else state.factor
        step, noise = state.step, rng.standard_normal(len(point.x))
        forth = step * times(factor.T, point.gradient) + math.sqrt(2 * step) * noise
        proposed = target.at(point.x + times(factor, forth))
        back = forth + step * times(factor.T, proposed.gradient)
        return proposed, np.sum(noise**2) / 2 - np.sum(back**2) * (0.25 / step)

    @property
    def given_step(self) -> Any:
        return self.step

    def best_step(self, dim: int) -> float:
        return 1.36 / dim ** (1 / 3)

    def best_acceptance(self, dim: int) -> float:
        return 0.574

    def autocorrelation_time(self, dim: int) -> float:
        return 4 * dim ** (1 / 3)

    def relative_size(self, step_ratio: float) -> float:
        return math.sqrt(step_ratio)
