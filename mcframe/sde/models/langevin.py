"""Diffusions whose stationary law is a target."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mcframe.core.arguments import instance_of
from mcframe.sde.equation import SDE
from mcframe.sde.models.fields import check_fields, check_signs
from mcframe.targets.target import Target


@attrs.frozen
class OverdampedLangevin(SDE):
    """dX = ∇log π(X) dt + √(2 temperature) dW, which leaves π^(1 / temperature) invariant."""

    target: Target
    temperature: float = 1.0

    noise_structure = "additive"

    def drift(self, t: float, x: Any) -> Any:
        return self.target.gradient(np.atleast_1d(x))

    def diffusion(self, t: float, x: Any) -> Any:
        return np.sqrt(2 * self.temperature)

    def check(self, x: Any) -> None:
        _check(self, x, copies=1, layout="a point of the target")


@attrs.frozen
class UnderdampedLangevin(SDE):
    """Positions and then momenta, x = (q, p), with π(q)^(1 / temperature) as the law of q.

    dq = p / mass dt and dp = (∇log π(q) - friction p) dt + √(2 friction mass temperature) dW.
    `friction` and `mass` are numbers, or have an entry for each position.
    """

    target: Target
    friction: Any = 1.0
    temperature: float = 1.0
    mass: Any = 1.0

    noise_structure = "additive"

    def force(self, t: float, q: np.ndarray) -> Any:
        """Override it to add a force that has no potential, or that changes with time."""
        return self.target.gradient(q)

    def noise_strength(self) -> Any:
        return np.sqrt(2 * self.friction * self.mass * self.temperature)

    def drift(self, t: float, x: Any) -> Any:
        q, p = x[: len(x) // 2], x[len(x) // 2 :]
        return np.concatenate((p / self.mass, np.asarray(self.force(t, q)) - self.friction * p))

    def diffusion(self, t: float, x: Any) -> Any:
        still = np.zeros(len(x) // 2)
        return np.concatenate((still, still + self.noise_strength()))

    def check(self, x: Any) -> None:
        _check(self, x, copies=2, layout="the positions and then the momenta")
        check_fields(self, (self.target.dim,), "friction", "mass")
        check_signs(self, "friction")
        check_signs(self, "mass", zero=False)


def _check(model: Any, x: Any, copies: int, layout: str) -> None:
    name = type(model).__name__
    instance_of(f"{name}.target", model.target, Target)
    if model.target.discrete:
        raise ValueError(f"{name} follows a gradient, and a discrete target has none.")
    if np.size(x) != (size := copies * model.target.dim):
        raise ValueError(f"{name}'s state is {layout}: {size} numbers, but x0 has {np.size(x)}.")
    check_fields(model, (), "temperature")
    check_signs(model, "temperature")
