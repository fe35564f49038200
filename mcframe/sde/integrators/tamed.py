"""The tamed Euler scheme."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mcframe.sde.coefficients import Coefficients
from mcframe.sde.integrator import Integrator


@attrs.frozen
class TamedEuler(Integrator):
    """Strong order 1/2 and weak order 1, for Itô equations with any noise.

    The drift moves the state by less than 1 in a step, so one that grows faster than linearly,
    like -x³, can't throw a path to infinity. That bound is in the state's own units.

    From Hutzenthaler, Jentzen and Kloeden (2012), "Strong convergence of an explicit numerical
    method for SDEs with nonglobally Lipschitz continuous coefficients".
    """

    strong_order = 0.5
    weak_order = 1.0

    def step(self, sde: Coefficients, t: float, x: Any, dt: float, dw: Any) -> Any:
        move = sde.drift(t, x) * dt
        length = np.linalg.norm(move) if np.ndim(x) else abs(move)
        return x + sde.noise(t, x, dw) + move / (1 + length)
