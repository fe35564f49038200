"""One step of a Markov chain."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np

from mcframe.core.components import Component
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point


class Kernel(Component):
    """A random map from one point to the next that leaves the target invariant.

    Only `transition` is required. Whatever changes during a run lives in the State that `start`
    returns, of which each chain has a copy. Set `uses_gradient = True` to get points that have a
    gradient. `start` and `default_warmup` run in the interpreter; the rest is compiled.
    """

    __slots__ = ()
    uses_gradient: Any = False

    @abstractmethod
    def transition(self, target: Density, point: Point, state: State, rng: Any) -> Point:
        """The next point: `point` itself, or one made by `target.at(x)`."""

    def start(self, target: Density, x: np.ndarray) -> State:
        """A chain's first state, for points shaped like `x`. Refuse an unfit target here."""
        return State()

    def adapt(self, point: Point, state: State, progress: float) -> None:
        """Tune the state after a step of warm-up. `progress` rises to 1 at its last step."""

    def statistics(self, state: State) -> dict[str, Any]:
        """Numbers to keep with each draw, in `trace.stats`."""
        return {}

    def default_warmup(self, dim: int) -> int:
        return 1000
