"""In warm-up, brings back walkers that are stranded where the density is negligible.

No valid move does that in good time: from a local mode, every step towards the others is downhill.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

BEGIN, END = 0.2, 0.7  # of the warm-up: walkers first climb their own peaks, and later settle
STEPS_BETWEEN_LOOKS = 20


def lowest_plausible(log_densities: np.ndarray) -> float:
    """Judged by the best walkers alone, since most of the rest may be stranded."""
    ranked = np.sort(log_densities)[::-1]
    high, good = ranked[len(ranked) // 10], ranked[3 * len(ranked) // 10]
    return good - 10 - 6 * (high - good)


def hauled(x: np.ndarray, others: np.ndarray, rng: Any) -> np.ndarray:
    """A point near another walker. A copy of that walker would cost the ensemble a dimension."""
    partner = others[rng.integers(len(others))]
    return partner + math.exp(-3 * rng.standard_exponential()) * (x - partner)
