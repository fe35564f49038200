"""The Euler-Maruyama scheme."""

from __future__ import annotations

from typing import Any

import attrs

from mcframe.sde.coefficients import Coefficients
from mcframe.sde.integrator import Integrator


@attrs.frozen
class EulerMaruyama(Integrator):
    """Strong order 1/2 and weak order 1, for Itô equations with any noise.

    From Maruyama (1955), "Continuous Markov processes and stochastic equations".
    """

    strong_order = 0.5
    weak_order = 1.0

    def step(self, sde: Coefficients, t: float, x: Any, dt: float, dw: Any) -> Any:
        return x + sde.noise(t, x, dw) + sde.drift(t, x) * dt
