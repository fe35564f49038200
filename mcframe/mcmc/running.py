"""Chains under way, and the settings that they were started with."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.core.compiler import Program
from mcframe.core.components import replaced
from mcframe.core.random import Stream, stream_key
from mcframe.core.running import Arrays, Course, Part, Piece, Reached, Work, drive, tables_for
from mcframe.core.running.chunks import Runner
from mcframe.core.state import State
from mcframe.mcmc import loop
from mcframe.mcmc.density import Density
from mcframe.mcmc.hosting import hosted
from mcframe.mcmc.kernel import Kernel
from mcframe.mcmc.kernels.ensemble import rows
from mcframe.mcmc.kernels.ensemble.evaluations import Evaluations, are_worth_spreading
from mcframe.mcmc.starting import Points
from mcframe.targets.model import Model
from mcframe.targets.naming import blank_row
from mcframe.targets.quantities import constrained_rows

POINT_STATISTICS = {"proposal", "proposal_origin", "level_draws"}  # shown like the draws
FEWER_DRAWS = "Keep fewer draws, with thin= to take as many steps."
_UNSEEDED = Stream.unseeded()


class Sampled(NamedTuple):
    draws: np.ndarray
    stats: dict[str, np.ndarray]
    run: Run  # as it stands after them


@attrs.frozen(eq=False)
class Run:
    density: Density
    kernel: Kernel
    states: State
    draw: State  # an example of what is kept
    seed: int
    thin: int
    scouts_gradients: int = 0  # spent before the chains started
    done: int = 0  # steps that each chain has taken, warm-up included
    walkers: int = 1  # in each chain. Each has a row of draws.
    pace: float = math.inf  # the seconds that a step may take, if scouts have found out
    is_hosted: bool = False  # whether the target is compiled apart from the kernel

    @classmethod
    def starting_at(
        cls,
        points: Points,
        density: Density,
        kernel: Kernel,
        seed: int,
        thin: int = 1,
        walkers: int = 1,
    ) -> Run:
        return cls.blank(points.x[0], density, kernel, thin, walkers).at(points, seed)

    @classmethod
    def blank(
        cls, x: np.ndarray, density: Density, kernel: Kernel, thin: int = 1, walkers: int = 1
    ) -> Run:
        """What all chains begin with, for points like x. `at` makes chains of it."""
        density = density.with_gradients(bool(kernel.uses_gradient))
        first = kernel.start(density, x if walkers == 1 else np.tile(x, (walkers, 1)))
        fields = dict(kernel=first, rng=_UNSEEDED, log=Density.new_log(x), seeded=np.array(False))
        stats = kernel.statistics(first) if walkers == 1 else rows.of_one(kernel.statistics(first))
        draw = State(x=blank_row(density.target, x), stats=State(lp=0.0, **stats))
        return cls(density, kernel, State.wrapping(fields), draw, 0, thin, walkers=walkers)

    def at(self, points: Points, seed: int, **changes: Any) -> Run:
        fields = {name: np.array(column, order="C") for name, column in points._asdict().items()}
        fields |= self.states.repeat(len(points.x)).as_dict()
        return attrs.evolve(self, states=State.wrapping(fields, free_axes=1), seed=seed, **changes)

    def program(self, states: State, out: State, schedule: State) -> Program:
        """The sampling loop, for some of the chains."""
        advance: Any = loop.advance
        if self.walkers > 1:
            advance, out = rows.advance, rows.grouped(out, self.walkers)
        parts = states, out, schedule, stream_key(self.seed), self.kernel
        if self.is_hosted:
            return hosted(advance, *parts, density=self.density, x=states.x[0], counters=3)
        return Program(advance, *parts, self.density, counters=3)

    def sample(
        self,
        warmup: int,
        draws: int,
        course: Course,
        keep: Callable[[Sampled], Any],
    ) -> Sampled:
        """What is left of the warm-up, and so many more draws. `keep` is given a stopped run's."""
        work, chains = _Sampling(self, warmup, draws), len(self.states.x)
        if self.walkers > 1 and are_worth_spreading(chains, course.workers):
            remote = Evaluations(self.density, course.workers).log_densities
            run = attrs.evolve(self, kernel=replaced(self.kernel, remote=remote))
            work = _Sampling(run, warmup, draws, travels=False)

        def so_far(reached: Reached) -> Sampled:
            piece = max(reached.done(work.whole), key=lambda piece: piece.size)
            out = self.draw.on(tables.of(piece))
            run = attrs.evolve(self, states=self.states.on(reached.carry), done=piece.steps.stop)
            return Sampled(out.x, self._shown(out.stats.as_dict()), run)

        what = f"{chains * self.walkers:,} chains of {draws:,} draws"
        with tables_for(work, course, what, FEWER_DRAWS) as tables:
            return so_far(drive(work, tables, course, lambda at: keep(so_far(at))))

    def _shown(self, stats: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        target = self.density.target
        if isinstance(target, Model):
            for name in POINT_STATISTICS & stats.keys():
                if stats[name].shape[-1] == target.dim and stats[name].size:
                    stats[name] = constrained_rows(target, stats[name])
        return stats


@attrs.frozen(eq=False)
class _Sampling(Work):
    run: Run
    warmup: int
    draws: int
    travels: bool = True
    together = True

    @functools.cached_property
    def whole(self) -> Piece:
        stop = self.warmup + (self.kept_by(self.run.done) + self.draws) * self.run.thin
        if len(self.run.states.x) * stop >= 2**62:
            raise ValueError(f"{stop:,} steps in each chain would never end.")
        return Piece(range(len(self.run.states.x)), range(self.run.done, stop))

    @property
    def pace(self) -> float:
        return self.run.pace

    def kept_by(self, step: int) -> int:
        return max(step - self.warmup, 0) // self.run.thin

    def parts(self, piece: Piece) -> dict[str, Part]:
        draws = range(self.kept_by(piece.steps.start), self.kept_by(piece.steps.stop))
        entries, each = self.run.draw.named_leaves(), self.run.walkers
        walkers = range(piece.units.start * each, piece.units.stop * each)
        return {name: Part(walkers, draws, v.shape, v.dtype) for name, v in entries.items()}

    def machine(self, window: Piece, threads: int | None) -> _Machine:
        waiting = len(window.units)  # threads that only wait for workers need no cores
        return _Machine(self, window, threads if self.travels else threads or min(waiting, 64))


class _Machine:
    """The sampling loop, with a copy of some chains' states. It runs all of them abreast."""

    def __init__(self, work: _Sampling, window: Piece, threads: int | None) -> None:
        run, (chains, steps) = work.run, window
        self.tables = {name: part.empty() for name, part in work.parts(window).items()}
        self.states = run.states.map(lambda leaf: leaf[chains.start : chains.stop].copy())
        self.leaves = self.states.named_leaves()
        self.schedule = State(
            warmup=work.warmup,
            thin=run.thin,
            length=0,
            first_step=0,
            first_chain=chains.start,
            first_draw=work.kept_by(steps.start),
        )
        out = run.draw.on(self.tables, new_axes=2)
        self.program = run.program(self.states, out, self.schedule)
        self.runner = Runner(self.program, threads, pace=run.pace)

    def load(self, carry: Arrays) -> None:
        self.states.restore(carry)

    def run(self, piece: Piece) -> Arrays:
        self.schedule.first_step, self.schedule.length = piece.steps.start, len(piece.steps)
        self.runner.run(range(len(piece.units)), len(piece.steps))
        return self.tables

    def carry(self, piece: Piece) -> Arrays:
        return self.leaves
