"""The distribution to sample."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from mcframe.autodiff import value_and_gradient
from mcframe.core.components import Component, defined_later
from mcframe.core.staging import interpreted_property


class Target(Component):
    """A distribution, known through the log of its density up to a constant.

    Set `dim`, as a class attribute, a field or a property, and write `log_density`. The point
    `x` is a vector of `dim` floats, or of integers if the class sets `discrete = True`.

    A posterior may also write `log_parts(self, x)`, which returns its log prior and its log
    likelihood. Tempering then heats the likelihood alone, all the way to the prior, and gives the
    evidence. If the prior is improper, set `proper_prior = False`.
    """

    __slots__ = ()
    discrete = False
    log_parts: Any = None
    proper_prior: Any = True

    if TYPE_CHECKING:

        @property
        def dim(self) -> int: ...

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # An inherited gradient belongs to the density that has just been replaced.
        if cls.gradient is not Target.gradient and defined_later(cls, "log_density", "gradient"):
            cls.gradient = Target.gradient  # type: ignore[method-assign]
        if cls.log_parts is not None and defined_later(cls, "log_density", "log_parts"):
            cls.log_parts = None

    @abstractmethod
    def log_density(self, x: np.ndarray) -> float:
        """log π(x) plus any constant; -inf outside the support."""

    def gradient(self, x: np.ndarray) -> np.ndarray:
        """∇ log π(x). Unless you write it, it comes from automatic differentiation."""
        return value_and_gradient(self.log_density, x)[1]

    @interpreted_property
    def has_own_gradient(self) -> bool:
        return getattr(self.gradient, "__func__", None) is not Target.gradient
