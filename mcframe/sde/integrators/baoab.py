"""A splitting scheme for underdamped Langevin dynamics."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import call_user
from mcframe.sde.calculus import as_written
from mcframe.sde.coefficients import Coefficients
from mcframe.sde.integrator import Integrator
from mcframe.sde.models import OrnsteinUhlenbeck, UnderdampedLangevin


@attrs.frozen
class BAOAB(Integrator):
    """Strong order 1 and weak order 2, for `UnderdampedLangevin`, whose noise is additive.

    Half a kick (B), half a flight (A), the exact friction and noise (O), and back again. On a
    normal target the positions' stationary law is exact at any stable step.

    From Leimkuhler and Matthews (2013), "Rational construction of stochastic numerical methods
    for molecular sampling".
    """

    strong_order = 1.0
    weak_order = 2.0

    def step(self, sde: Coefficients, t: float, x: Any, dt: float, dw: Any) -> Any:
        model, d = as_written(sde.model), len(x) // 2
        bath = OrnsteinUhlenbeck(model.friction, 0.0, model.noise_strength())
        q, p = x[:d], x[d:]
        p = p + 0.5 * dt * call_user(model.force, t, q, like=q)
        q = q + 0.5 * dt / model.mass * p
        p = bath.exact_step(t, p, dt, dw[d:])
        q = q + 0.5 * dt / model.mass * p
        p = p + 0.5 * dt * call_user(model.force, min(t + dt, sde.t_end), q, like=q)
        return np.concatenate((q, p))

    def check(self, sde: Coefficients) -> None:
        model = as_written(sde.model)
        if not isinstance(model, UnderdampedLangevin):
            raise ValueError(
                f"BAOAB splits a state into positions and momenta, and {sde.name} has none. "
                "Use UnderdampedLangevin(target), or another scheme."
            )
        for name in ("drift", "diffusion"):
            if getattr(type(model), name) is not getattr(UnderdampedLangevin, name):
                raise ValueError(
                    f"BAOAB would ignore {sde.name}.{name}: it steps with the force, the friction "
                    "and the noise's strength. Override `force`, or use another scheme."
                )
