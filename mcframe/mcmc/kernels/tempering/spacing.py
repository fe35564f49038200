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
FEWEST_SWAPS = 5  # attempts across a gap, before its rate is believed


def first_betas(dim: int, least: float, to_prior: bool) -> np.ndarray:
    """The ladder that suits a normal target."""
    gaps = math.ceil(math.sqrt(dim / (2 * math.pi)) * -math.log(least) / 0.45)
    betas = np.geomspace(1, least, gaps + 1)
    return np.append(betas, 0.0) if to_prior else betas


def respaced(
    betas: np.ndarray, count: int, tried: np.ndarray, accepted: np.ndarray, barred: np.ndarray
) -> tuple[np.ndarray, int]:
    """A new ladder between the ends of `betas[:count]`, in an array as long, and its levels.

    The other arguments count each gap's swaps. Those that were `barred`, by a likelihood of zero,
    would have failed however close the levels were.
    """
    if tried[: count - 1].min() < FEWEST_SWAPS:
        return betas, count
    rates = ((accepted + 0.5) / (tried - barred + 1))[: count - 1]
    barriers = -np.log(np.maximum(rates, LEAST_RATE))
    heights = np.append(0.0, np.cumsum(barriers))
    gaps = min(math.ceil(heights[-1] / BARRIER_PER_GAP), len(betas) - 1)
    places = np.interp(np.arange(gaps) / gaps * heights[-1], heights, np.arange(count))
    gap, share = places.astype(int), places % 1
    cold, hot = betas[gap], betas[gap + 1]
    # Geometric; and towards 0, the steeper the more orders of magnitude the gap may hide.
    fall = np.where(hot > 0, (hot / cold) ** share, (1 - share) ** (1 + 2 * barriers[gap]))
    return np.append(cold * fall, np.full(len(betas) - gaps, betas[count - 1])), gaps + 1
