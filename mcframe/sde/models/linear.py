"""Linear equations, whose transitions are known exactly."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mcframe.sde.equation import SDE
from mcframe.sde.models.fields import check_fields
from mcframe.targets import logpdf


@attrs.frozen
class BrownianMotion(SDE):
    """dX = mu dt + sigma dW."""

    mu: Any = 0.0
    sigma: Any = 1.0

    noise_structure = "additive"

    def drift(self, t: float, x: Any) -> Any:
        return self.mu

    def diffusion(self, t: float, x: Any) -> Any:
        return self.sigma

    def exact_step(self, t: float, x: Any, dt: float, dw: Any) -> Any:
        return x + self.mu * dt + self.sigma * dw

    def log_transition(self, t: float, x: Any, dt: float, y: Any) -> Any:
        return np.sum(logpdf.normal(y, x + self.mu * dt, np.abs(self.sigma) * np.sqrt(dt)))

    def check(self, x: Any) -> None:
        check_fields(self, np.shape(x), "mu", "sigma")


@attrs.frozen
class GeometricBrownianMotion(SDE):
    """dX = mu X dt + sigma X dW."""

    mu: Any = 0.0
    sigma: Any = 1.0

    noise_structure = "commutative"

    def drift(self, t: float, x: Any) -> Any:
        return self.mu * x

    def diffusion(self, t: float, x: Any) -> Any:
        return self.sigma * x

    def exact_step(self, t: float, x: Any, dt: float, dw: Any) -> Any:
        return x * np.exp((self.mu - 0.5 * self.sigma**2) * dt + self.sigma * dw)

    def log_transition(self, t: float, x: Any, dt: float, y: Any) -> Any:
        mean, sd = (self.mu - 0.5 * self.sigma**2) * dt, np.abs(self.sigma) * np.sqrt(dt)
        return np.sum(logpdf.lognormal(y / x, mean, sd) - np.log(np.abs(x)))

    def check(self, x: Any) -> None:
        check_fields(self, np.shape(x), "mu", "sigma")


@attrs.frozen
class OrnsteinUhlenbeck(SDE):
    """dX = rate (mean - X) dt + sigma dW."""

    rate: Any = 1.0
    mean: Any = 0.0
    sigma: Any = 1.0

    noise_structure = "additive"

    def drift(self, t: float, x: Any) -> Any:
        return self.rate * (self.mean - x)

    def diffusion(self, t: float, x: Any) -> Any:
        return self.sigma

    def exact_step(self, t: float, x: Any, dt: float, dw: Any) -> Any:
        centre, damping = self._transition(x, dt)
        return centre + self.sigma * damping * dw

    def log_transition(self, t: float, x: Any, dt: float, y: Any) -> Any:
        centre, damping = self._transition(x, dt)
        return np.sum(logpdf.normal(y, centre, np.abs(self.sigma) * damping * np.sqrt(dt)))

    def check(self, x: Any) -> None:
        check_fields(self, np.shape(x), "rate", "mean", "sigma")

    def _transition(self, x: Any, dt: float) -> tuple[Any, Any]:
        """The next state's mean, and its standard deviation over that of sigma dW."""
        centre = x * np.exp(-self.rate * dt) - self.mean * np.expm1(-self.rate * dt)
        return centre, np.sqrt(average_decay(2 * self.rate * dt))


def average_decay(z: Any) -> Any:
    """(1 - exp(-z)) / z, with the right value and slope at 0."""
    small = np.abs(z) < 1e-5
    safe = z + small
    return np.where(small, 1 - z * (0.5 - z / 6), -np.expm1(-safe) / safe)
