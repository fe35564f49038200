"""Ways to find the density of an SDE's transition from one observation to the next."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.core.compiler import call_user
from mcframe.inference.moments import law_after, lower_root, noise_covariance
from mcframe.sde.calculus import as_written
from mcframe.sde.coefficients import Coefficients


class Term(NamedTuple):
    log_density: Any
    residual: Any  # standardised, and shaped like x
    log_scale: Any  # half the log determinant of the covariance
    steps: Any  # that the moment equations took


@attrs.frozen
class Euler:
    """Normal, with the coefficients held at their values at the start of the gap."""

    name: str = "euler"

    def term(self, sde: Coefficients, t: float, x: Any, dt: float, y: Any) -> Term:
        return _normal(y - x - sde.drift(t, x) * dt, noise_covariance(sde, t, x) * dt, 1)


@attrs.frozen
class Moments:
    """Normal, with the mean and covariance that the moment equations give."""

    bending: float = 1.0
    name: str = "moments"

    def term(self, sde: Coefficients, t: float, x: Any, dt: float, y: Any) -> Term:
        law, steps = law_after(sde, t, x, dt, self.bending)
        if np.ndim(x):
            return _normal(y - x - law[0], law[1:], steps)
        return _normal(y - x - law[0, 0], law[1, 0], steps)


@attrs.frozen
class Exact:
    """The equation's own `log_transition`."""

    name: str = "exact"

    def term(self, sde: Coefficients, t: float, x: Any, dt: float, y: Any) -> Term:
        method = as_written(sde.model).log_transition
        return Term(call_user(method, t, x, dt, y, like=0.0, interpret=sde.interpret), x, 0.0, 1)


Method = Euler | Moments | Exact


def method_for(sde: Any, name: str | None) -> Method:
    """The method of that name; for None, the most accurate that applies."""
    if name == "euler":
        return Euler()
    if name == "moments" or (name is None and sde.log_transition is None):
        return Moments()
    if name is not None and name != "exact":
        raise ValueError(
            f"method must be 'euler', 'moments', 'exact' or, in fit, 'simulated', not {name!r}."
        )
    if sde.log_transition is None:
        raise ValueError(
            f"method='exact' needs a method log_transition(t, x, dt, y), and {type(sde).__name__} "
            "has none. Leave method out."
        )
    return Exact()


def _normal(error: Any, covariance: Any, steps: int) -> Term:
    """`covariance` is a matrix, or the variances of independent components."""
    if np.ndim(covariance) < 2:
        residual, log_scale = error / np.sqrt(covariance), 0.5 * np.sum(np.log(covariance))
    else:
        root, residual = lower_root(covariance), np.zeros(len(error))
        for i in range(len(error)):
            residual[i] = (error[i] - root[i] @ residual) / root[i, i]
        log_scale = np.sum(np.log(np.diag(root)))
    constant = 0.5 * np.size(error) * math.log(2 * math.pi)
    return Term(-0.5 * np.sum(residual**2) - log_scale - constant, residual, log_scale, steps)
