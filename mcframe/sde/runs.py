"""Paths that are ready to start."""

from __future__ import annotations

import functools
from typing import Any

import attrs
import numpy as np

from mcframe.core import arguments
from mcframe.core.random import stream_key
from mcframe.sde import loop
from mcframe.sde.functionals.tracking import Tracker
from mcframe.sde.grid import Grid
from mcframe.sde.noise import DrawnNoise, SuppliedNoise

_BRANCHES = 16  # the first purpose of the streams that give seeds to other runs


@attrs.frozen(eq=False)
class Run:
    job: loop.Job
    x: Any  # one state
    grid: Grid
    kept: range  # of the stops
    paths: int  # the most that will be asked for
    seed: int
    dt: float
    threads: int | None  # for the pilots that prepare an estimate
    failed: Any = None  # what a path that fails counts as

    @functools.cached_property
    def lanes(self) -> int:
        return loop.lanes_for(self.paths, self.x, self.job.sde.noise_shape(self.x))

    @property
    def value_shape(self) -> tuple[int, ...]:
        return len(self.kept), *np.shape(self.job.tracker.like_value)

    @property
    def stand_in(self) -> Any:
        """The value of a path that fails."""
        return np.full(self.value_shape[1:], 0.0 if self.failed is None else self.failed)[()]

    def blocks_of(self, paths: range) -> range:
        """The paths begin at a whole block."""
        return range(paths.start // self.lanes, -(-paths.stop // self.lanes))

    def with_job(self, **changes: Any) -> Run:
        return attrs.evolve(self, job=attrs.evolve(self.job, **changes))

    def with_noise(self, **changes: Any) -> Run:
        return self.with_job(noise=attrs.evolve(self.job.noise, **changes))

    def tracking(self, f: Any) -> Run:
        dt = min(self.dt, self.grid.stops[-1] - self.grid.stops[0])
        return self.with_job(tracker=Tracker.of(f, self.job.sde, self.grid.stops[0], self.x, dt))

    def valued(self, f: Any, paths: int, failed: Any) -> Run:
        """A run of so many paths that each give `f`, or else `failed`."""
        failed = None if failed is None else arguments.finite_array("failed", failed)
        return attrs.evolve(self.tracking(f), paths=paths, failed=failed)

    def following(self, increments: Any, paths: int | None) -> tuple[Run, int]:
        """A run along these Brownian increments, and the number of paths that they hold."""
        shape = self.grid.length, *self.job.sde.noise_shape(self.x)
        noise = SuppliedNoise.of(increments, shape, self.job.integrator.uses_area)
        if paths not in (None, rows := len(noise.table.dw)):
            raise ValueError(f"There are {paths:,} paths, but increments for {rows:,}.")
        return self.with_job(noise=noise), rows

    def branch(self, number: int, paths: int) -> Run:
        """A run whose paths are independent of this one's, and of its other branches'."""
        seed = stream_key(self.seed, _BRANCHES + number)[0] % 2**63
        noise = DrawnNoise.of(seed, self.job.integrator.uses_area)
        run = self.with_job(noise=noise, starts=self.job.starts.reseeded(seed, paths))
        return attrs.evolve(run, seed=seed, paths=paths)

    def refined(self, factor: int) -> Run:
        return attrs.evolve(self, grid=self.grid.refined(factor), dt=self.dt / factor)

    def coupled(self, factor: int) -> tuple[Run, Run]:
        """A run with shorter steps, and one with these, along the same Brownian paths."""
        return self.refined(factor), self.with_noise(parts=(None,) * factor)

    def through_steps(self, steps: np.ndarray) -> Run:
        """The same steps, from a run with one stretch, with a stop after each of these."""
        stops = np.interp(steps, [0, self.grid.length], self.grid.stops)
        return attrs.evolve(self, grid=Grid(stops, steps), kept=range(len(steps)))
