"""Places the levels so that neighbours swap equally often.

From Syed, Bouchard-Côté, Deligiannidis and Doucet (2022), "Non-reversible parallel tempering: a
scalable highly parallel MCMC scheme". Here the barrier between two levels is -log(swap rate),
which unlike the rejection rate keeps growing as they are drawn apart.
"""

from __future__ import annotations

import math

import numpy as np

BARRIER_PER_GAP = 0.6  # a little over half of the swaps are accepted
LEAST_RATE = 0.02


def first_betas(dim: int, least: float, to_prior: bool) -> np.ndarray:
    """The ladder that suits a normal target."""
    gaps = math.ceil(math.sqrt(dim / (2 * math.pi)) * -math.log(least) / 0.45)
    betas = np.geomspace(1, least, gaps + 1)
    return np.append(betas, 0.0) if to_prior else betas


def respaced(betas: np.ndarray, rates: np.ndarray, most: int) -> np.ndarray:
    """A ladder between the same ends, from the swap rate of each gap of this one."""
    barriers = -np.log(np.minimum(np.maximum(rates, LEAST_RATE), 0.999))
    gaps = min(math.ceil(np.sum(barriers) / BARRIER_PER_GAP), most - 1)
    placed = np.full(gaps + 1, betas[-1])
    gap, passed = 0, 0.0
    for level in range(gaps):
        wanted = np.sum(barriers) * level / gaps
        while passed + barriers[gap] < wanted:
            gap, passed = gap + 1, passed + barriers[gap]
        share, cold, hot = (wanted - passed) / barriers[gap], betas[gap], betas[gap + 1]
        # Geometric; and towards 0, the steeper the more orders of magnitude the gap may hide.
        fall = (hot / cold) ** share if hot > 0 else (1 - share) ** (1 + 2 * barriers[gap])
        placed[level] = cold * fall
    return placed
