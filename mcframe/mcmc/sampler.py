"""Runs chains."""

from __future__ import annotations

import itertools
from typing import Any

import attrs
import numpy as np

from mcframe.analysis import diagnose
from mcframe.core import arguments
from mcframe.core.chunks import Runner
from mcframe.core.compiler import Program
from mcframe.core.components import cleaned
from mcframe.core.errors import warn
from mcframe.core.random import Stream, stream_key
from mcframe.core.state import State
from mcframe.mcmc import loop, starting
from mcframe.mcmc.density import Density
from mcframe.mcmc.gradient_check import check_gradient
from mcframe.mcmc.kernel import Kernel
from mcframe.mcmc.kernels.metropolis import MetropolisHastings
from mcframe.mcmc.proposal import Proposal
from mcframe.mcmc.proposals.langevin import Langevin
from mcframe.mcmc.proposals.random_walk import RandomWalk
from mcframe.mcmc.trace import Trace
from mcframe.targets.target import Target, has_own_gradient


class Sampler:
    """Draws from a target by repeating a kernel.

    With no kernel, it is Metropolis-Hastings with a proposal that tunes itself: `Langevin` if
    the target has a gradient, and else `RandomWalk`.
    """

    def __init__(self, target: Target, kernel: Kernel | None = None) -> None:
        arguments.instance_of("target", target, Target)
        if not hasattr(target, "dim"):
            raise TypeError(f"{type(target).__name__} needs a dim. Add one, such as `dim = 2`.")
        if isinstance(kernel, Proposal):
            raise TypeError(f"A proposal is not a kernel. Pass MetropolisHastings({kernel!r}).")
        if kernel is None:
            kernel = MetropolisHastings(Langevin() if has_own_gradient(target) else RandomWalk())
        arguments.instance_of("kernel", kernel, Kernel)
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
            init: One point, or one for each chain. By default, starts are dispersed.
            thin: Keep the last of every `thin` steps.
            seed: Fixes the result, whatever the threads. `Trace.seed` records a fresh one.
            threads: By default, all cores.
            progress: Whether to show a bar. By default, long runs do.
        """
        draws, thin = arguments.whole_number("draws", draws), arguments.whole_number("thin", thin)
        chains, seed = arguments.whole_number("chains", chains), arguments.chosen_seed(seed)
        dim, discrete = arguments.whole_number("dim", self.target.dim), bool(self.target.discrete)
        kernel = cleaned(self.kernel)
        warmup = kernel.default_warmup(dim) if warmup is None else warmup
        warmup = arguments.whole_number("warmup", warmup, least=0)
        _require_memory(chains, draws, dim + 2)

        if init is None:
            guesses = starting.dispersed_starts(seed, chains, dim, discrete)
        else:
            guesses = iter([starting.given_starts(init, chains, dim, discrete)])
        guess = next(guesses)
        density = self._density(guess[0], bool(kernel.uses_gradient))
        first_state = kernel.start(density, guess[0])
        evaluate = starting.Evaluator(density, guess[0])
        points = starting.first_points(
            evaluate, itertools.chain([guess], guesses), init is not None
        )
        checked = starting.verified(density, points.x[0], points.log_density[0])
        if checked is not density:
            density, evaluate = checked, starting.Evaluator(checked, guess[0])
            points = evaluate(points.x)
        if density.gradients and has_own_gradient(self.target):
            check_gradient(evaluate, points.x[0])

        states = State(
            x=guess[0],
            log_density=0.0,
            gradient=np.zeros(dim),
            kernel=first_state,
            rng=Stream.unseeded(),
            seeded=False,
            log=Density.new_log(guess[0]),
        ).repeat(chains)
        states.x, states.log_density, states.gradient = points
        run = _Run(density, kernel, states, seed, thin)
        return _finished(run, run.sample(warmup, draws, threads, progress), warmup)

    def extend(
        self, trace: Trace, draws: int, *, threads: int | None = None, progress: bool | None = None
    ) -> Trace:
        """A new trace with `draws` more in each chain: the very one that a longer run gives."""
        arguments.instance_of("trace", trace, Trace)
        draws, run = arguments.whole_number("draws", draws), trace.run
        chains, before, dim = trace.draws.shape
        _require_memory(chains, before + 2 * draws, dim + len(trace.stats))
        density = self._density(run.states.x[0], run.density.gradients)
        density = attrs.evolve(density, interpret=run.density.interpret)
        kernel = cleaned(self.kernel)
        if repr(kernel) != repr(run.kernel):
            raise ValueError(f"The trace was made by {run.kernel!r}, not by {kernel!r}.")
        now = starting.Evaluator(density, run.states.x[0])(run.states.x).log_density
        if not np.allclose(now, run.states.log_density, rtol=1e-9, atol=1e-9):
            raise ValueError("The trace is from another target, or its data have changed since.")
        run = attrs.evolve(run, density=density, kernel=kernel, states=run.states.copy())
        more = run.sample(0, draws, threads, progress)
        old = iter([trace.draws, *trace.stats.values()])
        joined = more.map(lambda new: np.concatenate([next(old), new], axis=1))
        return _finished(run, joined, trace.warmup)

    def _density(self, x: np.ndarray, gradients: bool) -> Density:
        def trial(target: Target) -> list[Any]:
            methods = [target.log_density] + [target.gradient] * has_own_gradient(target)
            return [method(x.copy()) for method in methods]

        return Density(cleaned(self.target, trial), Density.new_log(x), gradients)


@attrs.frozen(eq=False)
class _Run:
    """Chains under way."""

    density: Density
    kernel: Kernel
    states: State
    seed: int
    thin: int

    def sample(self, warmup: int, draws: int, threads: int | None, progress: bool | None) -> State:
        chains, length = len(self.states.x), warmup + draws * self.thin
        statistics = {"lp": 0.0, **self.kernel.statistics(self.states.kernel[0])}
        out = State(x=self.states.x[0], stats=State(**statistics)).empty_batch(chains, draws)
        schedule = State(warmup=warmup, thin=self.thin, length=length)
        parts = self.states, out, schedule, stream_key(self.seed), self.kernel, self.density
        program = Program(loop.advance, *parts, counters=3)
        with Runner(program, chains * length, threads, progress) as runner:
            runner.run(range(chains), length)
        return out


def _require_memory(chains: int, draws: int, numbers: int) -> None:
    arguments.require_memory(
        8 * chains * (draws + 32) * numbers,
        f"{chains:,} chains of {draws:,} draws",
        "Keep fewer draws, with thin= to take as many steps.",
    )


def _finished(run: _Run, out: State, warmup: int) -> Trace:
    log = run.states.log
    if count := log.count.sum():
        warn(
            f"The target gave NaN at {count:,} points, which were rejected; the first was "
            f"x = {log.first[np.flatnonzero(log.count)[0]]}. If such points are outside the "
            "support, return -inf there. If not, the draws are from the wrong distribution."
        )
    diagnose(out.x)
    return Trace(out.x, out.stats.as_dict(), run.seed, warmup, run.thin, run)
