"""One step of a path."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

from mcframe.core.components import Component
from mcframe.sde.coefficients import Coefficients


class Integrator(Component):
    """A scheme that takes a path from t to t + dt.

    It converges to Itô's solution, unless the class sets `stratonovich = True`.
    """

    __slots__ = ()
    stratonovich = False

    @abstractmethod
    def step(self, sde: Coefficients, t: float, x: Any, dt: float, dw: Any) -> Any:
        """The next state. `dw` holds the Brownian increments. NaN marks the path as failed."""

    def check(self, sde: Coefficients) -> None:
        """Refuse, before a run, an equation that the scheme would get wrong."""
