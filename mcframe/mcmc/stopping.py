"""When a run has reached a requested standard error.

Stopping at the first small error bar favours bars that are too small by chance. So a run is
looked at only a few times, and only a bar that rests on many effective draws is believed; see
Glynn and Whitt (1992), "The asymptotic validity of sequential stopping rules".
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mcframe.analysis import Estimate
from mcframe.core.errors import warn
from mcframe.mcmc.trace import Trace

FIRST_DRAWS = 1000
LEAST_ESS = 400
LEAST_HITS = 50  # of an event, or misses, in effective draws
OVERSHOOT, LEAST_GROWTH, MOST_GROWTH = 1.15, 1.25, 8.0


def more_draws(trace: Trace, f: Any, wanted: np.ndarray, max_draws: int) -> int:
    """How many to add to each chain: none if the estimate will do, or if no more are allowed."""
    found, draws = trace.estimate(f, quiet=True), trace.draws.shape[1]
    factor = shortfall(found, wanted, trace.kernel.needs_more_draws(trace.stats), trace.walkers)
    if factor <= 1:
        return 0
    if draws == max_draws:
        warn(
            f"max_draws = {max_draws:,} ran out before a standard error of {wanted} could be "
            f"vouched for; the estimate is {found}. Raise max_draws, or use a kernel that mixes "
            "faster. Sampler.extend carries on from this trace."
        )
    return min(next_length(draws, factor), max_draws) - draws


def shortfall(
    estimate: Estimate, stderr: np.ndarray, doubted: bool = False, walkers: int = 1
) -> float:
    """By what factor the run should grow, as far as it can tell. At 1 or less, it may stop."""
    share = np.minimum(estimate.value, 1 - estimate.value)
    with np.errstate(all="ignore"):
        hits = np.where(estimate.event, LEAST_HITS / (share * estimate.ess), 0.0)
        noise = LEAST_ESS * walkers / np.asarray(estimate.ess)  # the bar rests on walkers' means
        factors = (estimate.stderr / stderr) ** 2, noise, hits
    factor = max(float(np.max(np.nan_to_num(f, nan=MOST_GROWTH))) for f in factors)
    return factor if estimate.reliable and not doubted else max(factor, 2.0)


def next_length(draws: int, factor: float) -> int:
    return math.ceil(draws * min(max(OVERSHOOT * factor, LEAST_GROWTH), MOST_GROWTH))
