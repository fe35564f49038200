"""Runs chains."""

from __future__ import annotations

import itertools
from collections.abc import Callable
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
from mcframe.mcmc import loop, starting, stopping
from mcframe.mcmc.density import Density
from mcframe.mcmc.kernel import Kernel, family, require_kernel
from mcframe.mcmc.kernels.metropolis import MetropolisHastings
from mcframe.mcmc.proposals.langevin import Langevin
from mcframe.mcmc.proposals.random_walk import RandomWalk
from mcframe.mcmc.trace import Trace
from mcframe.targets.noisy import NoisyTarget
from mcframe.targets.target import Target, has_own_gradient

_UNSEEDED = Stream.unseeded()


class Sampler:
    """Draws from a target by repeating a kernel.

    With no kernel, it is Metropolis-Hastings with a proposal that tunes itself: `Langevin` if
    the target has a gradient, and else `RandomWalk`.
    """

    def __init__(self, target: Target, kernel: Kernel | None = None) -> None:
        arguments.instance_of("target", target, Target)
        if not hasattr(target, "dim"):
            raise TypeError(f"{type(target).__name__} needs a dim. Add one, such as `dim = 2`.")
        if kernel is None:
            kernel = MetropolisHastings(Langevin() if has_own_gradient(target) else RandomWalk())
        require_kernel("kernel", kernel)
        _require_fit(target, kernel)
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
        return _reviewed(self._run(draws, chains, warmup, init, thin, seed, threads, progress))

    def extend(
        self, trace: Trace, draws: int, *, threads: int | None = None, progress: bool | None = None
    ) -> Trace:
        """A new trace with `draws` more in each chain: the very one that a longer run gives."""
        arguments.instance_of("trace", trace, Trace)
        draws, run = arguments.whole_number("draws", draws), trace.run
        if self.target.dim != trace.draws.shape[2]:
            raise ValueError("The trace is from another target, whose dim differs.")
        if repr(kernel := cleaned(self.kernel)) != repr(run.kernel):
            raise ValueError(f"The trace was made by {run.kernel!r}, not by {kernel!r}.")
        density = self._density(run.states.x[0], run.density.gradients)
        density = attrs.evolve(density, interpret=run.density.interpret)
        if not _is_same_target(density, run):
            raise ValueError("The trace is from another target, or its data have changed since.")
        trace = attrs.evolve(trace, run=attrs.evolve(run, density=density, kernel=kernel))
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
        while (factor := stopping.shortfall(found := trace.estimate(f, quiet=True), wanted)) > 1:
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
        dim, discrete = arguments.whole_number("dim", self.target.dim), bool(self.target.discrete)
        kernel = cleaned(self.kernel)
        warmup = kernel.default_warmup(dim) if warmup is None else warmup
        warmup = arguments.whole_number("warmup", warmup, least=0)
        _require_memory(chains, draws, dim + 2)

        if init is None:
            guesses = starting.dispersed_starts(seed, chains, dim, discrete)
        else:
            guesses = iter([starting.given_starts(init, chains, dim, discrete)])
        x = (guess := next(guesses))[0]
        density = self._density(x, any(part.uses_gradient for part in family(kernel)))
        first_state = kernel.start(density.with_gradients(bool(kernel.uses_gradient)), x)
        guesses = itertools.chain([guess], guesses)
        density, points = starting.checked_start(density, x, guesses, init is not None, seed)

        states = _first_states(points, first_state)
        density = density.with_gradients(bool(kernel.uses_gradient))
        example = State(x=x, stats=State(lp=0.0, **kernel.statistics(first_state)))
        run = _Run(density, kernel, states, example, seed, thin)
        out = run.sample(warmup, draws, threads, progress)
        return Trace(out.x, out.stats.as_dict(), seed, warmup, thin, run)

    def _density(self, x: np.ndarray, gradients: bool) -> Density:
        def trial(target: Target) -> list[Any]:
            if isinstance(target, NoisyTarget):
                return [target.log_estimate(x.copy(), np.random.default_rng(0))]
            methods = [target.log_density] + [target.gradient] * has_own_gradient(target)
            return [method(x.copy()) for method in methods]

        return Density(cleaned(self.target, trial), Density.new_log(x), gradients)


@attrs.frozen(eq=False)
class _Run:
    """Chains under way."""

    density: Density
    kernel: Kernel
    states: State
    draw: State  # an example of what is kept
    seed: int
    thin: int

    @property
    def numbers_per_draw(self) -> int:
        return sum(leaf.size for leaf in self.draw.leaves())

    def sample(self, warmup: int, draws: int, threads: int | None, progress: bool | None) -> State:
        chains, length = len(self.states.x), warmup + draws * self.thin
        _require_memory(chains, draws, self.numbers_per_draw)
        out = self.draw.empty_batch(chains, draws)
        schedule = State(warmup=warmup, thin=self.thin, length=length)
        parts = self.states, out, schedule, stream_key(self.seed), self.kernel, self.density
        program = Program(loop.advance, *parts, counters=3)
        with Runner(program, chains * length, threads, progress) as runner:
            runner.run(range(chains), length)
        return out


def _first_states(points: starting.Points, kernel_state: State) -> State:
    chains = len(points.x)
    fields: dict[str, Any] = {k: np.ascontiguousarray(v) for k, v in points._asdict().items()}
    fields["kernel"], fields["rng"] = kernel_state.repeat(chains), _UNSEEDED.repeat(chains)
    fields["log"] = Density.new_log(points.x[0]).repeat(chains)
    return State.wrapping({**fields, "seeded": np.zeros(chains, bool)}, free_axes=1)


def _require_memory(chains: int, draws: int, numbers: int) -> None:
    arguments.require_memory(
        8 * chains * (draws + 32) * numbers,
        f"{chains:,} chains of {draws:,} draws",
        "Keep fewer draws, with thin= to take as many steps.",
    )


def _require_fit(target: Target, kernel: Kernel) -> None:
    """Refuse a pairing that would sample the wrong law."""
    if isinstance(target, NoisyTarget):
        for part in reversed(list(family(kernel))):
            if part.uses_gradient or part.needs_exact_density:
                raise TypeError(
                    f"A NoisyTarget has no exact density or gradient, which {part!r} needs. Use "
                    "MetropolisHastings with a proposal such as RandomWalk()."
                )
    if kernel.parts():
        updated = kernel.updated(arguments.whole_number("dim", target.dim))
        if not updated.all():
            raise ValueError(
                f"No block updates x{np.flatnonzero(~updated).tolist()}, which would stay where "
                "it starts. Put every coordinate in a block."
            )


def _is_same_target(density: Density, run: _Run) -> bool:
    x = run.states.x
    if density.noisy or run.density.noisy:  # only with the same random numbers can they agree
        now, then = (starting.Estimator(d, 0, 1)(x).log_density for d in (density, run.density))
    else:
        now, then = starting.Evaluator(density, x[0])(x).log_density, run.states.log_density
    return np.allclose(now, then, rtol=1e-9, atol=1e-9)


def _extended(trace: Trace, draws: int, threads: int | None, progress: bool | None) -> Trace:
    chains, before, _ = trace.draws.shape
    _require_memory(chains, before + 2 * draws, trace.run.numbers_per_draw)
    run = attrs.evolve(trace.run, states=trace.run.states.copy())
    more = run.sample(0, draws, threads, progress)
    stats = {k: np.concatenate([v, getattr(more.stats, k)], 1) for k, v in trace.stats.items()}
    return attrs.evolve(trace, draws=np.concatenate([trace.draws, more.x], 1), stats=stats, run=run)


def _reviewed(trace: Trace) -> Trace:
    """Warn of whatever went wrong."""
    log = trace.run.states.log
    if count := log.count.sum():
        warn(
            f"The target gave NaN at {count:,} points, which were rejected; the first was "
            f"x = {log.first[np.flatnonzero(log.count)[0]]}. If such points are outside the "
            "support, return -inf there. If not, the draws are from the wrong distribution."
        )
    diagnose(trace.draws)
    for message in dict.fromkeys(trace.run.kernel.warnings(trace.stats)):
        warn(message)
    return trace
