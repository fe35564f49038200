"""Paths that are ready to start, and the ways to run them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import attrs
import numpy as np

from mcframe.core.chunks import Runner, thread_count
from mcframe.core.compiler import Program
from mcframe.core.errors import warn
from mcframe.core.memory import new_output, require_memory
from mcframe.core.random import stream_key
from mcframe.core.state import State
from mcframe.sde import loop
from mcframe.sde.functionals.tracking import Tracker
from mcframe.sde.grid import Grid
from mcframe.sde.noise import DrawnNoise
from mcframe.sde.paths import Paths
from mcframe.sde.recorders import Recorder, Saving, Valuing

# A round is as many paths as are held at once. It depends on the problem alone, never on the
# machine, so that sums have one order.
ROUND_PATHS, ROUND_NUMBERS = 2**18, 2**21
_BRANCHES = 16  # the first purpose of the streams that give seeds to other runs

Values = Callable[[range], np.ndarray]  # of some paths, shaped (path, time, ...)


@attrs.frozen(eq=False)
class Run:
    job: loop.Job
    x: Any  # one state
    grid: Grid
    kept: range  # of the stops
    paths: int  # the most that will be asked for
    seed: int
    dt: float
    threads: int | None
    progress: bool | None
    failed: Any = None  # what a path that fails counts as

    @property
    def lanes(self) -> int:
        return loop.lanes_for(self.paths, self.x, self.job.sde.noise_shape(self.x))

    @property
    def value_shape(self) -> tuple[int, ...]:
        return len(self.kept), *np.shape(self.job.tracker.like_value)

    @property
    def round(self) -> int:
        blocks = min(ROUND_PATHS, ROUND_NUMBERS // math.prod(self.value_shape)) // loop.LANES
        return max(blocks, 1) * loop.LANES

    def with_job(self, **changes: Any) -> Run:
        return attrs.evolve(self, job=attrs.evolve(self.job, **changes))

    def with_noise(self, **changes: Any) -> Run:
        return self.with_job(noise=attrs.evolve(self.job.noise, **changes))

    def tracking(self, f: Any) -> Run:
        dt = min(self.dt, self.grid.stops[-1] - self.grid.stops[0])
        return self.with_job(tracker=Tracker.of(f, self.job.sde, self.grid.stops[0], self.x, dt))

    def branch(self, number: int, paths: int) -> Run:
        """A run whose paths are independent of this one's, and of its other branches'."""
        seed = stream_key(self.seed, _BRANCHES + number)[0] % 2**63
        noise = DrawnNoise.of(seed, self.job.integrator.uses_area)
        run = self.with_job(noise=noise, starts=self.job.starts.reseeded(seed, paths))
        return attrs.evolve(run, seed=seed, paths=paths, progress=False)

    def refined(self, factor: int) -> Run:
        return attrs.evolve(self, grid=self.grid.refined(factor), dt=self.dt / factor)

    def coupled(self, factor: int) -> tuple[Run, Run]:
        """A run with shorter steps, and one with these, along the same Brownian paths."""
        coarse = self.with_noise(parts=(None,) * factor)
        return self.refined(factor), attrs.evolve(coarse, progress=False)

    def through_steps(self, steps: np.ndarray) -> Run:
        """The same steps, from a run with one stretch, with a stop after each of these."""
        stops = np.interp(steps, [0, self.grid.length], self.grid.stops)
        return attrs.evolve(self, grid=Grid(stops, steps), kept=range(len(steps)))

    @contextmanager
    def recording(
        self, kind: type[Recorder], rows: int, shape: tuple[int, ...], *more: Any, total: int = 0
    ) -> Iterator[Callable[[range], tuple[np.ndarray, np.ndarray]]]:
        """A function that runs some paths, and gives their entries and when they failed.

        Its arrays are overwritten by its next call. A range starts at a whole block. `total` is
        how many paths the progress bar waits for, if they are more than the rows.
        """
        out, failed_at, window = (
            new_output((rows, *shape)),
            np.empty(rows),
            State(first=0, column=0, step=0),
        )
        tables = State.wrapping({"x": out}, 2), State.wrapping({"failed_at": failed_at}, 1)
        job = attrs.evolve(self.job, recorder=kind(*tables, window, self.kept.start, *more))
        lanes, length = self.lanes, self.grid.length
        if self.paths * length >= 2**62:
            raise ValueError(f"{self.paths:,} paths of {length:,} steps would never end.")
        workers = min(thread_count(self.threads), -(-rows // lanes))
        blocks, size = loop.new_block(job, self.x, lanes), State(paths=0, length=length)
        arguments = blocks.repeat(workers), self.grid.as_state(), size, job
        program = Program(loop.advance, *arguments, counters=3)
        steps = -(-max(total, rows) // lanes) * length
        with Runner(program, steps, self.threads, self.progress) as runner:

            def record(paths: range) -> tuple[np.ndarray, np.ndarray]:
                window.first, size.paths = paths.start, paths.stop
                runner.run(range(paths.start // lanes, -(-paths.stop // lanes)), length)
                return out[: len(paths)], failed_at[: len(paths)]

            yield record

    @contextmanager
    def valuing(self, rows: int, total: int) -> Iterator[Values]:
        """A function that gives the values of up to `rows` paths at a time."""
        like = self.job.tracker.like_value
        stand_in = np.full(np.shape(like), 0.0 if self.failed is None else self.failed)[()]
        with self.recording(Valuing, rows, self.value_shape, stand_in, total=total) as record:

            def values(paths: range) -> np.ndarray:
                out, failed_at = record(paths)
                if self.failed is None and failed_at.min() < math.inf:
                    found = _failures(failed_at, paths)
                    raise FloatingPointError(f"{found} Or say what they count as, with failed=.")
                return out

            yield values

    def values(self) -> np.ndarray:
        """Those of all the paths."""
        size = 8 * self.paths * (math.prod(self.value_shape) + 1)
        require_memory(size, f"The values of {self.paths:,} paths", "Call estimate instead.")
        with self.valuing(self.paths, self.paths) as values:
            return values(range(self.paths))

    def saved(self, every_step: bool, keep_increments: bool) -> Paths:
        saves = self.grid.length + 1 if every_step else len(self.kept)
        names = ("dw", "dh")[: keep_increments * (1 + self.job.integrator.uses_area)]
        noise_shape = self.paths, self.grid.length, *self.job.sde.noise_shape(self.x)
        require_memory(
            8 * (self.paths * (saves * self.x.size + 2) + len(names) * math.prod(noise_shape)),
            f"{self.paths:,} paths at {saves:,} times",
            "Keep fewer times with save_at=, or call estimate, which keeps no paths.",
        )
        kept = {name: new_output(noise_shape) for name in names}
        options = every_step, State.wrapping(kept, free_axes=2) if kept else None
        with self.recording(Saving, self.paths, (saves, *self.x.shape), *options) as record:
            x, failed_at = record(range(self.paths))
        if failed_at.min() < math.inf:
            found = _failures(failed_at, range(self.paths))
            warn(f"{found} They are NaN from then on: see Paths.failed.")
        failed_at[failed_at == math.inf] = math.nan
        stops = self.grid.stops
        times = functools.partial(np.linspace, *stops, saves) if every_step else None
        times_kept = stops[self.kept.start : self.kept.stop].copy
        return Paths(x, failed_at, self.seed, self.dt, times or times_kept, **kept)


def _failures(failed_at: np.ndarray, paths: range) -> str:
    return (
        f"{np.count_nonzero(failed_at < math.inf):,} of {paths.stop:,} paths failed: path "
        f"{paths[int(failed_at.argmin())]} stopped being finite at t = {failed_at.min():.6g}. "
        "Try a shorter dt, and check that the drift and the diffusion are defined wherever a "
        "step can land."
    )
