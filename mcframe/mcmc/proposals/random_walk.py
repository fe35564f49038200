"""The random walk of Metropolis, Rosenbluth, Rosenbluth, Teller and Teller (1953)."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.arguments import finite_array
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.proposals.gaussian import GaussianProposal, as_covariance, times


def _as_scale(values: Any) -> Any:
    if values is None:
        return None
    scale = finite_array("scale", values)
    if scale.ndim > 1:
        raise ValueError("scale must be a number or a vector. Pass a matrix as covariance=.")
    if not (scale > 0).all():
        raise ValueError(f"scale must be positive, not {values!r}.")
    return scale if scale.ndim else float(scale)


@attrs.frozen
class RandomWalk(GaussianProposal):
    """y = x + scale ξ, where ξ is normal with the given covariance.

    `scale` is a number, or one for each coordinate. With neither argument, both are learned in
    warm-up; with a covariance alone, the scale is. The goals are those of Roberts and Rosenthal
    (2001), "Optimal scaling for various Metropolis-Hastings algorithms".
    """

    scale: Any = attrs.field(default=None, converter=_as_scale)
    covariance: Any = attrs.field(default=None, converter=as_covariance)

    def move(self, target: Density, point: Point, state: State, rng: Any) -> tuple[Point, float]:
        x: np.ndarray = self.departure(target, point, state).x
        return target.at(x + state.step * times(state.factor, rng.standard_normal(len(x)))), 0.0

    @property
    def given_step(self) -> Any:
        return self.scale

    def best_step(self, dim: int) -> float:
        return 2.38 / math.sqrt(dim)

    def best_acceptance(self, dim: int) -> float:
        return 0.234 + 0.206 / dim

    def autocorrelation_time(self, dim: int) -> float:
        return 1 + 3.3 * dim
