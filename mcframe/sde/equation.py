"""The equation to simulate."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

from mcframe.core.components import Component


class SDE(Component):
    """dX = drift(t, X) dt + diffusion(t, X) dW, in Itô's sense unless `stratonovich = True`.

    `x` is a float where the start is one, and else a vector. Either method may return a number,
    a tuple or an array.
    """

    __slots__ = ()
    stratonovich = False

    @abstractmethod
    def drift(self, t: float, x: Any) -> Any:
        """One entry for each component, or a number for them all."""

    @abstractmethod
    def diffusion(self, t: float, x: Any) -> Any:
        """A number or a vector gives each component a Brownian motion of its own.

        A d × m matrix, or a tuple of d rows, mixes m of them.
        """
