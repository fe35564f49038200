"""Geyer (1991), "Markov chain Monte Carlo maximum likelihood": a point at every temperature."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.kernels.tempering import trips
from mcframe.mcmc.kernels.tempering.base import Tempering, add_stepping_stones


@attrs.frozen
class ParallelTempering(Tempering):
    """A step moves every level by `kernel`, then swaps the even or the odd pairs, in turn.

    Args:
        kernel: Each level runs and tunes its own copy.
        temperatures: Rising from 1. Left out, each chain chooses them, and their number.
        hottest: The top of a ladder that is chosen. By default it is the prior, for a target
            with `log_parts`; and else 1000, or less if the tails would become improper.
        move_probability: The α₀ of the reversible, textbook form: with this chance all levels
            move, and otherwise one random pair of neighbours tries to swap.
        keep_levels: Keep each level's point, for `Trace.level_draws`.
    """

    def own_state(self, target: Density, x: np.ndarray, room: int) -> dict[str, Any]:
        if target.block is not None:
            raise TypeError(
                "ParallelTempering can't update a Gibbs block: its hot levels would fall out of "
                "step as the other blocks move. Write ParallelTempering(Gibbs(...)), or give the "
                "block SimulatedTempering."
            )
        return {}

    def transition(self, target: Density, point: Point, state: State, rng: Any) -> Point:
        self.enter(target, point, state)
        view, chance = self.in_round(target, state), self.move_probability
        moves = chance is None or rng.random() < chance
        for level in range(state.count if moves else 0):
            self.move(view, level, level, state, rng)
        if chance is None:
            self.swap(view, state.parity, state.count - 1, state, rng)
        elif not moves:
            gap = rng.integers(state.count - 1)
            self.swap(view, gap, gap + 1, state, rng)
        coldest = state.replicas[state.holders[0]]
        hottest = state.replicas[state.holders[state.count - 1]]
        trips.count_draw(state.trips, coldest, returned=coldest.heading == -1)
        coldest.heading, hottest.heading = 1, -abs(hottest.heading)
        if target.has_parts:
            state.evidence_term = add_stepping_stones(state)
        return self.leave(target, state)

    def statistics(self, state: State) -> dict[str, Any]:
        found = super().statistics(state)
        if self.keep_levels:
            draws = np.full(state.replicas.x.shape, math.nan)
            for level in range(state.count):
                draws[level] = state.replicas.x[state.holders[level]]
            found["level_draws"] = draws
        return found
