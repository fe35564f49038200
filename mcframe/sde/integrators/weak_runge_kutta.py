"""A scheme of weak order 2 that needs no derivatives."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler.dependence import ANYTHING, NOTHING, OWN_ENTRY, dependence
from mcframe.sde.coefficients import Coefficients
from mcframe.sde.integrator import Integrator
from mcframe.sde.motions import numbered, only


@attrs.frozen
class WeakRungeKutta(Integrator):
    """Weak order 2, for Itô equations with any noise. Strong order 1/2, or 1 if it commutes.

    It is the simplified Taylor scheme of Kloeden and Platen (1992), "Numerical solution of
    stochastic differential equations", section 14.2, with differences for its derivatives.
    With m Brownian motions a step takes 2 drifts and 2m + 3 diffusions, or fewer where the
    noise is additive or each component's depends on that component alone.
    """

    strong_order = 0.5
    weak_order = 2.0
    uses_area = True

    def step(self, sde: Coefficients, t: float, x: Any, dt: float, dw: Any, dh: Any) -> Any:  # type: ignore[override]
        coins = np.copysign(math.sqrt(dt), dh)  # independent of dw
        drift, noise, shake = sde.drift(t, x), sde.noise(t, x, dw), sde.noise(t, x, coins)
        ahead = x + drift * dt
        # The trapezoidal rule, for the drift and for the diffusion's mean.
        later = sde.noise(t + dt, ahead + shake, dw) + sde.noise(t + dt, ahead - shake, dw)
        y = x + 0.5 * dt * (drift + sde.drift(t + dt, ahead + noise)) + 0.5 * noise + 0.25 * later
        reach = dependence(lambda z: sde.noise(t, z, dw), x) if np.ndim(x) else ANYTHING
        if reach == NOTHING:
            return y
        if reach == OWN_ENTRY and np.ndim(sde.like_diffusion) < 2:  # the loop below, at one go
            shift = sde.noise(t, x, 0.5 * (dw * dw - dt))
            return y + 0.5 * (sde.diffusion(t, x + shift) - sde.diffusion(t, x - shift))
        for k in range(np.size(dw)):
            # ∫∫ dWⱼ dWₖ for every j. Products of coins have the moments of the Lévy areas.
            unit = only(k, dw)
            areas = np.sign(k - numbered(dw)) * coins * np.sum(coins * unit)
            shift = sde.noise(t, x, 0.5 * (dw * np.sum(dw * unit) - dt * unit + areas))
            y = y + 0.5 * (sde.noise(t, x + shift, unit) - sde.noise(t, x - shift, unit))
        return y
