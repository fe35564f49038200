"""Where a Metropolis-Hastings step tries to go."""

from __future__ import annotations

from typing import Any

import numpy as np

from mcframe.core.compiler import call_user
from mcframe.core.components import Component, defined_later
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point


class Proposal(Component):
    """A law q(x, y) for the next point to try.

    Write `propose`. A proposal that needs the density, its gradient or tuning writes `move`
    instead, and may use the other methods as a Kernel does.
    """

    __slots__ = ()
    uses_gradient: Any = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.move is not Proposal.move and defined_later(cls, "propose", "move"):
            cls.move = Proposal.move  # type: ignore[method-assign]  # the inherited one ignores it

    def propose(self, x: np.ndarray, rng: Any) -> tuple[np.ndarray, float]:
        """A point y, and the log Hastings factor log q(y, x) - log q(x, y): 0.0 if symmetric."""
        raise NotImplementedError(f"{type(self).__name__} must define propose(self, x, rng).")

    def move(self, target: Density, point: Point, state: State, rng: Any) -> tuple[Point, float]:
        """As `propose`, but from a Point to a Point."""
        y, log_hastings = call_user(self.propose, point.x, rng, like=(point.x, 0.0))
        return target.at(y), log_hastings

    def start(self, target: Density, x: np.ndarray) -> State:
        return State()

    def adapt(self, point: Point, acceptance: float, state: State, progress: float) -> None:
        """`acceptance` is min(1, r) for the ratio r of the last move."""

    def default_warmup(self, dim: int) -> int:
        return 1000
