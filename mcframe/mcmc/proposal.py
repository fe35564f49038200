"""Where a Metropolis-Hastings step tries to go."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from mcframe.core.compiler import call_user
from mcframe.core.components import Component, defined_later
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point


class Proposal(Component):
    """A law q(x, y) for the next point to try.

    Write `propose`. A proposal that needs the density, its gradient or tuning writes `move`
    instead, and may use the other methods as a Kernel does. Set `discrete` to True if it is for
    integers only, or to False if for real numbers only, and the other kind of target is refused.
    """

    __slots__ = ()
    uses_gradient: Any = False
    discrete: Any = None

    def __new__(cls, *_: Any, **__: Any) -> Self:
        if cls.propose is Proposal.propose and cls.move is Proposal.move:
            raise TypeError(
                f"{cls.__name__} must define propose(self, x, rng), which returns a point and its "
                "log Hastings factor, or else move(self, target, point, state, rng)."
            )
        return super().__new__(cls)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.move is not Proposal.move and defined_later(cls, "propose", "move"):
            cls.move = Proposal.move  # type: ignore[method-assign]  # the inherited one ignores it

    def propose(self, x: np.ndarray, rng: Any) -> tuple[np.ndarray, float]:
        """A point y, and the log Hastings factor log q(y, x) - log q(x, y): 0.0 if symmetric."""
        raise NotImplementedError(f"{type(self).__name__} needs a target: call its move.")

    def move(self, target: Density, point: Point, state: State, rng: Any) -> tuple[Point, float]:
        """As `propose`, but from a Point to a Point."""
        y, log_hastings = call_user(self.propose, point.x, rng, like=(point.x, 0.0))
        return target.at(y), log_hastings

    def start(self, target: Density, x: np.ndarray) -> State:
        """A chain's first state. An override calls this one too, which refuses an unfit target."""
        if self.discrete is None or self.discrete == bool(target.discrete):
            return State()
        name = type(self).__name__
        if self.discrete:
            raise TypeError(
                f"{name} proposes integers, but the target is continuous. If its x is integers, "
                "set `discrete = True` in its class; if not, use a proposal such as RandomWalk()."
            )
        raise TypeError(
            f"{name} proposes real numbers, but the target is discrete. Use a proposal on the "
            "integers, such as IntegerWalk(1)."
        )

    def adapt(self, point: Point, acceptance: float, state: State, progress: float) -> None:
        """`acceptance` is min(1, r) for the ratio r of the last move."""

    def default_warmup(self, dim: int) -> int:
        return 1000
