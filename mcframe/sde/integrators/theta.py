"""The θ-Euler scheme, whose drift is implicit."""

from __future__ import annotations

from typing import Any

import attrs

from mcframe.core.arguments import finite_number
from mcframe.sde.coefficients import Coefficients
from mcframe.sde.continuation import quick_root, root_from
from mcframe.sde.integrator import Integrator


@attrs.frozen
class ThetaEuler(Integrator):
    """Strong order 1/2 and weak order 1, for Itô equations with any noise, stiff ones included.

    The drift is (1 - θ) a(t, x) + θ a(t + dt, y), where y is the next state. Newton's method
    finds y. Of several roots it takes the one that grows out of x as the step is lengthened
    from nothing, and if there is none the path fails. For θ ≥ 1/2 the scheme is mean-square
    stable, at any dt, on every linear test equation that is.

    From Higham (2000), "Mean-square and asymptotic stability of the stochastic theta method".
    """

    theta: float = 0.5

    strong_order = 0.5
    weak_order = 1.0

    def __attrs_post_init__(self) -> None:
        if not 0 <= finite_number("theta", self.theta) <= 1:
            raise ValueError(f"theta must lie between 0 and 1, not {self.theta!r}.")

    def step(self, sde: Coefficients, t: float, x: Any, dt: float, dw: Any) -> Any:
        return root_from(x, self._move(sde, t, x, dt, dw))

    def quick_step(self, sde: Coefficients, t: float, x: float, dt: float, dw: Any) -> Any:
        return quick_root(x, self._move(sde, t, x, dt, dw))

    def _move(self, sde: Coefficients, t: float, x: Any, dt: float, dw: Any) -> Any:
        explicit = (1 - self.theta) * dt * sde.drift(t, x) + sde.noise(t, x, dw)
        return lambda y: explicit + self.theta * dt * sde.drift(t + dt, y)
