"""Checks a series and a system, and binds the compiled filter to them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.core import arguments, memory
from mcframe.core.compiler import Program, name_of
from mcframe.core.components import cleaned
from mcframe.core.random import Stream, stream_key
from mcframe.core.running.chunks import Runner, run_each
from mcframe.core.running.mapping import example_result
from mcframe.core.running.progress import Progress
from mcframe.core.state import State
from mcframe.inference.observations import observations
from mcframe.inference.particle_loop import STREAMS, System, run_filters
from mcframe.inference.particle_states import Filtered, new_record
from mcframe.sde.calculus import in_sense_of
from mcframe.sde.coefficients import Coefficients, verified
from mcframe.sde.grid import Grid
from mcframe.sde.integrator import Integrator
from mcframe.sde.integrators.exact import Exact

_FILTERS = 0x66696C74  # the purpose of the random streams, which keeps them from the paths'


@attrs.frozen(eq=False)
class Series:
    """Observations, and the steps that lead from each time to the next."""

    t: np.ndarray
    y: np.ndarray  # (time,) or (time, column), as it was given
    t0: float
    steps: np.ndarray

    @classmethod
    def of(cls, t: Any, y: Any, t0: Any, dt: float, time_unit: Any) -> Series:
        try:
            times, values = observations(t, y, time_unit=time_unit)
        except (TypeError, ValueError) as error:  # here x is the hidden state
            raise type(error)(re.sub(r"\bx\b", "y", str(error))) from None
        t0 = times[0] if t0 is None else arguments.finite_number("t0", t0)
        if t0 > times[0]:
            raise ValueError(f"t0 = {t0} is after the first observation, at {times[0]}.")
        steps = np.diff(Grid.through(np.append(t0, times), dt).steps)
        steps[0] *= t0 < times[0]
        is_vector = values.shape[1] > 1 or np.asarray(y, object).ndim > 1
        return cls(times, values if is_vector else values[:, 0], float(t0), steps)

    def as_state(self) -> State:
        t_before, y = np.append(self.t0, self.t[:-1]), self.y.reshape(len(self.t), -1)
        fields = {"t": self.t, "t_before": t_before, "steps": self.steps, "y": y}
        return State.wrapping(fields, free_axes=1)

    def kinds_of_rows(self) -> list[int]:
        """A row for each pattern of missing columns, unless all are missing."""
        gaps = np.isnan(self.y).reshape(len(self.t), -1)
        partial = np.flatnonzero(gaps.any(axis=1) & ~gaps.all(axis=1))
        patterns = {gaps[row].tobytes(): row for row in partial[::-1]}
        return [*np.flatnonzero(~gaps.any(axis=1))[:1], *patterns.values()]


def longest_step(dt: Any, integrator: Integrator) -> float:
    arguments.instance_of("integrator", integrator, Integrator)
    if dt is None and not isinstance(integrator, Exact):
        raise TypeError(
            "Give dt, the longest step between observations. Only mc.Exact() can do without."
        )
    return math.inf if dt is None else arguments.positive_number("dt", dt)


def checked_system(
    sde: Any,
    integrator: Integrator,
    start: Callable[..., Any],
    observation: Callable[..., Any],
    given: tuple[Any, ...],
    x: Any,
    series: Series,
) -> System:
    """The parts as a System, once they have been tried at the state x in the interpreter."""
    t0, t_end = series.t0, series.t[-1]
    horizon = t_end if t_end > t0 else math.inf
    coefficients = Coefficients.of(in_sense_of(sde, integrator.stratonovich), t0, x, horizon)
    integrator = cleaned(integrator)
    integrator.check(coefficients)
    coefficients = verified(coefficients, t0, x, (t_end - t0) / max(series.steps.sum(), 1) or 1.0)

    rows = series.kinds_of_rows() or [0]
    shape = example_result(observation, *given, series.t[rows[0]], x, series.y[rows[0]]).shape
    per_column = math.prod(shape) > 1
    if per_column and shape != series.y.shape[1:]:
        raise ValueError(
            f"{name_of(observation)} must return a log density: a number, or a term for each "
            f"column of y. A row of y has the shape {series.y.shape[1:]}, but it returned the "
            f"shape {shape}. Pick out the components of x that are observed."
        )
    system = System(coefficients, integrator, start, observation, given, per_column)
    with np.errstate(all="ignore"):
        for row in rows:
            _check_gaps(system, x, series, row)
    return system


def _check_gaps(system: System, x: Any, series: Series, row: int) -> None:
    """Refuse a density that a missing column turns into NaN, which would count as zero."""
    t, y = series.t[row], series.y[row]
    gaps = np.isnan(y)
    if gaps.all() or not gaps.any() or not math.isnan(system.log_weight(t, x, y)):
        return
    if not math.isnan(system.log_weight(t, x, np.where(gaps, 1.0, y))):
        raise ValueError(
            f"{name_of(system.observation)} is NaN for row {row} of y, {y}, where a column is "
            "missing. Return a term for each column, without summing them, and those of missing "
            "columns are left out. Or test for the gap with np.isnan."
        )


@attrs.frozen(eq=False)
class Filters:
    """Filters that are ready to run. `source.at(parameters)` is a System shaped like `like`."""

    source: Any
    like: System
    series: Series
    parameters: np.ndarray = attrs.Factory(lambda: np.zeros(1))
    builds_in_interpreter: bool = False  # then a program serves these parameters alone

    def bound(
        self, particles: int, seed: int, repeats: int = 1, records: bool = False
    ) -> tuple[Program, State, State]:
        """The program, the State that directs it, and the one that it fills."""
        x, times = self.like.sde.x0, len(self.series.t)
        dw = np.zeros(self.like.sde.noise_shape(x))
        size = 8 * particles * (3 * np.size(x) + 4 * dw.size + 4)
        memory.require_memory(size, f"{particles:,} particles", "Use fewer.")
        job = State(
            parameters=self.parameters,
            particles=particles,
            records=records,
            first=0,
            first_row=0,
            end_row=times,
            paused=State(words=np.zeros((4, STREAMS), int), settled=0.0),
            rng=Stream.unseeded(),
            like=State(x=x, dw=dw, y=self.series.y[0]),
        )
        out = new_record(repeats, times * records, np.size(x), particles * records)
        source = self.source.at(self.parameters) if self.builds_in_interpreter else self.source
        parts = job, self.series.as_state(), out, stream_key(seed, _FILTERS), source
        return Program(run_filters, *parts, counters=3), job, out

    def run(self, particles: Any, seed: Any, progress: Any = None) -> Filtered:
        particles = arguments.whole_number("particles", particles)
        seed = arguments.chosen_seed(seed)
        program, job, out = self.bound(particles, seed, records=True)
        program.warn_if_interpreted()
        out.log_likelihood = 0.0

        def some_rows(worker: int, start: int, stop: int) -> None:
            if math.isfinite(out.log_likelihood[0]):
                job.first_row, job.end_row = start, stop
                program(worker, 0, 1)

        with Progress(len(self.series.t), progress) as bar:
            Runner(program, 1, bar, pace=0.0).run(range(1), len(self.series.t), some_rows)
        return Filtered.of(out, self.series.t, np.shape(self.like.sde.x0), seed)

    def log_likelihoods(
        self, particles: Any, repeats: Any, seed: Any, threads: Any, progress: Any = None
    ) -> np.ndarray:
        particles = arguments.whole_number("particles", particles)
        seed = arguments.chosen_seed(seed)
        repeats = arguments.whole_number("repeats", repeats)
        program, _, out = self.bound(particles, seed, repeats)
        run_each(program, repeats, threads, progress)
        return out.log_likelihood
