"""A Runge-Kutta scheme for additive noise."""

from __future__ import annotations

from typing import Any

import attrs

from mcframe.sde.coefficients import Coefficients
from mcframe.sde.integrator import Integrator


@attrs.frozen
class SRA1(Integrator):
    """Strong order 3/2 and weak order 2, for additive noise, where the two calculi agree.

    From Rößler (2010), "Runge-Kutta methods for the strong approximation of solutions of
    stochastic differential equations".
    """

    strong_order = 1.5
    weak_order = 2.0
    uses_area = True

    def step(self, sde: Coefficients, t: float, x: Any, dt: float, dw: Any, dh: Any) -> Any:  # type: ignore[override]
        average = 0.5 * dw + dh  # of W - W(t) over the step
        first = sde.drift(t, x)
        stage = x + 0.75 * dt * first + 1.5 * sde.noise(t + dt, x, average)
        second = sde.drift(t + 0.75 * dt, stage)
        noise = sde.noise(t, x, average) + sde.noise(t + dt, x, dw - average)
        return x + noise + (first + 2 * second) * (dt / 3)

    def check(self, sde: Coefficients) -> None:
        if reason := sde.why_not("additive"):
            raise ValueError(
                f"SRA1 needs additive noise, and {sde.name}'s is not: {reason}. "
                "Use Milstein() for paths, or WeakRungeKutta() for averages."
            )
