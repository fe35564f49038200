"""Propose, then accept or reject."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import Any

import attrs
import numpy as np

from mcframe.core.arguments import instance_of
from mcframe.core.components import Component
from mcframe.core.hints import guessed, rarely
from mcframe.core.staging import is_short
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.kernel import Kernel
from mcframe.mcmc.proposal import Proposal

MOST_ESTIMATES = 10


class AcceptanceRule(Component):
    """A probability a(r) of accepting, where a(r) = r a(1/r) gives detailed balance."""

    __slots__ = ()

    @abstractmethod
    def log_probability(self, log_ratio: float) -> float:
        """log a(r), from log r."""

    def _accepts(self, log_ratio: float, rng: Any) -> bool:
        return -rng.standard_exponential() < self.log_probability(log_ratio)


@attrs.frozen
class Metropolis(AcceptanceRule):
    """min(1, r): the best rule for any proposal (Peskun 1973)."""

    def log_probability(self, log_ratio: float) -> float:
        return min(log_ratio, 0.0)


@attrs.frozen
class MetropolisHastings(Kernel):
    """Hastings (1970), "Monte Carlo sampling methods using Markov chains and their applications".

    Its "acceptance_rate" says whether a step was accepted, which takes one byte a draw.
    `keep_proposals` adds the statistics "proposal", "proposal_origin" and "proposal_probability":
    where the last step tried to go, from where, and its chance. `Trace.estimate` can recycle them.
    """

    proposal: Proposal
    rule: AcceptanceRule = Metropolis()
    keep_proposals: bool = attrs.field(default=False, converter=bool, kw_only=True)

    def __attrs_post_init__(self) -> None:
        instance_of("proposal", self.proposal, Proposal)
        instance_of("rule", self.rule, AcceptanceRule)

    @property
    def uses_gradient(self) -> bool:
        return self.proposal.uses_gradient

    def start(self, target: Density, x: np.ndarray) -> State:
        kept = {"origin": target.whole(x), "tried": target.whole(x)} if self.keep_proposals else {}
        noisy = {"fresh_log_ratio": 0.0} if target.noisy else {}
        return State(
            proposal=self.proposal.start(target, x), log_ratio=0.0, accepted=False, **kept, **noisy
        )

    def transition(self, target: Density, point: Point, state: State, rng: Any) -> Point:
        if target.scouting:  # early in the warm-up, where nothing need be exact
            point = _fresh_estimate(target, point)
        proposed, log_hastings = self.proposal.move(target, point, state.proposal, rng)
        log_ratio = proposed.log_density - point.log_density + log_hastings
        state.log_ratio = log_ratio = rarely(math.isnan(log_ratio), -math.inf, log_ratio)
        if self.keep_proposals:
            state.origin, state.tried = target.whole(point.x), target.whole(proposed.x)
        if target.noisy and target.progress > 0:
            # A lucky estimate blocks every move, however short. So the tuning, and only the
            # tuning, compares fresh ones that aren't zero.
            there = proposed if log_ratio > -math.inf else _fresh_estimate(target, proposed)
            here = _fresh_estimate(target, point)
            state.fresh_log_ratio = there.log_density - here.log_density + log_hastings
        state.accepted = accepted = self.rule._accepts(log_ratio, rng)
        if target.beta is not None and is_short(len(point.x)):
            # Another level's step comes next, and it needn't wait for this one or guess at it.
            pairs: Any = zip(proposed, point, strict=True)
            fields: Any = [a if a is None else np.where(accepted, a, b) for a, b in pairs]
            return Point(*fields)
        return proposed if guessed(accepted) else point

    def adapt(self, point: Point, state: State, progress: float) -> None:
        log_ratio = getattr(state, "fresh_log_ratio", state.log_ratio)
        acceptance = 0.0 if math.isnan(log_ratio) else math.exp(min(log_ratio, 0.0))
        self.proposal.adapt(point, acceptance, state.proposal, progress)

    def statistics(self, state: State) -> dict[str, Any]:
        if not self.keep_proposals:
            return {"acceptance_rate": state.accepted}
        return {
            "acceptance_rate": state.accepted,
            "proposal": state.tried,
            "proposal_origin": state.origin,
            "proposal_probability": math.exp(self.rule.log_probability(state.log_ratio)),
        }

    def default_warmup(self, dim: int) -> int:
        return self.proposal.default_warmup(dim)


def _fresh_estimate(target: Density, point: Point) -> Point:
    """The point with a new estimate, unless several in a row are zero."""
    for _ in range(MOST_ESTIMATES):
        fresh = target.at(point.x)
        if fresh.log_density > -math.inf:
            return fresh
    return point
