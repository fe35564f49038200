"""Self-normalised importance sampling."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mcframe.analysis import Estimate, WeightedDraws
from mcframe.core import arguments, memory
from mcframe.core.compiler import Program
from mcframe.core.components import cleaned
from mcframe.core.random import Stream, stream_key
from mcframe.core.running.chunks import run_each, thread_count
from mcframe.core.running.mapping import mapped
from mcframe.core.state import State
from mcframe.mcmc.density import Density
from mcframe.mcmc.nans import warn_of_nans
from mcframe.mcmc.proposals.distributions import Distribution, as_distribution
from mcframe.mcmc.proposals.pairing import missed_point, require_same_space
from mcframe.targets.model import Model
from mcframe.targets.quantities import per_draw
from mcframe.targets.target import Target

BLOCK = 256  # draws that share a random stream


class ImportanceSample(WeightedDraws):
    """What `importance_sample` returns.

    Wherever a method takes `values`, it also takes a function of one draw: of `x`, or for a Model
    of `p`.
    """

    def __init__(self, target: Target, draws: Any, log_weights: Any, seed: int) -> None:
        super().__init__(draws, log_weights)
        self.target, self.seed = target, seed

    def estimate(self, f: Callable[[Any], Any] | None = None) -> Estimate:
        """The target's mean of `f(x)`, or of x itself."""
        return self.mean(f)  # type: ignore[arg-type]

    def _estimate(self, values: Any, analyses: Sequence[Any], shape: Any = ()) -> Estimate:
        target = self.target
        if values is None and isinstance(target, Model):
            raise TypeError("For a Model, say what to estimate, such as `lambda p: p.mu`.")
        if callable(values):
            rows = self.draws[self._live]  # it needn't be defined outside the target's support
            live = (
                per_draw(target, values, rows)
                if isinstance(target, Model)
                else mapped(values, rows)
            )
            live = np.stack(live, axis=1) if isinstance(live, tuple) else live
            values = np.zeros((len(self.draws), *live.shape[1:]))
            values[self._live] = live
        return super()._estimate(values, analyses, shape)


def importance_sample(
    target: Target,
    proposal: Any,
    draws: int = 100_000,
    *,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> ImportanceSample:
    """Independent draws from a proposal, weighted by the target's density over the proposal's.

    Args:
        target: Its density needn't be normalised, and may be noisy. A Model's draws are of its
            unconstrained vector.
        proposal: A frozen `scipy.stats` distribution, or an object with the methods
            `sample(self, rng)` and `log_density(self, x)`. Give it heavier tails than the target.
        draws: How many.
        seed: Fixes the result, whatever the threads. More draws leave the first ones as they are.
        threads: By default, all cores.
        progress: Whether to show a bar. By default, long runs do.
    """
    arguments.instance_of("target", target, Target)
    draws, seed = arguments.whole_number("draws", draws, least=2), arguments.chosen_seed(seed)
    law, dim = as_distribution(proposal), arguments.whole_number("dim", target.dim)
    memory.require_memory(8 * draws * (dim + 4), f"{draws:,} draws", "Take fewer.")
    like = np.zeros(dim, int if target.discrete else float)
    require_same_space(law, like)
    x = law.draw(np.random.default_rng(seed), like)

    def trial(candidate: Target) -> list[float]:
        return [
            Density(candidate, Density.new_log(x), rng=np.random.default_rng(0)).at(x).log_density
        ]

    density = Density(cleaned(target, trial), Density.new_log(x))
    if (missed := missed_point(law, density, like)) is not None:
        raise ValueError(
            f"The proposal has no mass at x = {missed}, where the target has some, so every "
            "estimate would be biased. Use a wider distribution."
        )

    blocks, workers = -(-draws // BLOCK), thread_count(threads)
    out = State(x=like, log_weight=0.0).empty_batch(blocks * BLOCK)
    scratch = State(rng=Stream.unseeded(), log=Density.new_log(x)).repeat(workers)
    program = Program(_weigh, out, scratch, stream_key(seed), law, density, counters=3)
    run_each(program, blocks, threads, progress)
    warn_of_nans(density.target, scratch.log)
    return ImportanceSample(density.target, out.x[:draws], out.log_weight[:draws], seed)


def _weigh(
    out: State,
    scratch: State,
    key: tuple[int, ...],
    law: Distribution,
    model: Density,
    worker: int,
    start: int,
    stop: int,
) -> None:
    own = scratch[worker].copy()  # a local copy can live in registers
    target = Density(model.target, own.log, rng=own.rng)
    for block in range(start, stop):
        own.rng.restart(key, block)
        for i in range(block * BLOCK, (block + 1) * BLOCK):
            row = out[i]
            x, log_proposal = law.draw_with_density(own.rng, row.x)
            log_density = target.at(x).log_density
            row.x = x
            row.log_weight = log_density - log_proposal if log_density > -math.inf else -math.inf
    scratch[worker] = own
