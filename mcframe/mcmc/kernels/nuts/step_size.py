"""Finds a step size: first by doubling and halving, then by dual averaging in warm-up."""

from __future__ import annotations

import math

from mcframe.core.state import State

GOOD_ACCURACY = 0.7  # of a trial step
GOOD_TRIALS = 6  # in a row, that end a search
MOST_TRIALS = 200
FEWEST_AVERAGED = 12  # steps; the mean of fewer is so noisy that a search must follow
LARGEST_LOG_STEP = 150.0  # on a flat target the step would grow until positions overflow
DELAY, SHRINKAGE = 10, 0.05  # Hoffman and Gelman's t₀ and γ


def new_search() -> State:
    return State(trials=0, good=0, has_failed=False)


def searched(search: State, step: float, accuracy: float) -> float:
    """The step to try after this one."""
    search.trials += 1
    if accuracy < GOOD_ACCURACY:
        search.good, search.has_failed = 0, True
        return step / 2
    search.good += int(search.has_failed)
    return step if search.has_failed else 2 * step


def search_ends(search: State) -> bool:
    """Whether it does, in which case it is made ready to start again."""
    ends = search.good == GOOD_TRIALS or search.trials == MOST_TRIALS
    if ends:
        search.trials, search.good, search.has_failed = 0, 0, False
    return ends


def new_averaging() -> State:
    return State(centre=0.0, shortfall=0.0, count=0, log_mean=0.0, averaged=0)


def tuned(averaging: State, step: float, shortfall: float) -> float:
    """The next step, after one whose acceptance fell short of its aim by so much."""
    if averaging.count == 0:
        averaging.centre = math.log(step)
    averaging.count += 1
    averaging.averaged += 1
    averaging.shortfall += shortfall
    gain = math.sqrt(averaging.count) / (SHRINKAGE * (averaging.count + DELAY))
    log_step = min(averaging.centre - gain * averaging.shortfall, LARGEST_LOG_STEP)
    root = math.sqrt(averaging.averaged)
    averaging.log_mean += (log_step - averaging.log_mean) / (root * math.sqrt(root))  # κ = 3/4
    return math.exp(log_step)
