"""How well the chains of one quantity mix: its ESS, and the ways in which they fail."""

import math
from typing import NamedTuple

import numpy as np

from mcframe.analysis.variance import Estimator, truncated

# In a shorter chain, standing still or apart from the others can be plain chance.
MIN_DRAWS = 100

MEND_FROZEN = "Check the start and the step size: every proposal may have been rejected."
MEND_DISAGREEMENT = (
    "They may be stuck in different modes, or still on their way from their starts. "
    "Use a longer warm-up and more draws, or a kernel that can cross between modes."
)
MEND_SMALL_ESS = "Take more draws, or use a kernel that mixes faster."


class Mixing(NamedTuple):
    """What chains say about the precision of their mean."""

    mean: float
    stderr: float
    ess: float
    dof: float
    disagree: bool


def standardised(series: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Deviations of order one, whose squares can't overflow or vanish; their mean and unit."""
    mean, unit = float(series.mean()), float(np.ptp(series))
    deviations = series - mean
    deviations /= unit
    return deviations, mean, unit


def mixing(series: np.ndarray, long_run: Estimator = truncated) -> Mixing:
    """Analyse (chain, draw) values that aren't all equal."""
    deviations, mean, unit = standardised(series)
    count = series.size
    variance = float(np.einsum("ct,ct->", deviations, deviations)) / count
    asymptotic, dof = long_run(deviations)
    asymptotic = max(asymptotic, variance / count)  # a periodic series still errs by one draw
    stderr = unit * math.sqrt(asymptotic / count)
    # Chains that disagree look correlated from end to end, so a sum that ends early clears them.
    cleared = long_run is truncated and dof > 4 * len(series)
    disagree = not cleared and _disagree(deviations)
    return Mixing(mean, stderr, count * variance / asymptotic, dof, disagree)


def _disagree(deviations: np.ndarray) -> bool:
    """Whether the chains' means lie much further apart than their own error bars allow."""
    chains, draws = deviations.shape
    if chains == 1 or draws < MIN_DRAWS:
        return False
    means = deviations.mean(axis=1, keepdims=True)
    within = truncated(deviations - means).variance
    # The factor of two allows for the noise and the bias in `within`.
    return draws * float(means.var(ddof=1)) > 2 * chance_ratio(chains - 1, z=4) * within


def chance_ratio(dof: int, z: float) -> float:
    """How large chance makes χ²/dof, as rarely as a normal exceeds z (Wilson and Hilferty 1931)."""
    spread = 2 / (9 * dof)
    return (1 - spread + z * math.sqrt(spread)) ** 3


def still_chains(series: np.ndarray) -> np.ndarray:
    """Whether each chain keeps one value along the last axis."""
    return (series == series[..., :1]).all(axis=-1)


def frozen_chains(series: np.ndarray) -> np.ndarray:
    """The indices of the chains that never move, and can't put it down to chance.

    A discrete quantity, like the indicator of a rare event, may well rest for a whole chain at a
    value that the moving chains often take too.
    """
    still = still_chains(series)
    resting = np.flatnonzero(still)
    if 0 < len(resting) < len(series):
        moving = series[~still]
        values, which = np.unique(series[resting, 0], return_inverse=True)
        unusual = np.array([np.mean(moving == value) < 0.05 for value in values])
        return resting[unusual[which]]
    return resting


def name_chains(indices: np.ndarray) -> str:
    listed = ", ".join(str(index) for index in indices[:5])
    more = f" and {len(indices) - 5:,} more" if len(indices) > 5 else ""
    return f"{'Chain' if len(indices) == 1 else 'Chains'} {listed}{more}"
