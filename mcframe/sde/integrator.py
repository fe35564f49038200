"""One step of a path."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

from mcframe.core.components import Component, defined_later
from mcframe.sde.coefficients import Coefficients


class Integrator(Component):
    """A scheme that takes a path from t to t + dt.

    Class attributes say what it is:

    - `stratonovich`: whether it converges to Stratonovich's solution, and not Itô's.
    - `strong_order` and `weak_order`, where they are known.
    - `follows_brownian_path`: False if `step` turns `dw` into another random number, so that
      its path is not the one that `dw` drives.
    - `uses_area`: whether `step` takes a sixth argument `dh`, shaped like `dw`. It is the
      space-time Lévy area: normal with variance dt / 12, independent of `dw`, and such that the
      integral of W - W(t) over the step is dt (dw / 2 + dh).

    Paths in vector lanes wait for each other's loops. A scheme that iterates may add `quick_step`,
    for a state that is one number: it returns what `step` would, or NaN to leave the path to it.
    """

    __slots__ = ()
    stratonovich = False
    strong_order: Any = None
    weak_order: Any = None
    follows_brownian_path = True
    uses_area = False
    quick_step: Any = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if defined_later(cls, "step", "quick_step"):
            cls.quick_step = None

    @abstractmethod
    def step(self, sde: Coefficients, t: float, x: Any, dt: float, dw: Any) -> Any:
        """The next state. `dw` holds the Brownian increments. NaN marks the path as failed."""

    def check(self, sde: Coefficients) -> None:
        """Refuse, before a run, an equation that the scheme would get wrong."""
