"""A Bayesian model whose likelihood a particle filter estimates."""

from __future__ import annotations

import contextlib
import functools
import math
import threading
from abc import abstractmethod
from typing import Any

import attrs
import numpy as np

from mcframe.core import arguments
from mcframe.core.compiler import call_user
from mcframe.core.components import cleaned, replaced
from mcframe.core.errors import CompileError
from mcframe.core.running.mapping import example_result
from mcframe.core.staging import from_interpreter, interpreted_property
from mcframe.inference import particle_pilot
from mcframe.inference.particle_loop import System
from mcframe.inference.particle_runs import Filters, Series, checked_system, longest_step
from mcframe.inference.particle_states import Filtered
from mcframe.mcmc.starting import dispersed_starts
from mcframe.sde.calculus import Converted, as_written
from mcframe.sde.equation import SDE
from mcframe.sde.integrators.euler import EulerMaruyama
from mcframe.targets.model import Model
from mcframe.targets.noisy import NoisyTarget

_SETTINGS = ("dt", "integrator", "t0", "time_unit", "particles")


class StateSpaceModel(NoisyTarget, Model):
    """The posterior of the parameters of an SDE that is observed with noise or in part.

    Write `parameters`, `log_prior`, `sde`, `initial` and `log_observation`. A Metropolis-Hastings
    chain then samples it exactly: Andrieu, Doucet and Holenstein (2010), "Particle Markov chain
    Monte Carlo methods".

    The attributes are arguments of the constructor, or else fields or class attributes.

    Attributes:
        t, y, t0, time_unit: The series, as `ParticleFilter.run` takes it.
        dt, integrator: The longest step, and the scheme.
        particles: How many. By default, a pilot run before the chains' warm-up chooses.
    """

    t: Any
    y: Any
    dt: Any = None
    integrator: Any = EulerMaruyama()
    t0: Any = None
    time_unit: Any = None
    particles: Any = None

    def __init__(self, t: Any, y: Any, **settings: Any) -> None:
        if unknown := set(settings) - set(_SETTINGS):
            raise TypeError(f"There is no setting {min(unknown)!r}. There are: {_SETTINGS}.")
        vars(self).update(t=y.index if t is None and hasattr(y, "iloc") else t, y=y, **settings)

    @abstractmethod
    def sde(self, p: Any) -> SDE:
        """The equation of the hidden state."""

    @abstractmethod
    def initial(self, p: Any, rng: Any) -> Any:
        """The state at `t0`, a number or a vector. It may be drawn from `rng`."""

    @abstractmethod
    def log_observation(self, p: Any, t: float, x: Any, y: Any) -> Any:
        """The log density of the row y at the state x: a number, or a term for each column."""

    def observed_data(self) -> dict[str, Any]:
        return {"y": self.estimator.filters.series.y}

    def log_likelihood(self, p: Any) -> Any:
        raise TypeError(f"{type(self).__name__}'s likelihood can only be estimated: call filter.")

    def log_prior_at(self, x: np.ndarray) -> float:
        """The log prior of the unconstrained vector, Jacobian included."""
        p, log_prior = self.parameter_layout.constrain(np.asarray(x, float))
        if log_prior > -math.inf:
            log_prior += call_user(self.log_prior, p, like=0.0)
        return log_prior

    def log_estimate(self, x: np.ndarray, rng: Any) -> float:
        log_prior = self.log_prior_at(x)
        if not log_prior > -math.inf:
            return log_prior
        # The filter is a program apart, so it compiles once, however many calls a kernel makes.
        return log_prior + from_interpreter(self.estimator, x, rng.integers(2**62), like=0.0)

    def filter(self, p: Any, *, particles: int = 10_000, seed: int | None = None) -> Filtered:
        """The hidden states, given a dict of the parameters' values."""
        return _filters(self, self.parameter_layout.unconstrain(p)).run(particles, seed)

    def log_likelihoods(
        self,
        p: Any,
        *,
        repeats: int = 100,
        particles: int | None = None,
        seed: int | None = None,
        threads: int | None = None,
    ) -> np.ndarray:
        """Independent estimates at a dict of values; by default, as noisy as a chain's."""
        filters = _filters(self, self.parameter_layout.unconstrain(p))
        particles = self.estimator.particles if particles is None else particles
        return filters.log_likelihoods(particles, repeats, seed, threads)

    def starts(self, chains: int, seed: int) -> np.ndarray:
        """An unconstrained point for each chain, from the bulk of the posterior."""
        points = particle_pilot.remembered(self, self.estimator.filters).points
        return points[np.resize(np.random.default_rng(seed).permutation(len(points)), chains)]

    def tuned(self, init: Any = None) -> StateSpaceModel:
        """A copy with its `particles` chosen, by a pilot that may start from a dict of values."""
        if init is None:
            return replaced(self, particles=replaced(self, particles=None).estimator.particles)
        x = self.parameter_layout.unconstrain(init)
        return replaced(self, particles=particle_pilot.pilot(self, _filters(self, x), x).particles)

    @interpreted_property
    def estimator(self) -> _Estimator:
        return _Estimator(self, _filters(self, _trial_point(self)))


@attrs.frozen(eq=False)
class _Family:
    """A model's System at each value of its unconstrained parameters."""

    model: StateSpaceModel
    like: System

    def at(self, parameters: np.ndarray) -> System:
        p = self.model.parameter_layout.constrain(parameters)[0]
        sde = as_written(self.model.sde(p))
        if isinstance(self.like.sde.model, Converted):
            sde = Converted(sde)
        return replaced(self.like, sde=replaced(self.like.sde, model=sde), given=(p,))


def _trial_point(model: StateSpaceModel) -> np.ndarray:
    """Where the methods are checked: inside the prior, and at no special value such as 0."""
    for (x,) in dispersed_starts(0, 1, model.dim, discrete=False):
        with np.errstate(all="ignore"):
            p = model.parameter_layout.constrain(x)[0]
            if call_user(model.log_prior, p, like=0.0) > -math.inf:
                return x
    raise ValueError(
        f"No parameters were found at which {type(model).__name__}.log_prior is finite. Declare "
        "their bounds in parameters(), with mc.Interval, rather than in the prior."
    )


def _filters(model: StateSpaceModel, parameters: np.ndarray) -> Filters:
    name = type(model).__name__
    if not (hasattr(model, "t") and hasattr(model, "y")):
        raise TypeError(f"{name} needs the fields t and y: the times and the observations.")
    dt = longest_step(model.dt, model.integrator)
    series = Series.of(model.t, model.y, model.t0, dt, model.time_unit)
    model = cleaned(model)
    p = model.parameter_layout.constrain(parameters)[0]
    x = example_result(model.initial, p, np.random.default_rng(0))
    if x.ndim > 1 or not x.size:
        raise ValueError(f"{name}.initial must give a number or a vector, not the shape {x.shape}.")
    arguments.instance_of(f"What {name}.sde returns", sde := model.sde(p), SDE)
    x = np.where(np.isfinite(x), x, 1.0)[()]  # failed particles rest here
    parts = sde, model.integrator, model.initial, model.log_observation
    system = checked_system(*parts, (p,), x, series)
    filters = Filters(_Family(model, system), system, series, parameters)
    try:
        filters.bound(1, 0)
    except CompileError:  # as when the SDE's constructor checks its arguments
        return attrs.evolve(filters, builds_in_interpreter=True)
    return filters


class _Estimator:
    """Estimates the log likelihood at any parameters, for any number of threads."""

    def __init__(self, model: StateSpaceModel, filters: Filters) -> None:
        self._model, self.filters = model, filters
        self._threads, self._lock = threading.local(), threading.RLock()

    @functools.cached_property
    def particles(self) -> int:
        if self._model.particles is not None:
            return arguments.whole_number("particles", self._model.particles)
        return particle_pilot.remembered(self._model, self.filters).particles

    def __call__(self, parameters: np.ndarray, index: int) -> float:
        if self.filters.builds_in_interpreter or not hasattr(self._threads, "bound"):
            with self._lock:
                filters = attrs.evolve(self.filters, parameters=parameters)
                self._threads.bound = filters.bound(self.particles, seed=0)
                self._threads.bound[0].warn_if_interpreted()
        program, job, out = self._threads.bound
        job.parameters, job.first = parameters, index
        # The user's code may not be thread-safe.
        with self._lock if program.is_interpreted else contextlib.nullcontext():
            program(0, 0, 1)
        return out.log_likelihood[0]
