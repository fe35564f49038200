"""What both kinds of tempering share: the levels, their swaps, and the warm-up that tunes them."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core import arguments
from mcframe.core.staging import from_interpreter
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point, tempered_sum
from mcframe.mcmc.kernel import Kernel, family, require_kernel, step
from mcframe.mcmc.kernels.gibbs import ExactConditional
from mcframe.mcmc.kernels.tempering import spacing, trips
from mcframe.mcmc.kernels.tempering.ladder import LadderState
from mcframe.mcmc.kernels.tempering.tails import least_beta

HOTTEST = 1000.0  # it flattens the barrier between normal modes 200 standard deviations apart
# Fractions of the warm-up. Rounds of doubling length place the levels, one more tunes their
# kernels, and the rest measures the finished ladder.
FIRST_ROUND, PLACE_UNTIL, TUNE_UNTIL = 0.4 / 16, 0.4, 0.7
# For most of that round nothing is swapped, so that a kernel learns the shape of a mode and not
# the line between two.
APART_UNTIL = 0.9


def _as_temperatures(values: Any) -> np.ndarray | None:
    if values is None:
        return None
    temperatures = np.array(values, float)
    rising = temperatures.ndim == 1 and len(temperatures) > 1 and (np.diff(temperatures) > 0).all()
    if not rising or temperatures[0] != 1:
        raise ValueError(
            f"temperatures must rise from 1, which is the target itself, such as [1, 3, 10]; got "
            f"{values!r}. From inverse temperatures, pass 1 / betas."
        )
    return temperatures


@attrs.frozen
class Tempering(Kernel):
    """Level i has the log density reference + energy / temperatures[i], and its own tuning."""

    kernel: Kernel
    temperatures: Any = attrs.field(default=None, converter=_as_temperatures)
    hottest: float | None = attrs.field(default=None, kw_only=True)
    move_probability: float | None = attrs.field(default=None, kw_only=True)
    keep_levels: bool = attrs.field(default=False, converter=bool, kw_only=True)

    def __attrs_post_init__(self) -> None:
        require_kernel("kernel", self.kernel)
        for part in family(self.kernel):
            if isinstance(part, ExactConditional):
                part.refuse_tempering()
            if isinstance(part, Tempering):
                raise TypeError("The kernel is tempered already. Give that one more temperatures.")
        if self.hottest is not None:
            if self.temperatures is not None:
                raise ValueError("Give temperatures or hottest, not both.")
            if arguments.finite_number("hottest", self.hottest) <= 1:
                raise ValueError(f"hottest must be above 1, not {self.hottest!r}.")
        chance = self.move_probability
        if chance is not None and not 0 < arguments.finite_number("move_probability", chance) < 1:
            raise ValueError(f"move_probability must lie between 0 and 1, not {chance!r}.")

    @property
    def uses_gradient(self) -> bool:
        return self.kernel.uses_gradient

    def parts(self) -> tuple[Kernel, ...]:
        return (self.kernel,)

    def default_warmup(self, dim: int) -> int:
        return 4 * self.kernel.default_warmup(dim)

    def start(self, target: Density, x: np.ndarray) -> State:
        betas = self._first_betas(target, x)
        count = len(betas)
        room = count if self.temperatures is not None else max(2 * count, 48)
        tuning = self.kernel.start(target.tempered(1.0), x)
        gradient = (
            {"gradient": np.zeros(len(x)), "gradient_beta": 1.0} if self.uses_gradient else {}
        )
        # `heading` is 1 from the coldest level until the hottest, and -1 on the way back.
        replica = State(x=x, reference=0.0, energy=math.nan, heading=0, cold_draws=0, **gradient)
        return LadderState(
            count=count,
            betas=np.append(betas, np.zeros(room - count)),
            kernels=tuning.repeat(room),
            untuned=tuning,
            replicas=replica.repeat(room),
            holders=np.arange(room),  # which replica is at each level
            parity=0,
            round_start=0.0,
            round_end=FIRST_ROUND if self.temperatures is None else TUNE_UNTIL,
            gaps=State(tried=0, accepted=0.0, barred=0, log_sum=-math.inf).repeat(room),
            sweeps=0,
            trips=trips.new_trips(len(x)),
            **({"evidence_term": 0.0} if target.has_parts else {}),
            **self.own_state(target, x, room),
        )

    def own_state(self, target: Density, x: np.ndarray, room: int) -> dict[str, Any]:
        """The fields that one kind of tempering adds."""
        return {}

    def _first_betas(self, target: Density, x: np.ndarray) -> np.ndarray:
        has_prior = target.has_parts and bool(target.target.proper_prior)
        if self.temperatures is not None:
            if self.temperatures[-1] == math.inf and not has_prior:
                raise ValueError(
                    "An infinite temperature needs a target with log_parts and a proper prior."
                )
            return 1 / self.temperatures
        if self.hottest is not None:
            return spacing.first_betas(len(x), 1 / self.hottest, to_prior=False)
        least = 1 / HOTTEST if has_prior else min(max(least_beta(target, x), 1 / HOTTEST), 0.99)
        return spacing.first_betas(len(x), least, has_prior)

    def needs_more_draws(self, stats: dict[str, np.ndarray]) -> bool:
        return bool(trips.warnings(stats))

    def warnings(self, stats: dict[str, np.ndarray]) -> list[str]:
        return super().warnings(stats) + trips.warnings(stats)

    def in_round(self, target: Density, state: State) -> Density:
        """The target for the levels' kernels, to which each round is a whole warm-up."""
        progress = 0.0
        if target.progress > 0 and state.round_end <= TUNE_UNTIL:
            progress = (target.progress - state.round_start) / (state.round_end - state.round_start)
        return target.with_gradients(self.uses_gradient).during(min(progress, 1.0))

    def swap(self, view: Density, first: int, stop: int, state: State, rng: Any) -> None:
        """Try to swap across every other gap, from `first` until `stop`."""
        if state.round_end == TUNE_UNTIL and 0 < view.progress < APART_UNTIL:
            return
        for gap in range(first, stop, 2):
            _try_swap(gap, state, rng)
        state.parity = 1 - state.parity

    def enter(self, target: Density, point: Point, state: State) -> None:
        """Make the chain's point, which another kernel may have moved, the cold replica."""
        replica = state.replicas[state.holders[0]]
        if not target.has_parts:
            _store(replica, Point(point.x, 0.0, point.gradient, 0.0, point.log_density), 1.0)
        elif math.isnan(replica.energy) or target.block is not None or np.any(replica.x != point.x):
            _store(replica, target.with_gradients(False).tempered(1.0).at(point.x), math.nan)

    def leave(self, target: Density, state: State) -> Point:
        view = target.with_gradients(self.uses_gradient).tempered(1.0)
        point = _loaded(view, state.replicas[state.holders[0]])
        return target.adopted(Point(point.x, point.log_density, point.gradient))

    def move(self, view: Density, level: int, held: int, state: State, rng: Any) -> None:
        """Step a level's kernel, on the replica that is held at the level `held`."""
        view, replica = view.tempered(state.betas[level]), state.replicas[state.holders[held]]
        if math.isnan(replica.energy):  # a new level starts from the one before
            state.replicas[state.holders[held]] = state.replicas[state.holders[held - 1]]
        point = step(self.kernel, view, _loaded(view, replica), state.kernels[level], rng)
        _store(replica, point, view.beta)
        if math.isnan(point.energy):  # the kernel made the point by hand
            if view.has_parts:
                _store(replica, view.with_gradients(False).at(point.x), view.beta)
            else:
                replica.reference, replica.energy = 0.0, point.log_density / view.beta

    def adapt(self, point: Point, state: State, progress: float) -> None:
        if progress >= state.round_end:
            if self.temperatures is None and progress < TUNE_UNTIL:
                _rearrange(state)
            state.round_start = progress
            while state.round_end <= progress < PLACE_UNTIL:
                state.round_end *= 2
            if progress >= PLACE_UNTIL:
                state.round_end = TUNE_UNTIL if progress < TUNE_UNTIL else 1.0
            gaps = state.gaps
            gaps.tried, gaps.accepted, gaps.barred, gaps.log_sum = 0, 0.0, 0, -math.inf
            state.sweeps = 0
            trips.restart(state)

    def statistics(self, state: State) -> dict[str, Any]:
        found = {**self.kernel.statistics(state.kernels[0]), **trips.statistics(state.trips)}
        if hasattr(state, "evidence_term"):
            found["evidence_term"] = state.evidence_term
        return found


def add_stepping_stones(state: State) -> float:
    """Add to each gap's mean of exp(Δβ energy) at its hotter level: the ratio of their masses.

    From Xie, Lewis, Fan, Kuo and Chen (2011), "Improving marginal likelihood estimation for
    Bayesian phylogenetic model selection". Returns the sum of the terms, each over its mean so
    far, which varies as the log of the ratios' product does.
    """
    state.sweeps += 1
    relative = 0.0
    for i in range(state.count - 1):
        energy, gap = state.replicas[state.holders[i + 1]].energy, state.gaps[i]
        if energy > -math.inf:
            term = (state.betas[i] - state.betas[i + 1]) * energy
            gap.log_sum = np.logaddexp(gap.log_sum, term)
            relative += state.sweeps * math.exp(term - gap.log_sum)
    return relative


def _store(replica: State, point: Point, beta: float) -> None:
    replica.x, replica.reference, replica.energy = point.x, point.reference, point.energy
    if hasattr(replica, "gradient"):
        replica.gradient_beta = beta
        if point.gradient is not None:
            replica.gradient = point.gradient


def _loaded(view: Density, replica: State) -> Point:
    """A replica's point at a view's temperature, which may not be the one that it came from."""
    gradient, reference, energy = None, replica.reference, replica.energy
    if view.gradients and view.has_parts:
        if replica.gradient_beta != view.beta:
            _store(replica, view.at(replica.x), view.beta)
        gradient = replica.gradient.copy()
    elif view.gradients:
        gradient = replica.gradient * (view.beta / replica.gradient_beta)
    log_density = (
        tempered_sum(reference, energy, view.beta) if view.has_parts else view.beta * energy
    )
    return Point(replica.x.copy(), log_density, gradient, reference, energy)


def _try_swap(i: int, state: State, rng: Any) -> None:
    colder, hotter, gap = state.holders[i], state.holders[i + 1], state.gaps[i]
    rise = state.replicas[hotter].energy - state.replicas[colder].energy
    accepted = -rng.standard_exponential() < (state.betas[i] - state.betas[i + 1]) * rise
    state.holders[i] = hotter if accepted else colder
    state.holders[i + 1] = colder if accepted else hotter
    gap.tried += 1
    gap.accepted += accepted
    gap.barred += rise == -math.inf


def _rearrange(state: State) -> None:
    """Move the levels, whose kernels then tune afresh."""
    gaps, before = state.gaps, state.count
    counts = gaps.tried, gaps.accepted, gaps.barred
    like = state.betas, before
    state.betas, state.count = from_interpreter(spacing.respaced, *like, *counts, like=like)
    for level in range(state.count):
        state.kernels[level] = state.untuned
        replica = state.replicas[state.holders[level]]
        if level >= before or replica.energy == -math.inf:
            replica.energy = math.nan
