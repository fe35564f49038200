"""Milstein's scheme."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mcframe.sde.calculus import along_itself, ito_correction
from mcframe.sde.coefficients import Coefficients
from mcframe.sde.integrator import Integrator


@attrs.frozen
class Milstein(Integrator):
    """Strong order 1 and weak order 1, for Itô equations with commutative noise.

    That covers one Brownian motion, additive noise, and diagonal noise in which each entry
    depends on its own component. The diffusion's derivatives are automatic.

    From Milstein (1974), "Approximate integration of stochastic differential equations".
    """

    strong_order = 1.0
    weak_order = 1.0

    def step(self, sde: Coefficients, t: float, x: Any, dt: float, dw: Any) -> Any:
        def diffusion(y: Any) -> Any:
            return sde.diffusion(t, y)

        euler = x + sde.noise(t, x, dw) + sde.drift(t, x) * dt
        correction = ito_correction(diffusion, x, commutative=True)
        if np.ndim(sde.like_diffusion) < 2:
            return euler + correction * (dw**2 - dt)
        return euler + 0.5 * along_itself(diffusion, x, dw) - correction * dt

    def check(self, sde: Coefficients) -> None:
        if reason := sde.why_not("commutative"):
            raise ValueError(
                f"Milstein needs commutative noise, and {sde.name}'s is not: {reason}. Without "
                "Lévy areas no scheme beats the strong order 1/2 here. Use EulerMaruyama(), or "
                "WeakRungeKutta() for averages."
            )
