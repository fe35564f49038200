"""Square-root diffusions, for interest rates and volatilities."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.special import log_gamma
from mcframe.sde.equation import SDE
from mcframe.sde.models.fields import check_fields, check_signs
from mcframe.sde.models.linear import average_decay


@attrs.frozen
class CIR(SDE):
    """dX = kappa (theta - X) dt + sigma √X dW, of Cox, Ingersoll and Ross (1985).

    A step can land below 0. The coefficients then see 0, and the state is left as it is: the
    full truncation of Lord, Koekkoek and van Dijk (2010), "A comparison of biased simulation
    schemes for stochastic volatility models". Read the process as max(x, 0).
    """

    kappa: Any
    theta: Any
    sigma: Any

    noise_structure = "commutative"

    def drift(self, t: float, x: Any) -> Any:
        return self.kappa * (self.theta - np.maximum(x, 0.0))

    def diffusion(self, t: float, x: Any) -> Any:
        return self.sigma * _root(x)

    def log_transition(self, t: float, x: Any, dt: float, y: Any) -> Any:
        scale = 2 / (self.sigma**2 * dt * average_decay(self.kappa * dt))
        shapes = np.atleast_1d(2 * self.kappa * self.theta / self.sigma**2 + 0 * x)
        means, ends = np.atleast_1d(scale * x * np.exp(-self.kappa * dt)), np.atleast_1d(scale * y)
        total = np.sum(np.log(scale + 0 * x))
        for i in range(len(ends)):
            total += _log_noncentral_gamma(ends[i], shapes[i], means[i])
        return total

    def check(self, x: Any) -> None:
        check_fields(self, np.shape(x), "kappa", "theta", "sigma")
        check_signs(self, "kappa", "theta")


@attrs.frozen
class Heston(SDE):
    """A price and its variance, x = (S, V), of Heston (1993). V is truncated as in `CIR`.

    dS = mu S dt + √V S dW₁ and dV = kappa (theta - V) dt + sigma √V dW₂, where W₁ and W₂ have
    the correlation rho. To price options, mu is the interest rate less the dividend yield.
    """

    mu: float
    kappa: float
    theta: float
    sigma: float
    rho: float

    def drift(self, t: float, x: Any) -> Any:
        return self.mu * x[0], self.kappa * (self.theta - max(x[1], 0.0))

    def diffusion(self, t: float, x: Any) -> Any:
        root, rest = _root(x[1]), math.sqrt(1 - self.rho**2)
        return (root * x[0], 0.0), (self.sigma * self.rho * root, self.sigma * rest * root)

    def check(self, x: Any) -> None:
        if np.shape(x) != (2,):
            raise ValueError(f"Heston's state is (price, variance), but x0 is {x}.")
        check_fields(self, (), "mu", "kappa", "theta", "sigma", "rho")
        check_signs(self, "kappa", "theta")
        if abs(self.rho) > 1:
            raise ValueError(f"Heston.rho must lie between -1 and 1, not {self.rho!r}.")


def _root(x: Any) -> Any:
    return np.sqrt(np.maximum(x, 0.0))


def _log_noncentral_gamma(y: float, shape: float, mean: float) -> Any:
    """The log density of Gamma(shape + N), for N Poisson, summed outwards from its top term."""
    if not (y > 0 and mean >= 0 and shape > 0 and mean * y < math.inf):
        return -math.inf
    top = float(math.floor(0.5 * (1 - shape + math.sqrt((1 - shape) ** 2 + 4 * mean * y))))
    total, term, k = 1.0, 1.0, top
    while term > 1e-17:
        term *= mean * y / ((k + 1) * (shape + k))
        total, k = total + term, k + 1
    term, k = 1.0, top
    while term > 1e-17 and k > 0:
        term *= k * (shape + k - 1) / (mean * y)
        total, k = total + term, k - 1
    poisson = (top * math.log(mean) if top else 0.0) - mean - log_gamma(top + 1)
    gamma = (shape + top - 1) * math.log(y) - y - log_gamma(shape + top)
    return poisson + gamma + math.log(total)
