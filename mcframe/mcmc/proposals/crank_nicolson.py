"""The preconditioned Crank-Nicolson proposal, pCN."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.arguments import finite_array
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.proposal import Proposal
from mcframe.mcmc.proposals.gaussian import as_covariance, as_step, factor_of, require_length, times
from mcframe.mcmc.tuning import stepping

GOAL = 0.3  # of acceptance


def _as_mean(value: Any) -> np.ndarray:
    return finite_array("mean", value)


@attrs.frozen
class CrankNicolson(Proposal):
    """y = m + √(1 - step²) (x - m) + step ξ, where ξ is normal with the covariance C.

    The move is reversible for the reference N(m, C). The target is the whole density, prior
    included, and is sampled rightly whatever the reference. Where that is the prior, it cancels
    and only the likelihood decides, so the step needn't shrink as the dimension grows. From
    Cotter, Roberts, Stuart and White (2013), "MCMC methods for functions".

    Args:
        step: In (0, 1], where 1 draws from the reference. By default it is learned in warm-up.
        mean: m, as a number or a vector.
        covariance: C, as a matrix, or as one variance or several.
    """

    step: float | None = attrs.field(default=None, converter=as_step)
    mean: np.ndarray = attrs.field(default=0.0, converter=_as_mean)
    covariance: Any = attrs.field(default=1.0, converter=as_covariance)
    factor: np.ndarray = attrs.field(init=False, repr=False, eq=False)
    inverse: np.ndarray = attrs.field(init=False, repr=False, eq=False)
    discrete = False

    def __attrs_post_init__(self) -> None:
        if self.step is not None and self.step > 1:
            raise ValueError(f"step must be 1 at most, not {self.step}.")
        factor = factor_of(1.0 if self.covariance is None else self.covariance)
        object.__setattr__(self, "factor", factor)
        object.__setattr__(
            self, "inverse", np.linalg.inv(factor) if factor.ndim > 1 else 1 / factor
        )

    def start(self, target: Density, x: np.ndarray) -> State:
        super().start(target, x)
        require_length("mean", self.mean, len(x))
        require_length("covariance", self.factor, len(x))
        return State(step=self.step or 0.5, tuner=stepping.new_tuner(GOAL))

    def move(self, target: Density, point: Point, state: State, rng: Any) -> tuple[Point, float]:
        # In the coordinates where the reference is the standard normal:
        u = times(self.inverse, point.x - self.mean)
        v = math.sqrt(1 - state.step**2) * u + state.step * rng.standard_normal(len(u))
        return target.at(self.mean + times(self.factor, v)), np.sum((v - u) * (v + u)) / 2

    def adapt(self, point: Point, acceptance: float, state: State, progress: float) -> None:
        if self.step is None:
            state.step = min(
                state.step * stepping.correction(state.tuner, acceptance, progress), 1.0
            )
