"""An SDE as integrators see it."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import Program, call_user
from mcframe.core.components import cleaned
from mcframe.core.running.mapping import example_result
from mcframe.core.state import State
from mcframe.sde.calculus import Converted, as_written
from mcframe.sde.equation import SDE
from mcframe.sde.motions import mixed, shape_of_motions
from mcframe.sde.structure import Probes, why_not_additive, why_not_commutative

STRUCTURES = ("additive", "commutative", "general")  # each is a case of the next


@attrs.frozen
class Coefficients:
    """Evaluates an SDE safely, and gives numbers and arrays whatever its methods return.

    `Coefficients.of(sde, t, x)` makes one, for trying an integrator's step by hand.
    """

    model: SDE
    like_diffusion: Any
    t_end: float = math.inf
    interpret: str = ""  # a reason not to compile the model
    t0: float = 0.0
    x0: Any = 0.0  # one start

    @classmethod
    def of(cls, sde: SDE, t: float, x: Any, t_end: float = math.inf) -> Coefficients:
        _check_methods(sde)
        t, x = np.float64(t), np.array(x, float)[()]

        def trial(sde: SDE) -> list[Any]:
            return [as_written(sde).drift(t, x.copy()), as_written(sde).diffusion(t, x.copy())]

        model = cleaned(sde, trial)
        model.check(x)
        diffusion = example_result(as_written(model).diffusion, t, x)
        if diffusion.ndim > 2 or diffusion.shape[:1] not in ((), (x.size,)) or not diffusion.size:
            raise ValueError(
                f"{type(as_written(sde)).__name__}.diffusion has the shape {diffusion.shape}, but "
                f"the state has {x.size} components. Return a number, one for each component, or "
                "a matrix with a row for each component and a column for each Brownian motion."
            )
        like = diffusion if x.ndim or diffusion.ndim == 2 else 0.0
        coefficients = cls(model, like, t_end, t0=t, x0=x)
        coefficients._check_declared_structure()
        return coefficients

    @property
    def name(self) -> str:
        return type(as_written(self.model)).__name__

    def drift(self, t: float, x: Any) -> Any:
        """Shaped like x."""
        drift = self._call(as_written(self.model).drift, t, x, x)
        if isinstance(self.model, Converted):  # so that only the user's part is ever interpreted
            return drift + self.model.added_drift(lambda y: self.diffusion(t, y), x)
        return drift

    def diffusion(self, t: float, x: Any) -> Any:
        """A number, a vector or a matrix, as the model has it."""
        return self._call(as_written(self.model).diffusion, t, x, self.like_diffusion)

    def noise(self, t: float, x: Any, dw: Any) -> Any:
        """The diffusion times the increments `dw`, shaped like x."""
        return mixed(self.diffusion(t, x), dw, x)

    def noise_shape(self, x: Any) -> tuple[int, ...]:
        """The shape of `dw`."""
        return shape_of_motions(self.like_diffusion, x)

    def probes(self) -> Probes:
        """Points around the start, at which to try the equation as it was written."""
        return Probes(as_written(self.model), self.t0, self.x0, self.t_end)

    def why_not(self, structure: str) -> str:
        """Why the noise isn't "additive", or "commutative"; or "" if it is."""
        declared = self.model.noise_structure
        if declared == "general":
            return "it declares noise_structure = 'general'"
        if declared and STRUCTURES.index(declared) <= STRUCTURES.index(structure):
            return ""
        return self._evidence_against(structure)

    def _evidence_against(self, structure: str) -> str:
        if structure == "additive":
            return why_not_additive(self.probes())
        several = math.prod(self.noise_shape(self.x0)) > 1
        return why_not_commutative(self.probes()) if structure == "commutative" and several else ""

    def _check_declared_structure(self) -> None:
        declared = self.model.noise_structure
        if declared is not None and declared not in STRUCTURES:
            raise ValueError(
                f"{self.name}.noise_structure must be None or one of {STRUCTURES}: {declared!r}."
            )
        if declared and (reason := self._evidence_against(declared)):
            raise ValueError(
                f"{self.name} declares noise_structure = {declared!r}, but {reason}. "
                "Leave the declaration out."
            )

    def _call(self, method: Any, t: float, x: Any, like: Any) -> Any:
        # t + dt can round to just past the end.
        return call_user(method, min(t, self.t_end), x, like=like, interpret=self.interpret)


def _check_methods(sde: SDE) -> None:
    for name in ("drift", "diffusion"):
        where, method = f"{type(sde).__name__}.{name}", getattr(sde, name)
        if not callable(method):
            raise TypeError(f"{where} must be a method, but a field hides it. Rename the field.")
        code = getattr(method, "__code__", None)
        if code and code.co_varnames[: code.co_argcount][-1:] in (("t",), ("time",)):
            raise TypeError(f"{where} must take the time, then the state: {name}(self, t, x).")


def verified(sde: Coefficients, t: float, x: Any, dt: float) -> Coefficients:
    """Compare compiled values with the interpreter's, which has the last word."""
    compiled = State(x=x, drift=x, diffusion=sde.like_diffusion)
    written = attrs.evolve(sde, model=as_written(sde.model))
    program = Program(_evaluate, compiled, written, t)
    program()
    for name, weight in (("drift", dt), ("diffusion", math.sqrt(dt))):
        method, got = getattr(written, name), getattr(compiled, name)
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
