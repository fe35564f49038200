"""Runs chains."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs

from mcframe.core import arguments
from mcframe.core.memory import require_memory
from mcframe.core.running import Course, joined
from mcframe.mcmc import launching, stopping
from mcframe.mcmc.kernel import Kernel, require_kernel
from mcframe.mcmc.kernels.ensemble import Ensemble
from mcframe.mcmc.kernels.ensemble.launching import launch_walkers
from mcframe.mcmc.reviewing import reviewed
from mcframe.mcmc.running import Sampled
from mcframe.mcmc.storage.fingerprint import other_default, require_same_target
from mcframe.mcmc.storage.resuming import resumed
from mcframe.mcmc.trace import Trace
from mcframe.targets.target import Target


class Sampler:
    """Draws from a target by repeating a kernel.

    With no kernel, each run chooses one that tunes itself, which `Trace.kernel` then shows. It is
    `NUTS()` where there is an exact gradient, unless walls or jumps make that useless.
    """

    def __init__(self, target: Target, kernel: Kernel | None = None) -> None:
        arguments.instance_of("target", target, Target)
        if not hasattr(type(target), "dim") and not hasattr(target, "dim"):
            raise TypeError(f"{type(target).__name__} needs a dim. Add one, such as `dim = 2`.")
        if kernel is not None:
            require_kernel("kernel", kernel)
            launching.fitted(kernel, target)
        self.target, self.kernel = target, kernel

    def __repr__(self) -> str:
        return f"Sampler({self.target!r}, {self.kernel!r})"

    def run(
        self,
        draws: int = 1000,
        *,
        chains: int = 4,
        warmup: int | None = None,
        init: Any = None,
        thin: int = 1,
        seed: int | None = None,
        threads: int | None = None,
        executor: Any = None,
        checkpoint: Any = None,
        progress: bool | None = None,
    ) -> Trace:
        """Warm each chain up, then keep `draws` of its points.

        Args:
            draws: How many points to keep from each chain.
            chains: How many independent chains to run. An `Ensemble` has many walkers in each.
            warmup: Steps that tune the kernel and are dropped. The kernel chooses by default.
            init: One point, or one for each chain. For a Model a point is a dict, which may leave
                parameters out. By default, starts are dispersed. An `Ensemble` also takes one for
                each walker.
            thin: Keep the last of every `thin` steps.
            seed: Fixes the result, whatever the threads. `Trace.seed` records a fresh one.
            threads: By default, all cores.
            executor: A `dask.distributed.Client` or a `concurrent.futures.Executor` to run on.
            checkpoint: A folder in which the run is saved as it goes. Repeat the call to carry on.
            progress: Whether to show a bar. By default, long runs do.
        """
        with Course(threads, executor, checkpoint, progress) as course:
            self._run(course, draws, chains, warmup, init, thin, seed)
        return reviewed(course.result)

    def extend(
        self,
        trace: Trace,
        draws: int,
        *,
        threads: int | None = None,
        executor: Any = None,
        checkpoint: Any = None,
        progress: bool | None = None,
    ) -> Trace:
        """A new trace with `draws` more in each chain: the very one that a longer run gives."""
        arguments.instance_of("trace", trace, Trace)
        draws = arguments.whole_number("draws", draws)
        trace = resumed(trace, self.target, self.kernel)
        with Course(threads, executor, checkpoint, progress) as course:
            call = dict(call="extend", draws=draws, done=trace.run.done, ends=trace.run.states.x)
            course.seed_for(trace.seed, call | dict(kernel=self.kernel), target=self.target)
            _extend(trace, draws, course)
        return reviewed(course.result)

    def run_until(
        self,
        f: Callable[[Any], Any] | None,
        stderr: Any,
        *,
        max_draws: int = 1_000_000,
        chains: int = 4,
        warmup: int | None = None,
        init: Any = None,
        thin: int = 1,
        seed: int | None = None,
        threads: int | None = None,
        executor: Any = None,
        checkpoint: Any = None,
        progress: bool | None = None,
    ) -> Trace:
        """Run until `trace.estimate(f)` is reliable and its standard error is `stderr` or less.

        For an array-valued `f`, `stderr` is one number, or one for each component. If `max_draws`
        in each chain don't suffice, it warns and returns them. The rest is as for `run`.
        """
        wanted = arguments.finite_array("stderr", stderr)
        if not (wanted > 0).all():
            raise ValueError(f"stderr must be positive, not {stderr!r}.")
        max_draws = arguments.whole_number("max_draws", max_draws)
        call = dict(call="run_until", f=f, stderr=wanted, max_draws=max_draws)
        with Course(threads, executor, checkpoint, progress) as course:
            draws = min(stopping.FIRST_DRAWS, max_draws)
            self._run(course, draws, chains, warmup, init, thin, seed, **call)
            while more := stopping.more_draws(course.result, f, wanted, max_draws):
                _extend(course.result, more, course)
        return reviewed(course.result)

    def _run(
        self,
        course: Course,
        draws: int,
        chains: int,
        warmup: int | None,
        init: Any,
        thin: int,
        seed: int | None,
        **call: Any,
    ) -> None:
        """Leaves the trace as the course's result."""
        draws, thin = arguments.whole_number("draws", draws), arguments.whole_number("thin", thin)
        chains = arguments.whole_number("chains", chains)
        dim = arguments.whole_number("dim", self.target.dim)
        if warmup is not None:
            warmup = arguments.whole_number("warmup", warmup, least=0)
        require_memory(256 * chains * (dim + 2), f"{chains:,} chains", "Run fewer, for longer.")
        call |= dict(dim=dim, draws=draws, chains=chains, warmup=warmup, init=init, thin=thin)
        seed = course.seed_for(seed, call | dict(kernel=self.kernel), target=self.target)
        if isinstance(self.kernel, Ensemble):
            run = launch_walkers(self.target, self.kernel, init, chains, thin, seed, course.workers)
        else:
            options = init, chains, warmup, thin, seed, course.threads
            run = launching.launch(self.target, self.kernel, *options)
            if self.kernel is None and course.checkpoint is not None:
                first = other_default(run.kernel, course.checkpoint)
                run = run if first is None else launching.launch(self.target, first, *options)
        if warmup is None:
            warmup = arguments.whole_number("warmup", run.kernel.default_warmup(dim), least=0)
        if course.checkpoint is not None:
            require_same_target(run, course.checkpoint)

        def trace(new: Sampled) -> Trace:
            return Trace(new.draws, new.stats, seed, warmup, thin, new.run)

        course.keep(trace(run.sample(warmup, draws, course, trace)))


def _extend(trace: Trace, draws: int, course: Course) -> None:
    def longer(new: Sampled) -> Trace:
        stats = {k: joined([old, new.stats[k]], course.folder) for k, old in trace.stats.items()}
        rows = joined([trace.draws, new.draws], course.folder)
        return attrs.evolve(trace, draws=rows, stats=stats, run=new.run)

    course.keep(longer(trace.run.sample(trace.warmup, draws, course, longer)))
