"""What a tempered run reports about its levels."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mcframe.core.state import State


class LadderState(State):
    """The State of a tempering kernel, which a Trace can find however deep it is nested."""


@attrs.frozen(eq=False)
class Ladder:
    """One chain's levels, from the coldest, and what they did after the warm-up.

    Attributes:
        temperatures: 1 is the target, and inf is the prior.
        swap_rates: For each pair of neighbours, the share of attempts that were accepted.
        round_trips: How often a point went from the coldest level to the hottest and back.
        shares: Of the steps, at each level.
        log_weights: The log cᵢ of simulated tempering; None under parallel tempering.
    """

    temperatures: np.ndarray
    swap_rates: np.ndarray
    round_trips: int
    shares: np.ndarray
    log_weights: np.ndarray | None

    @classmethod
    def of(cls, state: State) -> Ladder:
        count, simulated = state.count, hasattr(state, "visits")
        visits = state.visits[:count] if simulated else np.ones(count)
        with np.errstate(divide="ignore", invalid="ignore"):
            return cls(
                1 / state.betas[:count],
                (state.gaps.accepted / state.gaps.tried)[: count - 1],
                int(state.trips.completed),
                visits / visits.sum(),
                state.log_weights[:count].copy() if simulated else None,
            )


def ladder_states(state: Any) -> list[State]:
    """Those within a kernel's State."""
    if isinstance(state, LadderState):
        return [state]
    parts = state.as_dict().values() if isinstance(state, State) else state
    return [s for part in parts if isinstance(part, State | tuple) for s in ladder_states(part)]


def log_evidence_series(state: State, terms: np.ndarray) -> np.ndarray:
    """One chain's log evidence, plus each draw's first-order effect on it: the delta method."""
    top = state.count - 1
    if not hasattr(state, "visits"):
        return np.sum(state.gaps.log_sum[:top] - np.log(state.sweeps)) + terms - terms.mean()
    if not terms.any():
        raise ValueError("A chain never reached the prior, so there is no evidence. Run longer.")
    # Each level is visited in proportion to its weight times its mass.
    return (
        state.log_weights[top]
        - state.log_weights[0]
        - np.log(terms.mean())
        + 1
        - terms / terms.mean()
    )
