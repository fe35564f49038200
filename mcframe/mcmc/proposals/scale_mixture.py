"""Moves that multiply or divide, for coordinates that range over orders of magnitude."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.arguments import finite_number
from mcframe.mcmc.proposal import Proposal


def _as_a(value: Any) -> float:
    return finite_number("a", value)


def _as_eps(value: Any) -> float:
    return finite_number("eps", value)


@attrs.frozen
class ScaleMixture(Proposal):
    """Multiplies one coordinate, chosen at random, by about `a` or about 1/`a`.

    With equal chance the factor is uniform between a - eps and a + eps, or between their
    reciprocals. It never changes a sign or leaves zero, and with eps = 0 it keeps to the lattice
    x aᵏ. Where that matters, mix it with a random walk.
    """

    a: float = attrs.field(default=2.0, converter=_as_a)
    eps: float = attrs.field(default=0.5, converter=_as_eps)
    discrete = False

    def __attrs_post_init__(self) -> None:
        if not 0 <= self.eps < self.a - 1:
            raise ValueError(
                f"ScaleMixture needs a > 1 and 0 ≤ eps < a - 1, so that outward and inward moves "
                f"don't overlap; a is {self.a} and eps is {self.eps}."
            )

    def propose(self, x: np.ndarray, rng: Any) -> tuple[np.ndarray, float]:
        low, high = self.a - self.eps, self.a + self.eps
        factor = rng.uniform(low, high)
        # The inward interval is the outward one, divided by a² - eps².
        if rng.random() < 0.5:
            hastings = low * high / factor
        else:
            factor, hastings = factor / (low * high), 1 / factor
        y = x.copy()
        y[rng.integers(len(x))] *= factor
        return y, math.log(hastings)
