"""One step of a Markov chain."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from mcframe.core.arguments import instance_of
from mcframe.core.components import Component
from mcframe.core.hints import seldom
from mcframe.core.staging import refuse, times_written
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.proposal import Proposal


class Kernel(Component):
    """A random map from one point to the next that leaves the target invariant.

    Only `transition` is required. Whatever changes during a run lives in the State that `start`
    returns, of which each chain has a copy. Set `uses_gradient = True` to get points that have a
    gradient, and `needs_exact_density = True` to refuse a NoisyTarget. `transition`, `adapt` and
    `statistics` are compiled; the rest runs in the interpreter.
    """

    __slots__ = ()
    uses_gradient: Any = False
    needs_exact_density: Any = False

    @abstractmethod
    def transition(self, target: Density, point: Point, state: State, rng: Any) -> Point:
        """The next point: `point` itself, or one made by `target.at(x)`."""

    def start(self, target: Density, x: np.ndarray) -> State:
        """A chain's first state, for points shaped like `x`. Refuse an unfit target here."""
        return State()

    def adapt(self, point: Point, state: State, progress: float) -> None:
        """Tune the state after a step of warm-up. `progress` rises to 1 at its last step."""

    def statistics(self, state: State) -> dict[str, Any]:
        """Numbers or arrays to keep with each draw, in `trace.stats`."""
        return {}

    def default_warmup(self, dim: int) -> int:
        return max((part.default_warmup(dim) for part in self.parts()), default=1000)

    def parts(self) -> tuple[Kernel, ...]:
        """The kernels that this one runs."""
        return ()

    def updated(self, dim: int) -> np.ndarray:
        """A mask of the coordinates that it can move."""
        masks = [part.updated(dim) for part in self.parts()]
        return np.any(masks, axis=0) if masks else np.ones(dim, bool)

    def needs_more_draws(self, stats: dict[str, np.ndarray]) -> bool:
        """Whether `Sampler.run_until` must go on, however small the error bar looks."""
        return any(part.needs_more_draws(stats) for part in self.parts())

    def warnings(self, stats: dict[str, np.ndarray]) -> list[str]:
        """What to tell the user after a run, given `trace.stats`."""
        return [message for part in self.parts() for message in part.warnings(stats)]


def step(kernel: Kernel, target: Density, point: Point, state: State, rng: Any) -> Point:
    """One transition, which in warm-up also tunes the kernel. A kernel runs its parts by this."""
    writes = times_written(point.x)
    moved = kernel.transition(target, point, state, rng)
    if times_written(point.x) != writes:
        refuse("a kernel or its proposal writes into point.x. Change point.x.copy() instead")
    if not isinstance(moved, Point):
        refuse("transition must return a Point: the one that it was given, or target.at(x)")
    if target.progress > 0:
        seldom(kernel.adapt, moved, state, target.progress)
    return moved


def family(kernel: Kernel) -> Iterator[Kernel]:
    """A kernel and its parts, to any depth."""
    yield kernel
    for part in kernel.parts():
        yield from family(part)


def require_kernel(name: str, kernel: Any) -> None:
    if isinstance(kernel, Proposal):
        raise TypeError(f"A proposal is not a kernel. Pass MetropolisHastings({kernel!r}).")
    instance_of(name, kernel, Kernel)
