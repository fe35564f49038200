"""The stochastic Heun scheme."""

from __future__ import annotations

from typing import Any

import attrs

from mcframe.sde.coefficients import Coefficients
from mcframe.sde.integrator import Integrator


@attrs.frozen
class Heun(Integrator):
    """The trapezoidal rule with Euler's step as its predictor, for Stratonovich equations.

    Strong order 1/2 and weak order 1 with any noise. The strong order is 1 if the noise is
    commutative, and the weak order is 2 if it is additive.

    From Rümelin (1982), "Numerical treatment of stochastic differential equations".
    """

    stratonovich = True
    strong_order = 0.5
    weak_order = 1.0

    def step(self, sde: Coefficients, t: float, x: Any, dt: float, dw: Any) -> Any:
        first = sde.drift(t, x) * dt + sde.noise(t, x, dw)
        second = sde.drift(t + dt, x + first) * dt + sde.noise(t + dt, x + first, dw)
        return x + 0.5 * (first + second)
