"""Marinari and Parisi (1992), "Simulated tempering": one point, whose temperature wanders."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.arguments import finite_array
from mcframe.core.compiler import in_interpreter
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.kernels.tempering import trips
from mcframe.mcmc.kernels.tempering.base import Tempering, add_stepping_stones

FEWEST_SWEEPS = 30  # weights from fewer could hold a chain at a hot level for ever
LONGEST_EXCURSION = 10**7


def _optional_array(name: str) -> Any:
    def converted(values: Any) -> np.ndarray | None:
        return None if values is None else finite_array(name, values)

    return attrs.field(default=None, converter=converted, kw_only=True)


@attrs.frozen
class SimulatedTempering(Tempering):
    """A chain on (x, level) with the law cᵢ πᵢ(x), of which the visits to the cold level are kept.

    A step runs from one visit to the next. A chain that is watched only on a subset of its states
    keeps its law there, so the draws are exactly the target's, whatever the weights cᵢ. The level
    keeps its direction until a change is rejected, as in Sakai and Hukushima (2016),
    "Irreversible simulated tempering". The warm-up runs all levels in parallel, to tune them.

    Args:
        kernel: Each level runs and tunes its own copy.
        temperatures: Rising from 1. Left out, each chain chooses them, and their number.
        hottest: The top of a ladder that is chosen, as for `ParallelTempering`.
        move_probability: The α₀ of the reversible, textbook form: with this chance x moves, and
            otherwise another level is proposed.
        weights: The cᵢ. Left out, they are learned so that all levels get equal time.
        level_proposal: The matrix a(i, j) of the chance to propose level j from level i. The
            textbook form's default is ½ for each neighbour.
        keep_levels: Keep a point from each level that a step visits, for `Trace.level_draws`.
    """

    weights: Any = _optional_array("weights")
    level_proposal: Any = _optional_array("level_proposal")

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        weights, a = self.weights, self.level_proposal
        if weights is None and a is None:
            return
        if self.temperatures is None:
            raise ValueError("weights and level_proposal need the temperatures to be given too.")
        count = len(self.temperatures)
        if weights is not None and (weights.shape != (count,) or (weights <= 0).any()):
            raise ValueError(f"weights must be {count} positive numbers, not {weights}.")
        if a is not None and (
            a.shape != (count, count) or (a < 0).any() or not np.allclose(a.sum(axis=1), 1)
        ):
            raise ValueError(
                f"level_proposal must be a {count} by {count} matrix whose rows are "
                f"probabilities that sum to 1, not {a}."
            )

    def own_state(self, target: Density, x: np.ndarray, room: int) -> dict[str, Any]:
        unlearned = np.where(np.arange(room) == 0, 0.0, -math.inf)  # it stays cold
        fields = {
            "log_weights": unlearned if self.weights is None else np.log(self.weights),
            "visits": np.zeros(room, int),
        }
        if self.keep_levels:
            fields["kept"] = State(x=x * math.nan, visits=0).repeat(room)
        return fields

    def transition(self, target: Density, point: Point, state: State, rng: Any) -> Point:
        self.enter(target, point, state)
        view, chance = self.in_round(target, state), self.move_probability
        parallel, level, direction, steps = target.progress > 0, 0, 1, 0
        visits_before = state.visits[state.count - 1]
        if self.keep_levels:
            state.kept.x, state.kept.visits = math.nan, 0
        while level > 0 or steps == 0:  # the warm-up shares this loop, so the kernel compiles once
            moves = parallel or chance is None or rng.random() < chance
            if moves:
                self.move(view, level, level if parallel else 0, state, rng)
            if parallel:
                level = (level + 1) % state.count
            else:
                self._visit(level, state, rng)
                if chance is None or not moves:
                    after = self._next_level(level, direction, state, rng)
                    level, direction = after, -direction if after == level else direction
            steps += 1
            if steps == LONGEST_EXCURSION:
                in_interpreter(_refuse_excursion, 1 / state.betas[level])
        if parallel:
            self.swap(view, state.parity, state.count - 1, state, rng)
            add_stepping_stones(state)
        at_top = state.visits[state.count - 1] - visits_before
        trips.count_draw(state.trips, state.replicas[state.holders[0]], returned=at_top > 0)
        if target.has_parts:
            state.evidence_term = at_top / self._visits_per_cold_draw
        return self.leave(target, state)

    def adapt(self, point: Point, state: State, progress: float) -> None:
        if progress == 1 and self.weights is None and state.sweeps >= FEWEST_SWEEPS:
            for i in range(state.count - 1):
                log_ratio = state.gaps.log_sum[i] - math.log(state.sweeps)
                state.log_weights[i + 1] = state.log_weights[i] + log_ratio
        super().adapt(point, state, progress)

    @property
    def _is_lifted(self) -> bool:
        return self.move_probability is None and self.level_proposal is None

    @property
    def _visits_per_cold_draw(self) -> int:
        """Heading down, the cold level can only turn round: that visit is counted but not run."""
        return 2 if self._is_lifted else 1

    def _next_level(self, i: int, direction: int, state: State, rng: Any) -> int:
        energy = state.replicas[state.holders[0]].energy
        a, log_hastings = self.level_proposal, 0.0
        if a is None:
            j = i + (direction if self._is_lifted else 2 * rng.integers(2) - 1)
        else:
            j = rng.choice(len(a), p=a[i])
            log_hastings = math.log(a[j, i] / a[i, j])
        if j == i or not 0 <= j < state.count:
            return i
        log_ratio = state.log_weights[j] - state.log_weights[i] + log_hastings
        accepted = math.log(rng.random()) < log_ratio + (state.betas[j] - state.betas[i]) * energy
        if abs(j - i) == 1:
            state.gaps.tried[min(i, j)] += 1
            state.gaps.accepted[min(i, j)] += accepted
        return j if accepted else i

    def _visit(self, level: int, state: State, rng: Any) -> None:
        state.visits[level] += self._visits_per_cold_draw if level == 0 else 1
        if self.keep_levels:
            kept = state.kept[level]
            kept.visits += 1
            if rng.random() * kept.visits < 1:  # each visit is as likely to be the one kept
                kept.x = state.replicas.x[state.holders[0]]

    def statistics(self, state: State) -> dict[str, Any]:
        found = super().statistics(state)
        if self.keep_levels:
            found["level_draws"], found["level_visits"] = state.kept.x, state.kept.visits
        return found


def _refuse_excursion(temperature: float) -> None:
    raise ValueError(
        f"SimulatedTempering took {LONGEST_EXCURSION:,} steps without coming back to the target; "
        f"it is at the temperature {temperature:.4g}. The weights favour the hot levels too much, "
        "or the target is improper there. Use a longer warm-up, other weights, or less heat."
    )
