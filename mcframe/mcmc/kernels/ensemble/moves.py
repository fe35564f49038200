"""Proposals for one walker, made from the positions of others."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import Any

import attrs
import numpy as np

from mcframe.core.arguments import finite_number, positive_number
from mcframe.core.components import Component


class Move(Component):
    """A proposal for an `Ensemble`."""

    __slots__ = ()

    @abstractmethod
    def propose(self, x: np.ndarray, others: np.ndarray, rng: Any) -> tuple[np.ndarray, float]:
        """A point y, and the log Hastings factor log q(y, x) - log q(x, y): 0.0 if symmetric.

        `others` has a row for each walker of the half that stands still: two at least.
        """


@attrs.frozen
class Stretch(Move):
    """Stretches the line from another walker by z, whose density is ∝ 1/√z from 1/a to a.

    Goodman and Weare (2010), "Ensemble samplers with affine invariance".
    """

    a: float = 2.0

    def __attrs_post_init__(self) -> None:
        if not finite_number("a", self.a) > 1:
            raise ValueError(f"a is the longest stretch, so it must be above 1, not {self.a!r}.")

    def propose(self, x: np.ndarray, others: np.ndarray, rng: Any) -> tuple[np.ndarray, float]:
        partner = others[rng.integers(len(others))]
        z = (1 + (self.a - 1) * rng.random()) ** 2 / self.a
        return partner + z * (x - partner), (len(x) - 1) * math.log(z)


@attrs.frozen
class DifferentialEvolution(Move):
    """Adds γ times the difference of two other walkers.

    Ter Braak (2006), "A Markov chain Monte Carlo version of the genetic algorithm Differential
    Evolution". The noise is in γ, and not in the point, which keeps the move affine invariant.

    Args:
        factor: γ is about this times 2.38 / √(2 dim), the best value for a normal.
        jump_probability: The chance that γ is 1 instead, which can carry a walker between modes.
    """

    factor: float = 1.0
    jump_probability: float = 0.05

    def __attrs_post_init__(self) -> None:
        positive_number("factor", self.factor)
        if not 0 <= finite_number("jump_probability", chance := self.jump_probability) < 1:
            raise ValueError(f"jump_probability must be at least 0 and below 1, not {chance!r}.")

    def propose(self, x: np.ndarray, others: np.ndarray, rng: Any) -> tuple[np.ndarray, float]:
        first, second = rng.integers(len(others)), rng.integers(len(others) - 1)
        second += second >= first
        gamma = self.factor * 2.38 / math.sqrt(2 * len(x)) * rng.uniform(0.6, 1.2)
        gamma = 1.0 if rng.random() < self.jump_probability else gamma
        return x + gamma * (others[first] - others[second]), 0.0
