"""Counts trips between the coldest and the hottest level, and judges whether they suffice.

A point can change mode only while it is hot, so the cold draws that it gives between two visits
to the top say no more about the modes' weights than one draw does. See Biron-Lattes, Campbell and
Bouchard-Côté (2024), "Automatic regenerative simulation via non-reversible simulated tempering".
"""

from __future__ import annotations

import math

import numpy as np

from mcframe.core.state import State

LEAST_EFFECTIVE = 10
# A mode of half the width is 2^dim times rarer when hot: Woodard, Schmidler and Huber (2009),
# "Sufficient conditions for torpid mixing of parallel and simulated tempering".
CHANCES, MOST_DIM = 4, 10


def new_trips(dim: int) -> State:
    """`squares` sums the square of each trip's number of cold draws."""
    return State(completed=0, draws=0, squares=0.0, needed=CHANCES * 2 ** min(dim, MOST_DIM))


def restart(state: State) -> None:
    state.trips.completed, state.trips.draws, state.trips.squares = 0, 0, 0.0
    state.replicas.cold_draws = 0


def count_draw(trips: State, replica: State, returned: bool) -> None:
    """The replica is the cold one, and may have `returned` from the top since it last was."""
    replica.cold_draws = 1 if returned else replica.cold_draws + 1
    trips.completed += returned
    trips.draws += 1
    trips.squares += 2 * replica.cold_draws - 1


def statistics(trips: State) -> dict[str, int]:
    return {
        "round_trips": trips.completed,
        "effective_trips": math.floor(trips.draws * (trips.draws / max(trips.squares, 1.0))),
        "trips_needed": trips.needed,
    }


def warnings(stats: dict[str, np.ndarray]) -> list[str]:
    if stats["round_trips"].shape[1] < 100:
        return []
    made, needed = stats["round_trips"].max(axis=1).sum(), stats["trips_needed"].max()
    # Another part of a Mixture may have made the last draw, and then this is 0.
    effective = stats["effective_trips"][:, -100:].max(axis=1).sum()
    if effective < LEAST_EFFECTIVE:
        return [
            f"In effect, the draws come from only {effective} trips to the hottest temperature "
            "and back, so the weights of distant modes, and their error bars, can't be trusted. "
            "Take more draws and a longer warm-up; if trace.ladders shows a swap rate near 0, add "
            "temperatures there."
        ]
    if made < needed:
        return [
            f"The chains made {made:,} trips to the hottest temperature and back. In this many "
            f"dimensions it takes {needed:,} or more to find a mode half as wide as the others, "
            f"so one may have been missed. Run about {math.ceil(1.2 * needed / max(made, 1)):,} "
            "times as long, with thin= to save memory."
        ]
    return []
