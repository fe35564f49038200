"""The independence sampler."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import in_interpreter
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.proposal import Proposal
from mcframe.mcmc.proposals.distributions import Distribution, as_distribution
from mcframe.mcmc.proposals.pairing import missed_point, require_same_space


@attrs.frozen
class Independence(Proposal):
    """y is drawn from a fixed law g, whatever x is. The Hastings factor is g(x) / g(y).

    If π ≤ M g, both normalised, every state accepts with probability 1/M at least (Mengersen and
    Tweedie 1996, "Rates of convergence of the Hastings and Metropolis algorithms").

    Args:
        distribution: A frozen `scipy.stats` distribution, or an object with the methods
            `sample(self, rng)` and `log_density(self, x)`.
        partial: Allow a law that misses part of the target, which other kernels will reach.
    """

    distribution: Distribution = attrs.field(converter=as_distribution)
    partial: bool = attrs.field(default=False, converter=bool, kw_only=True)

    def start(self, target: Density, x: np.ndarray) -> State:
        require_same_space(self.distribution, x)
        if not self.partial and (missed := missed_point(self.distribution, target, x)) is not None:
            _refuse_gap(missed)
        return State()

    def move(self, target: Density, point: Point, state: State, rng: Any) -> tuple[Point, float]:
        y = self.distribution.draw(rng, point.x)
        here, there = self.distribution.log_density(point.x), self.distribution.log_density(y)
        if not self.partial and not here > -math.inf:
            in_interpreter(_refuse_gap, point.x)
        # Rounding can put a draw on a pole of g, or just outside its support.
        return target.at(y), here - there if math.isfinite(there) else -math.inf


def _refuse_gap(x: np.ndarray) -> None:
    raise ValueError(
        f"The independence proposal has no mass at x = {x}, where the target has some, so a chain "
        "could neither get there nor leave. Use a wider distribution. If the mass there is "
        "negligible, give an init elsewhere; if other kernels cover it, pass partial=True."
    )
