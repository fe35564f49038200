"""Runs paths."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mcframe.analysis import Estimate
from mcframe.core import arguments
from mcframe.core.components import cleaned
from mcframe.core.running import Course
from mcframe.sde.calculus import in_sense_of
from mcframe.sde.coefficients import Coefficients, verified
from mcframe.sde.equation import SDE
from mcframe.sde.estimates.estimators import (
    at_end,
    controlled,
    ergodic_average,
    is_ergodic_average,
    tally_of,
)
from mcframe.sde.estimates.multilevel import MultilevelEstimate, multilevel_estimate, step_bias
from mcframe.sde.grid import Grid, interval, save_times
from mcframe.sde.integrator import Integrator
from mcframe.sde.integrators.euler import EulerMaruyama
from mcframe.sde.loop import Job
from mcframe.sde.noise import DrawnNoise
from mcframe.sde.paths import Paths
from mcframe.sde.recordings import paths_of, values_of
from mcframe.sde.runs import Run
from mcframe.sde.starts import refuse_listed, starts_from

DEFAULT_PATHS, DEFAULT_STEPS = 100_000, 10**10
_EULER = EulerMaruyama()


class Simulator:
    """Simulates an SDE with a scheme, in steps no longer than `dt`."""

    def __init__(self, sde: SDE, integrator: Integrator = _EULER, *, dt: float) -> None:
        arguments.instance_of("sde", sde, SDE)
        arguments.instance_of("integrator", integrator, Integrator)
        self.sde, self.integrator, self.dt = sde, integrator, arguments.positive_number("dt", dt)

    def __repr__(self) -> str:
        return f"Simulator({self.sde!r}, {self.integrator!r}, dt={self.dt!r})"

    def run(
        self,
        x0: Any,
        t_end: float,
        *,
        paths: int | None = None,
        t0: float = 0.0,
        save_at: Any = None,
        increments: Any = None,
        keep_increments: bool = False,
        seed: int | None = None,
        threads: int | None = None,
        executor: Any = None,
        checkpoint: Any = None,
        progress: bool | None = None,
    ) -> Paths:
        """Simulate paths and keep their states.

        Args:
            x0: One state, a number or a vector; or `PerPath(array or function of rng)`.
            t_end: Where the paths end.
            paths: How many. By default one, or one for each row of a `PerPath` array.
            t0: Where they begin.
            save_at: The times to keep, which paths step to exactly. By default, every step.
            increments: The Brownian increments to follow, shaped (path, step) or (path, step,
                Brownian motion); or a tuple (dw, dh), for a scheme that uses Lévy areas.
            keep_increments: Whether to keep them, as `Paths.dw` and `Paths.dh`.
            seed: Fixes the result, whatever the threads. `Paths.seed` records a fresh one.
            threads: By default, all cores.
            executor: A `dask.distributed.Client` or a `concurrent.futures.Executor` to run on.
            checkpoint: A folder in which the run is saved as it goes. Repeat the call to carry on.
            progress: Whether to show a bar. By default, long runs do.
        """
        call = dict(call="run", increments=increments, keep_increments=bool(keep_increments))
        with Course(threads, executor, checkpoint, progress) as course:
            run, paths = self._prepared(course, x0, t0, t_end, save_at, paths, seed, **call)
            if increments is not None:
                run, paths = run.following(increments, paths)
            kept = range(2) if save_at is None else run.kept
            run = attrs.evolve(run, paths=paths or 1, kept=kept)
            return paths_of(run, course, save_at is None, bool(keep_increments))
        return course.result

    def estimate(
        self,
        f: Any,
        x0: Any,
        t_end: float,
        *,
        paths: int | None = None,
        stderr: float | None = None,
        control: Any = None,
        antithetic: bool = False,
        control_variates: Any = None,
        t0: float = 0.0,
        save_at: Any = None,
        failed: Any = None,
        seed: int | None = None,
        threads: int | None = None,
        executor: Any = None,
        checkpoint: Any = None,
        progress: bool | None = None,
    ) -> Estimate:
        """The mean of f, in memory that doesn't grow with the number of paths.

        The arguments not listed are those of `run`, and the same seed gives the same paths.

        Args:
            f: A function of the final state, or a `PathFunctional`. It gives a number or an array.
            paths: How many: 100,000 by default. With `stderr` it is the most that may be used: by
                default, those that take 10¹⁰ steps, between 10⁵ and 10⁹ of them.
            stderr: Add paths until the standard error is at most this, and can be trusted.
            control: A drift u(t, x) to add, or "auto" to learn one. Paths are weighted to undo it.
            antithetic: Whether to average each path with its mirror image. `paths` counts pairs.
            control_variates: A list of (function or functional, its mean at this dt).
            save_at: Times at which to estimate f. They make the first axis of the result.
            failed: What a path that stops being finite counts as. By default it is an error.
        """
        call = dict(call="estimate", f=f, stderr=stderr, control=control, failed=failed)
        call |= dict(antithetic=bool(antithetic), control_variates=control_variates)
        with Course(threads, executor, checkpoint, progress) as course:
            run, paths = self._prepared(course, x0, t0, t_end, save_at, paths, seed, **call)
            default = DEFAULT_PATHS
            if stderr is not None:
                stderr = arguments.positive_number("stderr", stderr)
                refuse_listed(x0, "stderr=")
                default = min(max(DEFAULT_STEPS // run.grid.length, DEFAULT_PATHS), 10**9)
            run = run.valued(f, paths or default, failed)
            options = stderr, control, antithetic or None, control_variates, save_at, failed
            if is_ergodic_average(run) and all(option is None for option in options):
                return ergodic_average(run, course)
            run = controlled(run, control, course)
            tally = tally_of(run, save_at is not None, antithetic, control_variates)
            if stderr is None:
                return tally.of_count(run.paths, self.dt, course)
            return tally.to_error(stderr, run.paths, self.dt, course)
        return course.result

    def values(
        self,
        f: Any,
        x0: Any,
        t_end: float,
        *,
        paths: int | None = None,
        t0: float = 0.0,
        save_at: Any = None,
        failed: Any = None,
        seed: int | None = None,
        threads: int | None = None,
        executor: Any = None,
        checkpoint: Any = None,
        progress: bool | None = None,
    ) -> np.ndarray:
        """What `estimate` averages, shaped (path, ...), or (path, time, ...) with `save_at`."""
        call = dict(call="values", f=f, failed=failed)
        with Course(threads, executor, checkpoint, progress) as course:
            run, paths = self._prepared(course, x0, t0, t_end, save_at, paths, seed, **call)
            course.keep(values_of(run.valued(f, paths or DEFAULT_PATHS, failed), course))
        return at_end(course.result) if save_at is None else course.result

    def bias(
        self,
        f: Any,
        x0: Any,
        t_end: float,
        *,
        paths: int | None = None,
        control: Any = None,
        t0: float = 0.0,
        failed: Any = None,
        seed: int | None = None,
        threads: int | None = None,
        executor: Any = None,
        checkpoint: Any = None,
        progress: bool | None = None,
    ) -> Estimate:
        """How far the mean that `estimate` finds at this dt lies above its limit for short steps.

        Each path is run again with steps a quarter as long, and the difference is extrapolated
        with the weak order. The error bar covers the sampling, not the terms of higher order.
        """
        call = dict(call="bias", f=f, control=control, failed=failed)
        with Course(threads, executor, checkpoint, progress) as course:
            run, paths = self._prepared(course, x0, t0, t_end, None, paths, seed, **call)
            run = run.valued(f, paths or DEFAULT_PATHS, failed)
            return step_bias(controlled(run, control, course), course)
        return course.result

    def multilevel(
        self,
        f: Any,
        x0: Any,
        t_end: float,
        *,
        error: float,
        budget: int = DEFAULT_STEPS,
        t0: float = 0.0,
        failed: Any = None,
        seed: int | None = None,
        threads: int | None = None,
        executor: Any = None,
        checkpoint: Any = None,
        progress: bool | None = None,
    ) -> MultilevelEstimate:
        """The mean of f with a root mean square `error`, the step's bias included.

        The coarsest level has this simulator's dt: make it as long as stays stable. Finer ones
        are added until the bias is small enough, within a `budget` of steps.
        """
        error = arguments.positive_number("error", error)
        budget = arguments.whole_number("budget", budget)
        refuse_listed(x0, "A multilevel estimate")
        call = dict(call="multilevel", f=f, error=error, budget=budget, failed=failed)
        with Course(threads, executor, checkpoint, progress) as course:
            run, _ = self._prepared(course, x0, t0, t_end, None, None, seed, **call)
            return multilevel_estimate(run.valued(f, 2**60, failed), error, budget, course)
        return course.result

    def _prepared(
        self,
        course: Course,
        x0: Any,
        t0: Any,
        t_end: Any,
        save_at: Any,
        paths: Any,
        seed: Any,
        **call: Any,
    ) -> tuple[Run, int | None]:
        """The run, and its number of paths if the arguments fix it."""
        stops, kept = interval(t0, t_end), range(1, 2)
        if save_at is not None:
            times = save_times(save_at, *stops)
            first = int(times[0] > stops[0])
            stops = np.concatenate([stops[:first], times, stops[stops > times[-1]]])
            kept = range(first, first + len(times))
        settings = vars(self) | dict(x0=x0, t0=t0, t_end=t_end, save_at=save_at, paths=paths)
        seed = course.seed_for(seed, settings | call)
        starts, x, paths = starts_from(x0, paths, seed)
        grid = Grid.through(stops, self.dt)
        model = in_sense_of(self.sde, self.integrator.stratonovich)
        sde = Coefficients.of(model, stops[0], x, stops[-1])
        integrator = cleaned(self.integrator)
        integrator.check(sde)
        sde = verified(sde, stops[0], x, min(self.dt, stops[-1] - stops[0]))
        job = Job(sde, integrator, starts, DrawnNoise.of(seed, integrator.uses_area))
        return Run(job, x, grid, kept, paths or 1, seed, self.dt, course.threads), paths
