"""The sampling loop. These functions are compiled, together with the kernel and the target."""

from __future__ import annotations

from mcframe.core.hints import borrowed, in_range, returned
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.kernel import Kernel, step
from mcframe.targets.naming import shown


def advance(
    chains: State,
    out: State,
    schedule: State,
    key: tuple[int, ...],
    kernel: Kernel,
    model: Density,
    _worker: int,
    start: int,
    stop: int,
) -> None:
    """Run the steps at the positions from `start` to `stop`, chain after chain.

    Each chain takes the schedule's `length` steps, from its `first_step` on. `chains` and `out`
    begin at its `first_chain`, and `out` at its `first_draw`.
    """
    warmup, thin, length = schedule.warmup, schedule.thin, schedule.length
    for row in range(start // length, (stop - 1) // length + 1):
        chain = borrowed(in_range(chains, row))
        first = schedule.first_step + max(start - row * length, 0)
        last = schedule.first_step + min(stop - row * length, length)
        if not chain.seeded:
            chain.rng.restart(key, schedule.first_chain + row)
            chain.seeded = True
        target = Density(model.target, chain.log, model.gradients, model.interpret, chain.rng)
        gradient = chain.gradient.copy() if model.gradients else None
        point = Point(chain.x.copy(), chain.log_density, gradient)
        kept = max(first - warmup, 0) // thin
        next_kept = warmup + (kept + 1) * thin - 1
        draws, kept = in_range(out, row), kept - schedule.first_draw
        for done in range(first, last):
            progress = (done + 1) / warmup if done < warmup else 0.0
            point = step(kernel, target.during(progress), point, chain.kernel, chain.rng)
            if done == next_kept:
                draw = in_range(draws, kept)
                draw.x, draw.stats.lp = shown(model.target, point.x), point.log_density
                for name, value in kernel.statistics(chain.kernel).items():
                    setattr(draw.stats, name, value)
                kept, next_kept = kept + 1, next_kept + thin
        chain.x, chain.log_density = point.x, point.log_density
        if model.gradients:
            chain.gradient = point.gradient
        returned(in_range(chains, row), chain)
