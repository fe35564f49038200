"""Chains under way, and the settings that they were started with."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mcframe.core import memory
from mcframe.core.chunks import Runner
from mcframe.core.compiler import Program
from mcframe.core.random import Stream, stream_key
from mcframe.core.state import State
from mcframe.mcmc import loop
from mcframe.mcmc.density import Density
from mcframe.mcmc.kernel import Kernel
from mcframe.mcmc.starting import Points
from mcframe.targets.model import Model
from mcframe.targets.naming import shown
from mcframe.targets.quantities import constrained_rows

POINT_STATISTICS = {"proposal", "proposal_origin", "level_draws"}  # shown like the draws
_UNSEEDED = Stream.unseeded()


@attrs.frozen(eq=False)
class Run:
    """Chains under way. `sample` advances `states` in place."""

    density: Density
    kernel: Kernel
    states: State
    draw: State  # an example of what is kept
    seed: int
    thin: int
    scouts_gradients: int = 0  # spent before the chains started
    done: int = 0  # steps that each chain has taken, warm-up included

    @classmethod
    def starting_at(
        cls, points: Points, density: Density, kernel: Kernel, seed: int, thin: int = 1
    ) -> Run:
        chains, x = len(points.x), points.x[0]
        density = density.with_gradients(bool(kernel.uses_gradient))
        first = kernel.start(density, x)
        fields: dict[str, Any] = {k: np.array(v, order="C") for k, v in points._asdict().items()}
        fields["kernel"], fields["rng"] = first.repeat(chains), _UNSEEDED.repeat(chains)
        fields["log"], fields["seeded"] = Density.new_log(x).repeat(chains), np.zeros(chains, bool)
        draw = State(x=shown(density.target, x), stats=State(lp=0.0, **kernel.statistics(first)))
        return cls(density, kernel, State.wrapping(fields, free_axes=1), draw, seed, thin)

    @property
    def numbers_per_draw(self) -> int:
        return sum(leaf.size for leaf in self.draw.leaves())

    def sample(
        self, warmup: int, draws: int, threads: int | None, progress: bool | None
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        chains, length = len(self.states.x), warmup + draws * self.thin
        require_memory(chains, draws, self.numbers_per_draw)
        out = self.draw.empty_batch(chains, draws)
        schedule = State(
            warmup=warmup, thin=self.thin, length=length, first_chain=0, first_draw=0, first_step=0
        )
        parts = self.states, out, schedule, stream_key(self.seed), self.kernel, self.density
        program = Program(loop.advance, *parts, counters=3)
        with Runner(program, chains * length, threads, progress) as runner:
            runner.run(range(chains), length)
        stats, target = out.stats.as_dict(), self.density.target
        if isinstance(target, Model):
            for name in POINT_STATISTICS & stats.keys():
                if stats[name].shape[-1] == target.dim:
                    stats[name] = constrained_rows(target, stats[name])
        return out.x, stats


def require_memory(chains: int, draws: int, numbers: int) -> None:
    memory.require_memory(
        8 * chains * (draws + 32) * numbers,
        f"{chains:,} chains of {draws:,} draws",
        "Keep fewer draws, with thin= to take as many steps.",
    )
