"""What a loaded trace knows of its run, without any of the user's classes."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mcframe.analysis.export import Contents
from mcframe.core.identity import Facts, differences, facts_of
from mcframe.core.state import State
from mcframe.mcmc import defaults
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.kernel import Kernel
from mcframe.mcmc.kernels.ensemble import Ensemble
from mcframe.mcmc.kernels.slice import Slice
from mcframe.mcmc.running import Run
from mcframe.mcmc.starting import Estimator, Evaluator
from mcframe.targets import export
from mcframe.targets.constraints import Constraint, Real
from mcframe.targets.model import Model
from mcframe.targets.target import Target


@attrs.frozen(repr=False)
class StoredKernel(Kernel):
    """Stands for a kernel in a loaded trace. It prints as that one did, and can't run."""

    text: str

    def __repr__(self) -> str:
        return self.text

    def start(self, target: Density, x: np.ndarray) -> State:
        raise self.refusal()

    def transition(self, target: Density, point: Point, state: State, rng: Any) -> Point:
        raise self.refusal()

    def refusal(self) -> ValueError:
        return ValueError(
            f"The trace was made by {self.text}, and a file holds no code. Make that kernel "
            "again, and give it to the Sampler."
        )


@attrs.frozen
class StoredModel(Model):
    """Stands for a Model in a loaded trace. It knows how to cut a row of draws into `p`."""

    shapes: dict[str, tuple[int, ...]]

    def parameters(self) -> dict[str, Constraint]:
        return {name: Real(shape) for name, shape in self.shapes.items()}

    def log_likelihood(self, p: Any) -> Any:
        raise TypeError("A file holds no code, so a loaded trace has no likelihood to evaluate.")


@attrs.frozen(eq=False)
class StoredRun:
    """A Run, as it was read from a file. `resuming.resumed` makes a live one of it."""

    origin: Origin
    states: State
    counts: dict[str, Any]  # the fields of Run that are numbers
    model: StoredModel | None
    contents: Contents
    prediction_keys: list[Any]

    @property
    def done(self) -> int:
        return self.counts["done"]

    @property
    def walkers(self) -> int:
        return self.counts.get("walkers", 1)

    @property
    def predictions(self) -> Any:
        saved: Any = self.contents.groups["posterior_predictive"]
        return export.as_simulated(dict(zip(self.prediction_keys, saved.values(), strict=True)))

    @property
    def kernel(self) -> Kernel:
        """One of the defaults, if that is what ran."""
        return default_with(self.origin.kernel) or StoredKernel(self.origin.kernel_text)


@attrs.frozen(eq=False)
class Origin:
    """What chains came from, in a form that JSON holds."""

    target: Facts
    kernel: Facts
    kernel_text: str
    log_densities: list[float]  # at the chains' last points
    interpret: str  # why the target was not compiled

    @classmethod
    def of(cls, run: Run | StoredRun) -> Origin:
        if isinstance(run, StoredRun):
            return run.origin
        density, states = run.density, run.states
        values = log_densities(density, states.x) if density.noisy else states.log_density
        facts = target_facts(density.target), kernel_facts(run.kernel)
        return cls(*facts, repr(run.kernel), values.tolist(), density.interpret)


def target_facts(target: Target) -> Facts:
    """Its code is left out, since what counts of it shows in the log densities."""
    shapes = target.parameter_layout.shapes if isinstance(target, Model) else {}
    parameters = ", ".join(f"{name}{list(shape) or ''}" for name, shape in shapes.items())
    basics = {"dim": target.dim, "discrete": bool(target.discrete), "parameters": parameters}
    return facts_of({"target": target, **basics})


def kernel_facts(kernel: Kernel) -> Facts:
    return facts_of({"kernel": kernel}, code=True)


def default_with(facts: Facts) -> Kernel | None:
    built_in = [value for value in vars(defaults).values() if isinstance(value, Kernel)]
    kernels = *built_in, Slice(), Ensemble()
    return next((k for k in kernels if not differences(facts, kernel_facts(k))), None)


def repeatable_evaluator(density: Density, x: np.ndarray) -> Estimator | Evaluator:
    """A noisy target always gets the same random numbers, so that its estimates can agree."""
    return Estimator(density, 0, 1) if density.noisy else Evaluator(density, x)


def log_densities(density: Density, x: np.ndarray) -> np.ndarray:
    return repeatable_evaluator(density, x[0])(x).log_density
