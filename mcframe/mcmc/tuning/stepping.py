"""Tunes a step towards a rate of acceptance, by Robbins and Monro's recursion.

See Andrieu and Thoms (2008), "A tutorial on adaptive MCMC".
"""

from __future__ import annotations

import math

from mcframe.core.state import State

SETTLE_FROM = 0.9  # of the warm-up


def new_tuner(goal: float) -> State:
    """Setting `steps` to 0 restarts it, with a large gain."""
    return State(goal=goal, total=0, steps=0)


def correction(tuner: State, acceptance: float, progress: float) -> float:
    """What to multiply the step by, after a move of the warm-up."""
    tuner.total += 1
    tuner.steps += 1
    gain = 3 / (tuner.steps + 10) if progress > SETTLE_FROM else 1 / math.sqrt(tuner.steps)
    left = tuner.total * (1 / progress - 1)
    gain = min(gain, (left + 10) / 100)  # no leap that there is no time to take back
    return math.exp(gain * (acceptance - tuner.goal))
