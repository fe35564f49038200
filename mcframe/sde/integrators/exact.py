"""Steps from a model's own solution."""

from __future__ import annotations

from typing import Any

import attrs

from mcframe.core.compiler import call_user
from mcframe.sde.calculus import as_written
from mcframe.sde.coefficients import Coefficients
from mcframe.sde.integrator import Integrator
from mcframe.sde.structure import why_not_step


@attrs.frozen
class Exact(Integrator):
    """The model's `exact_step`: the states at the steps have the right law, whatever dt.

    Before a run, a very short step is compared with the drift and the diffusion.
    """

    def step(self, sde: Coefficients, t: float, x: Any, dt: float, dw: Any) -> Any:
        return call_user(as_written(sde.model).exact_step, t, x, dt, dw, like=x)

    def check(self, sde: Coefficients) -> None:
        if sde.model.exact_step is None:
            raise ValueError(
                f"{sde.name} has no exact step. (A subclass that overrides the drift, the "
                "diffusion or a method that they use doesn't inherit one.) Give it "
                "exact_step(self, t, x, dt, dw), or choose another scheme."
            )
        if reason := why_not_step(sde.probes(), sde.model.exact_step):
            raise ValueError(
                f"{sde.name}.exact_step is not exact: {reason}. Mend it, or choose another scheme."
            )
