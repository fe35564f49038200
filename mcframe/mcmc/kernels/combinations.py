"""Kernels in turn, or one of them at random.

From Tierney (1994), "Markov chains for exploring posterior distributions".
"""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mcframe.core.arguments import finite_array
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.kernel import Kernel, require_kernel, step
from mcframe.mcmc.kernels import tally


def _as_kernels(given: Any) -> tuple[Kernel, ...]:
    if not isinstance(given, list | tuple) or not given:
        raise TypeError(f"kernels must be a list of one or more kernels, not {given!r}.")
    for kernel in given:
        require_kernel("Each of kernels", kernel)
    return tuple(given)


@attrs.frozen
class _Combination(Kernel):
    kernels: tuple[Kernel, ...] = attrs.field(converter=_as_kernels)

    @property
    def uses_gradient(self) -> bool:
        """Where only some parts use one, each works it out when its turn comes."""
        return all(kernel.uses_gradient for kernel in self.kernels)

    def parts(self) -> tuple[Kernel, ...]:
        return self.kernels

    def start(self, target: Density, x: np.ndarray) -> State:
        states = [k.start(target.with_gradients(k.uses_gradient), x) for k in self.kernels]
        reports = [k.statistics(state) for k, state in zip(self.kernels, states, strict=True)]
        return State(parts=states, tally=tally.new_tally(reports))

    def statistics(self, state: State) -> dict[str, Any]:
        return tally.totals(state.tally)

    def _run(self, i: int, target: Density, point: Point, state: State, rng: Any) -> Point:
        kernel, view = self.kernels[i], target.with_gradients(self.kernels[i].uses_gradient)
        point = step(kernel, view, view.adopted(point), state.parts[i], rng)
        tally.record(state.tally, kernel.statistics(state.parts[i]))
        return point


@attrs.frozen
class Cycle(_Combination):
    """A step runs each of the kernels in turn."""

    def transition(self, target: Density, point: Point, state: State, rng: Any) -> Point:
        tally.clear(state.tally)
        for i, _ in enumerate(self.kernels):
            point = self._run(i, target, point, state, rng)
        return target.adopted(point)


@attrs.frozen
class Mixture(_Combination):
    """A step runs one of the kernels, with chances in proportion to `weights`: equal by default."""

    weights: Any = None

    def __attrs_post_init__(self) -> None:
        count = len(self.kernels)
        weights = finite_array("weights", [1] * count if self.weights is None else self.weights)
        if weights.shape != (count,) or not (weights > 0).all():
            raise ValueError(
                f"weights must be {count} positive numbers, one for each kernel, not {weights}."
            )
        object.__setattr__(self, "weights", weights / weights.sum())

    def transition(self, target: Density, point: Point, state: State, rng: Any) -> Point:
        tally.clear(state.tally)
        chosen = rng.choice(len(self.kernels), p=self.weights)
        for i, _ in enumerate(self.kernels):
            if i == chosen or target.progress == 1:  # every part must see the warm-up end
                point = target.adopted(self._run(i, target, point, state, rng))
        return point

    def default_warmup(self, dim: int) -> int:
        """Enough for each part to have its own, unless it is very rarely chosen."""
        pairs = zip(self.kernels, self.weights, strict=True)
        return max(round(k.default_warmup(dim) / max(share, 0.1)) for k, share in pairs)
