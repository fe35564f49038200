"""Runs paths."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.analysis import Estimate, Moments
from mcframe.core import arguments
from mcframe.core.chunks import Runner, thread_count
from mcframe.core.compiler import Program
from mcframe.core.components import cleaned
from mcframe.core.errors import warn
from mcframe.core.mapping import example_result
from mcframe.core.memory import new_output, require_memory
from mcframe.core.random import stream_key
from mcframe.core.state import State
from mcframe.sde import loop
from mcframe.sde.coefficients import Coefficients, verified
from mcframe.sde.equation import SDE
from mcframe.sde.grid import Grid, interval, save_times
from mcframe.sde.integrator import Integrator
from mcframe.sde.integrators.euler import EulerMaruyama
from mcframe.sde.paths import Paths
from mcframe.sde.recorders import Averaging, Recorder, Saving
from mcframe.sde.starts import Starts, starts_from

ROUND = 2**14  # blocks whose moments are held at once; fixed, so that sums have one order
_EULER = EulerMaruyama()


class Simulator:
    """Simulates an SDE with a scheme, in steps no longer than `dt`."""

    def __init__(self, sde: SDE, integrator: Integrator = _EULER, *, dt: float) -> None:
        arguments.instance_of("sde", sde, SDE)
        arguments.instance_of("integrator", integrator, Integrator)
        if bool(sde.stratonovich) != bool(integrator.stratonovich):
            written, solved = ("Stratonovich", "Itô")[:: 1 if sde.stratonovich else -1]
            raise ValueError(
                f"{type(sde).__name__} is in {written}'s sense, but {type(integrator).__name__} "
                f"converges to {solved}'s solution. Choose another scheme, or convert the drift: "
                "Itô's is Stratonovich's plus half the diffusion times its derivative."
            )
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
        seed: int | None = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Paths:
        """Simulate paths and keep their states.

        Args:
            x0: One state, a number or a vector; or `PerPath(array or function of rng)`.
            t_end: Where the paths end.
            paths: How many. By default one, or one for each row of a `PerPath` array.
            t0: Where they begin.
            save_at: The times to keep, which paths step to exactly. By default, every step.
            seed: Fixes the result, whatever the threads. `Paths.seed` records a fresh one.
            threads: By default, all cores.
            progress: Whether to show a bar. By default, long runs do.
        """
        ends = interval(t0, t_end)
        times = None if save_at is None else save_times(save_at, *ends)
        run = self._prepared(x0, paths, ends if times is None else np.union1d(ends, times), seed, 1)
        saves = run.grid.length + 1 if times is None else len(times)
        require_memory(
            8 * run.paths * (saves * run.x.size + 2),
            f"{run.paths:,} paths at {saves:,} times",
            "Keep fewer times with save_at=, or call estimate, which keeps no paths.",
        )
        x, failed_at = new_output((run.paths, saves, *run.x.shape)), np.empty(run.paths)
        recorder = Saving(
            State.wrapping({"x": x}, free_axes=2),
            State.wrapping({"failed_at": failed_at}, free_axes=1),
            every_step=times is None,
            first_stop=int(times is not None and times[0] > ends[0]),
        )
        with run.runner(recorder, threads, progress) as runner:
            runner.run(range(run.blocks), run.grid.length)
        if failures := np.count_nonzero(failed_at < math.inf):
            found = _failures(failures, run.paths, int(failed_at.argmin()), failed_at.min())
            warn(f"{found} They are NaN from then on: see Paths.failed.")
        failed_at[failed_at == math.inf] = math.nan
        every_step = functools.partial(np.linspace, *ends, saves)
        return Paths(x, failed_at, run.seed, self.dt, every_step if times is None else times.copy)

    def estimate(
        self,
        f: Callable[[Any], Any],
        x0: Any,
        t_end: float,
        *,
        paths: int | None = None,
        t0: float = 0.0,
        failed: Any = None,
        seed: int | None = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Estimate:
        """The mean of f at `t_end`, in memory that doesn't grow with the number of paths.

        `f` takes one state and returns a number or an array. There are 100,000 paths by default.
        A path that fails is an error, unless `failed` gives the value that it counts as. The
        other arguments are those of `run`, and the same seed gives the same paths.
        """
        run = self._prepared(x0, paths, interval(t0, t_end), seed, 100_000)
        like = _example_value(f, run.x)
        value = np.full(
            like.shape, 0.0 if failed is None else arguments.finite_array("failed", failed)
        )
        rows = min(run.blocks, max(ROUND // like.size, 16))
        row = State(moments=np.zeros(7 * like.size), failures=0, failed_path=0, failed_at=0.0)
        table, total = row.empty_batch(rows), None
        with run.runner(Averaging(f, value[()], table), threads, progress) as runner:
            for first in range(0, run.blocks, rows):
                count = min(rows, run.blocks - first)
                runner.run(range(first, first + count), run.grid.length)
                if failed is None and table.failures[:count].any():
                    row = table[int(np.flatnonzero(table.failures[:count])[0])]
                    done = min((first + count) * run.lanes, run.paths)
                    found = _failures(
                        table.failures[:count].sum(), done, row.failed_path, row.failed_at
                    )
                    raise FloatingPointError(f"{found} Or say what they count as, with failed=.")
                blocks = np.moveaxis(table.moments[:count].reshape(count, *like.shape, 7), -1, 1)
                moments = Moments.of_blocks(blocks)
                total = moments if total is None else total + moments
        assert total is not None
        return total.estimate(dt=self.dt)

    def _prepared(self, x0: Any, paths: Any, stops: np.ndarray, seed: Any, default: int) -> _Run:
        seed = arguments.chosen_seed(seed)
        starts, x, paths = starts_from(x0, paths, seed)
        grid, paths = Grid.through(stops, self.dt), paths or default
        if paths * grid.length >= 2**62:
            raise ValueError(f"{paths:,} paths of {grid.length:,} steps would never end.")
        sde = Coefficients.of(self.sde, stops[0], x, stops[-1])
        integrator = cleaned(self.integrator)
        integrator.check(sde)
        sde = verified(sde, stops[0], x, min(self.dt, stops[-1] - stops[0]))
        lanes = loop.lanes_for(paths, x, sde.noise_shape(x))
        return _Run(sde, integrator, starts, x, grid, paths, lanes, seed)


@attrs.frozen(eq=False)
class _Run:
    """Paths that are ready to start."""

    sde: Coefficients
    integrator: Integrator
    starts: Starts
    x: Any  # one state
    grid: Grid
    paths: int
    lanes: int
    seed: int

    @property
    def blocks(self) -> int:
        return -(-self.paths // self.lanes)

    def runner(self, recorder: Recorder, threads: int | None, progress: bool | None) -> Runner:
        workers = min(thread_count(threads), self.blocks)
        blocks = loop.new_block(self.x, self.sde.noise_shape(self.x), self.lanes).repeat(workers)
        size = State(paths=self.paths, length=self.grid.length)
        key = stream_key(self.seed)
        job = loop.Job(self.sde, self.integrator, self.starts, recorder, key)
        program = Program(loop.advance, blocks, self.grid.as_state(), size, job, counters=3)
        return Runner(program, self.blocks * self.grid.length, threads, progress)


def _example_value(f: Callable[[Any], Any], x: Any) -> Any:
    try:
        return example_result(f, x)
    except (ArithmeticError, ValueError):  # such as log(x) at a start of 0, where no path ends
        return example_result(f, x + 0.5)


def _failures(count: int, paths: int, path: int, time: float) -> str:
    return (
        f"{count:,} of {paths:,} paths failed: path {path} stopped being finite at t = {time:.6g}. "
        "Try a shorter dt, and check that the drift and the diffusion are defined wherever a "
        "step can land."
    )
