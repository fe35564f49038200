"""Foreman-Mackey et al. (2013), "emcee: the MCMC hammer": each half moves by the other."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.analysis.mixing import name_chains
from mcframe.core.arguments import instance_of, positive_number, whole_number
from mcframe.core.compiler import call_user
from mcframe.core.staging import from_interpreter
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.kernel import Kernel
from mcframe.mcmc.kernels.ensemble import stranding
from mcframe.mcmc.kernels.ensemble.moves import DifferentialEvolution, Move, Stretch
from mcframe.targets.naming import shown

DEFAULT_MOVES = (DifferentialEvolution(), 0.8), (Stretch(), 0.2)
MANY_MOVES = 50  # where most walkers have made so many, making a tenth as many is no accident


def _with_chances(given: Any) -> tuple[tuple[Move, float], ...]:
    listed = given if isinstance(given, list | tuple) and given else [given]
    pairs = [one if isinstance(one, list | tuple) and len(one) == 2 else (one, 1) for one in listed]
    for move, _ in pairs:
        instance_of("Each of moves", move, Move)
    total = sum(positive_number("A move's weight", weight) for _, weight in pairs)
    return tuple((move, float(weight) / total) for move, weight in pairs)


def _count(walkers: Any) -> int | None:
    return None if walkers is None else whole_number("walkers", walkers, least=4)


@attrs.frozen
class Ensemble(Kernel):
    """Walkers that take their proposals from each other. It needs no gradient and no scales.

    Each of a run's `chains` is an independent ensemble, and the trace has a row for each walker.
    A step moves every walker once. The evaluations of a half can be spread over an executor.

    Args:
        walkers: In each ensemble: at least twice `dim`, and `dim` + 3. By default, as many as
            `init` has rows; or else four times `dim`, and 16 at least.
        moves: A `Move`, or a list of moves or of pairs (move, weight). Each walker picks one
            afresh at each step.
    """

    walkers: int | None = attrs.field(default=None, converter=_count)
    moves: Any = attrs.field(default=DEFAULT_MOVES, converter=_with_chances)
    # While a run spreads its evaluations, a function from rows to their log densities.
    remote: Any = attrs.field(default=None, init=False, repr=False)
    needs_exact_density = True

    def start(self, target: Density, x: np.ndarray) -> State:
        """`x` has a row for each walker."""
        if x.ndim == 1:
            raise TypeError(
                "An Ensemble can't be a part of another kernel, which would move or temper only "
                "one of its walkers. Give it to the Sampler alone. To mix proposals, write "
                "Ensemble(moves=[...])."
            )
        return State(
            x=x,
            log_density=np.zeros(len(x)),
            shown=np.array([shown(target.target, row) for row in x]),
            accepted=np.zeros(len(x), bool),
            floor=-math.inf,  # a walker below this is stranded
            steps=0,
        )

    def transition(self, target: Density, point: Point, state: State, rng: Any) -> Point:
        """The chain's point is the first walker."""
        state.x[0], state.log_density[0] = point.x, point.log_density
        count = len(state.x)
        first, last = 0, count // 2
        while first < count:  # a loop over the halves, so that the target is compiled once
            others = state.x[last % count : first or count]
            self._move(target, first, last, others, state, rng)
            first, last = last, count
        return Point(state.x[0].copy(), state.log_density[0], None)

    def _move(
        self, target: Density, first: int, last: int, others: np.ndarray, state: State, rng: Any
    ) -> None:
        """No proposal depends on another's outcome, so they can all be evaluated at once."""
        proposed, log_hastings = np.empty((last - first, others.shape[1])), np.zeros(last - first)
        for i, walker in enumerate(range(first, last)):
            if state.log_density[walker] < state.floor:
                proposed[i] = stranding.hauled(state.x[walker], others, rng)
            else:
                proposed[i], log_hastings[i] = self._proposal(state.x[walker], others, rng)
        log_densities = self._log_densities(target, proposed)
        for i, walker in enumerate(range(first, last)):
            log_ratio = log_densities[i] - state.log_density[walker] + log_hastings[i]
            state.accepted[walker] = accepted = -rng.standard_exponential() < log_ratio
            if accepted:
                state.x[walker], state.log_density[walker] = proposed[i], log_densities[i]
                state.shown[walker] = shown(target.target, proposed[i])

    def _proposal(self, x: np.ndarray, others: np.ndarray, rng: Any) -> tuple[np.ndarray, float]:
        proposal, chosen = (x, 0.0), rng.random()
        for move, chance in self.moves:
            if 0 <= chosen < chance:
                proposal = call_user(move.propose, x, others, rng, like=(x, 0.0))
            chosen -= chance
        return proposal

    def _log_densities(self, target: Density, points: np.ndarray) -> np.ndarray:
        values = np.zeros(len(points))
        if self.remote is not None:
            values = from_interpreter(self.remote, points, like=values)
        for i in range(len(points)):
            if self.remote is None:
                values[i] = target.at(points[i]).log_density
            elif math.isnan(values[i]):
                target.report(points[i], values[i])
        return values

    def adapt(self, point: Point, state: State, progress: float) -> None:
        state.steps += 1
        if not stranding.BEGIN < progress < stranding.END:
            state.floor = -math.inf
        elif state.steps % stranding.STEPS_BETWEEN_LOOKS == 0:
            state.floor = from_interpreter(stranding.lowest_plausible, state.log_density, like=0.0)

    def statistics(self, state: State) -> dict[str, Any]:
        """Each has a row for each walker."""
        return {"x": state.shown, "lp": state.log_density, "acceptance_rate": state.accepted}

    def default_warmup(self, dim: int) -> int:
        return max(500, 60 * dim)

    def warnings(self, stats: dict[str, np.ndarray]) -> list[str]:
        moves = stats["acceptance_rate"].sum(axis=1)
        usual = np.median(moves)
        stuck = np.flatnonzero(moves < usual / 10)
        if usual < MANY_MOVES or not len(stuck):
            return []
        return [
            f"{name_chains(stuck)}: a walker that moves less than a tenth as often as most is "
            "stuck, in a narrow part of the target or far from the others, and may bias the "
            "estimates. Use a longer warm-up, start nearer the bulk, or change variables."
        ]
