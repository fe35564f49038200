"""The acceptance rule of Barker (1965)."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mcframe.mcmc.kernels.metropolis import AcceptanceRule


@attrs.frozen
class Barker(AcceptanceRule):
    """r / (1 + r): at least half of what Metropolis accepts, and smooth in r.

    From Barker (1965), "Monte Carlo calculations of the radial distribution functions for a
    proton-electron plasma".
    """

    def log_probability(self, log_ratio: float) -> float:
        return -np.logaddexp(0.0, -log_ratio)

    def _accepts(self, log_ratio: float, rng: Any) -> bool:
        if type(self) is not Barker:  # it may have another probability
            return AcceptanceRule._accepts(self, log_ratio, rng)
        return rng.logistic() < log_ratio  # the same law, and its log needn't wait for the ratio
