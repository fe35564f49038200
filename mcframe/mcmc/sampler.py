"""Runs chains."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.analysis import diagnose
from mcframe.core import arguments
from mcframe.core.errors import warn
from mcframe.mcmc import launching, stopping
from mcframe.mcmc.kernel import Kernel, require_kernel
from mcframe.mcmc.nans import warn_of_nans
from mcframe.mcmc.resuming import resumed
from mcframe.mcmc.running import require_memory
from mcframe.mcmc.trace import Trace
from mcframe.targets.naming import column_names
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
        progress: bool | None = None,
    ) -> Trace:
        """Warm each chain up, then keep `draws` of its points.

        Args:
            draws: How many points to keep from each chain.
            chains: How many independent chains to run.
            warmup: Steps that tune the kernel and are dropped. The kernel chooses by default.
            init: One point, or one for each chain. For a Model a point is a dict, which may leave
                parameters out. By default, starts are dispersed.
            thin: Keep the last of every `thin` steps.
            seed: Fixes the result, whatever the threads. `Trace.seed` records a fresh one.
            threads: By default, all cores.
            progress: Whether to show a bar. By default, long runs do.
        """
        return _reviewed(self._run(draws, chains, warmup, init, thin, seed, threads, progress))

    def extend(
        self, trace: Trace, draws: int, *, threads: int | None = None, progress: bool | None = None
    ) -> Trace:
        """A new trace with `draws` more in each chain: the very one that a longer run gives."""
        arguments.instance_of("trace", trace, Trace)
        draws = arguments.whole_number("draws", draws)
        trace = resumed(trace, self.target, self.kernel)
        return _reviewed(_extended(trace, draws, threads, progress))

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
        draws = min(stopping.FIRST_DRAWS, max_draws)
        trace = self._run(draws, chains, warmup, init, thin, seed, threads, progress)
        while True:
            found = trace.estimate(f, quiet=True)
            factor = stopping.shortfall(found, wanted, trace.kernel.needs_more_draws(trace.stats))
            if factor <= 1:
                break
            if draws == max_draws:
                warn(
                    f"max_draws = {max_draws:,} ran out before a standard error of {stderr} could "
                    f"be vouched for; the estimate is {found}. Raise max_draws, or use a kernel "
                    "that mixes faster. Sampler.extend carries on from this trace."
                )
                break
            more = min(stopping.next_length(draws, factor), max_draws) - draws
            trace, draws = _extended(trace, more, threads, progress), draws + more
        return _reviewed(trace)

    def _run(
        self,
        draws: int,
        chains: int,
        warmup: int | None,
        init: Any,
        thin: int,
        seed: int | None,
        threads: int | None,
        progress: bool | None,
    ) -> Trace:
        draws, thin = arguments.whole_number("draws", draws), arguments.whole_number("thin", thin)
        chains, seed = arguments.whole_number("chains", chains), arguments.chosen_seed(seed)
        dim = arguments.whole_number("dim", self.target.dim)
        if warmup is not None:
            warmup = arguments.whole_number("warmup", warmup, least=0)
        require_memory(chains, draws, dim + 2)
        run = launching.launch(self.target, self.kernel, init, chains, warmup, thin, seed, threads)
        if warmup is None:
            warmup = arguments.whole_number("warmup", run.kernel.default_warmup(dim), least=0)
        return Trace(*run.sample(warmup, draws, threads, progress), seed, warmup, thin, run)


def _extended(trace: Trace, draws: int, threads: int | None, progress: bool | None) -> Trace:
    chains, before, _ = trace.draws.shape
    require_memory(chains, before + 2 * draws, trace.run.numbers_per_draw)
    run = attrs.evolve(trace.run, states=trace.run.states.copy())
    rows, more = run.sample(0, draws, threads, progress)
    stats = {k: np.concatenate([v, more[k]], 1) for k, v in trace.stats.items()}
    return attrs.evolve(trace, draws=np.concatenate([trace.draws, rows], 1), stats=stats, run=run)


def _reviewed(trace: Trace) -> Trace:
    """Warn of whatever went wrong."""
    target = trace.run.density.target
    warn_of_nans(target, trace.run.states.log)
    diagnose(trace.draws, column_names(target))
    for message in dict.fromkeys(trace.run.kernel.warnings(trace.stats)):
        warn(message)
    return trace
