"""Error bars for quantiles, from those of the distribution function."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from mcframe.analysis.findings import Finding


def as_levels(levels: ArrayLike) -> np.ndarray:
    array = np.asarray(levels, dtype=float)
    if array.size == 0 or not np.all((array > 0) & (array < 1)):
        raise ValueError(f"A quantile's level must lie strictly between 0 and 1; got {array}.")
    return array


def quantile_finding(
    values: np.ndarray,
    level: float,
    inverse: Callable[[float], float],
    frequency: Callable[[np.ndarray], Finding],
) -> Finding:
    """Map an interval for the level through the `inverse` of the distribution function.

    That needs no estimate of the density (Woodruff 1952, "Confidence intervals for medians and
    other position measures"). `frequency` estimates the probability of an event.
    """
    value = inverse(level)
    below = values <= value
    share = frequency(values < value if below.all() else below)
    reach = 2 * share.stderr
    if np.isnan(reach):
        return share._replace(value=value, event=False)
    low, high = max(level - reach, 0), min(level + reach, 1)
    slope = (inverse(high) - inverse(low)) / (high - low)
    return share._replace(value=value, stderr=slope * share.stderr, event=False)
