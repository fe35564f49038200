"""An SDE as integrators see it."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import Program, call_user
from mcframe.core.components import cleaned
from mcframe.core.mapping import example_result
from mcframe.core.state import State
from mcframe.sde.equation import SDE


@attrs.frozen
class Coefficients:
    """Evaluates an SDE safely, and gives numbers and arrays whatever its methods return.

    `Coefficients.of(sde, t, x)` makes one, for trying an integrator's step by hand.
    """

    model: SDE
    like_diffusion: Any
    t_end: float = math.inf
    interpret: str = ""  # a reason not to compile the model

    @classmethod
    def of(cls, sde: SDE, t: float, x: Any, t_end: float = math.inf) -> Coefficients:
        t, x = np.float64(t), np.array(x, float)[()]
        model = cleaned(sde, lambda sde: [sde.drift(t, x.copy()), sde.diffusion(t, x.copy())])
        diffusion = example_result(model.diffusion, t, x)
        if diffusion.ndim > 2 or diffusion.shape[:1] not in ((), (x.size,)) or not diffusion.size:
            raise ValueError(
                f"{type(sde).__name__}.diffusion has the shape {diffusion.shape}, but the state "
                f"has {x.size} components. Return a number, one for each component, or a matrix "
                "with a row for each component and a column for each Brownian motion."
            )
        return cls(model, diffusion if x.ndim or diffusion.ndim == 2 else 0.0, t_end)

    def drift(self, t: float, x: Any) -> Any:
        """Shaped like x."""
        return self._call(self.model.drift, t, x, x)

    def diffusion(self, t: float, x: Any) -> Any:
        """A number, a vector or a matrix, as the model has it."""
        return self._call(self.model.diffusion, t, x, self.like_diffusion)

    def noise(self, t: float, x: Any, dw: Any) -> Any:
        """The diffusion times the increments `dw`, shaped like x."""
        diffusion = self.diffusion(t, x)
        if np.ndim(diffusion) < 2:
            return diffusion * dw
        return diffusion @ dw if np.ndim(x) else diffusion[0] @ dw

    def noise_shape(self, x: Any) -> tuple[int, ...]:
        """The shape of `dw`."""
        return np.shape(self.like_diffusion)[1:] or np.shape(x)

    def _call(self, method: Any, t: float, x: Any, like: Any) -> Any:
        # t + dt can round to just past the end.
        return call_user(method, min(t, self.t_end), x, like=like, interpret=self.interpret)


def verified(sde: Coefficients, t: float, x: Any, dt: float) -> Coefficients:
    """Compare compiled values with the interpreter's, which has the last word."""
    compiled = State(x=x, drift=x, diffusion=sde.like_diffusion)
    program = Program(_evaluate, compiled, sde, t)
    program()
    for name, weight in (("drift", dt), ("diffusion", math.sqrt(dt))):
        method, got = getattr(sde, name), getattr(compiled, name)
        with np.errstate(all="ignore"):
            value = method(np.float64(t), x)
            # Differences count by what they would do to a step.
            near = abs(got - value) <= 1e-7 * (abs(value) + abs(x).max() / weight)
            if np.all(near | (got == value) | ((got != got) & (value != value))):
                continue
            if not np.array_equal(method(np.float64(t), x), value, equal_nan=True):
                raise ValueError(
                    f"{name} gave different values at the same t and x. It must not be random: "
                    "random numbers belong in functions that have an `rng` argument."
                )
        return attrs.evolve(sde, interpret=f"{name} gives {got} compiled, and {value} in Python")
    return sde


def _evaluate(out: State, sde: Coefficients, t: float) -> None:
    out.drift, out.diffusion = sde.drift(t, out.x), sde.diffusion(t, out.x)
