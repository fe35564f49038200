"""Euler's scheme with two-point increments."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.sde.coefficients import Coefficients
from mcframe.sde.integrator import Integrator


@attrs.frozen
class WeakEuler(Integrator):
    """Euler's scheme with increments ±√dt. Weak order 1 and no strong order; Itô; any noise.

    From Kloeden and Platen (1992), "Numerical solution of stochastic differential equations",
    section 14.1.
    """

    weak_order = 1.0
    follows_brownian_path = False

    def step(self, sde: Coefficients, t: float, x: Any, dt: float, dw: Any) -> Any:
        return x + sde.noise(t, x, np.copysign(math.sqrt(dt), dw)) + sde.drift(t, x) * dt
