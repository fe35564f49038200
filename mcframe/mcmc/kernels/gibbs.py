"""Updates one block of coordinates at a time, given the others."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import call_user, in_interpreter
from mcframe.core.components import fields_of, replaced
from mcframe.core.staging import fixed_if_short, interpreted_property, is_short
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.kernel import Kernel, require_kernel, step
from mcframe.mcmc.kernels import tally
from mcframe.targets.layout import Layout
from mcframe.targets.naming import described
from mcframe.targets.target import Target

Known = tuple[float, float, float]  # a point's log density, reference and energy


@attrs.frozen(eq=False, repr=False)
class ExactConditional(Kernel):
    """A draw from a block's conditional law. Gibbs works out the density when it is next needed."""

    draw: Callable[..., Any]
    needs_exact_density = True

    def __repr__(self) -> str:
        return f"the exact conditional {getattr(self.draw, '__name__', self.draw)}"

    def start(self, target: Density, x: np.ndarray) -> State:
        if target.beta is not None:
            self.refuse_tempering()
        return State()

    def transition(self, target: Density, point: Point, state: State, rng: Any) -> Point:
        whole = point.x if target.block is None else target.block.x
        return Point(call_user(self.draw, whole, rng, like=point.x), math.nan, None)

    def default_warmup(self, dim: int) -> int:
        return 1000

    def refuse_tempering(self) -> None:
        raise TypeError(
            f"Tempering can't use {self!r}: it draws from the cold law at every temperature. "
            "Give its block a kernel, such as Slice(), or run it beside the tempering in a Cycle."
        )


@attrs.frozen(init=False)
class Gibbs(Kernel):
    """A step is a sweep that updates each block once.

    From Gelfand and Smith (1990), "Sampling-based approaches to calculating marginal densities".

    Args:
        blocks: Pairs of (coordinates, update), in a list or a dict. Coordinates are an index or
            several. An update is a kernel, which sees its block as a target of its own; or a
            function `f(x, rng)` of the whole point, which draws the block from its exact
            conditional law. One kernel in place of the pairs updates each coordinate separately.
            A Model's blocks are a name or several. Its `f(p, rng)` returns the constrained
            value, or for several names a tuple or a dict of them.
        order: "fixed", or "random" to shuffle the blocks for each sweep.
    """

    updates: tuple[Kernel, ...]  # blocks of one size with equal updates form a group
    blocks: tuple[tuple[int, tuple[Any, ...]], ...] | None  # each one's group and coordinates
    order: str

    def __init__(self, blocks: Any, order: str = "fixed") -> None:
        if order not in ("fixed", "random"):
            raise ValueError(f'order must be "fixed" or "random", not {order!r}.')
        if isinstance(blocks, Mapping | list | tuple):
            self.__attrs_init__(*_grouped(blocks), order)
        else:
            require_kernel("blocks, if not pairs of (coordinates, update),", blocks)
            self.__attrs_init__((blocks,), None, order)

    def parts(self) -> tuple[Kernel, ...]:
        return self.updates

    def _blocks(self, dim: int) -> list[tuple[int, np.ndarray]]:
        if self.blocks is None:
            return [(0, np.array([i])) for i in range(dim)]
        for _, indices in self.blocks:
            if not -dim <= min(indices) <= max(indices) < dim:
                raise ValueError(
                    f"The block {list(indices)} is out of range for {dim} coordinates."
                )
            if len({i % dim for i in indices}) < len(indices):
                raise ValueError(f"The block {list(indices)} has a coordinate twice.")
        return [(group, np.array(indices) % dim) for group, indices in self.blocks]

    def updated(self, dim: int) -> np.ndarray:
        mask = np.zeros(dim, bool)
        for group, indices in self._blocks(dim):
            mask[indices] |= self.updates[group].updated(len(indices))
        return mask

    def default_warmup(self, dim: int) -> int:
        sizes = {group: len(indices) for group, indices in self._blocks(dim)}
        return max(self.updates[group].default_warmup(size) for group, size in sizes.items())

    def start(self, target: Density, x: np.ndarray) -> State:
        members: list[list[State]] = [[] for _ in self.updates]
        schedule = []
        for group, indices in self._blocks(len(x)):
            kernel = self.updates[group]
            view = target.given(x, indices).with_gradients(kernel.uses_gradient)
            schedule.append((group, len(members[group])))
            members[group].append(State(indices=indices, kernel=kernel.start(view, x[indices])))
        reports = [k.statistics(m[0].kernel) for k, m in zip(self.updates, members, strict=True)]
        groups = [_stacked(states) for states in members]
        return State(groups=groups, schedule=schedule, tally=tally.new_tally(reports))

    def transition(self, target: Density, point: Point, state: State, rng: Any) -> Point:
        tally.clear(state.tally)
        if self.order == "random":
            rng.shuffle(state.schedule)
        x = point.x.copy()  # each update changes it in place
        known = point.log_density, point.reference, point.energy
        if (sequence := self._sequence) is not None:
            for i, kernel in enumerate(self.updates):
                indices = self._constant(i, len(x)) if is_short(len(x)) else sequence[i]
                blocks = state.groups[i]
                known = self._update(kernel, target, x, known, indices, blocks[0].kernel, rng)
                tally.record(state.tally, kernel.statistics(blocks[0].kernel))
        turn = 0
        while sequence is None and turn < len(state.schedule):  # a group is compiled once
            group, member = state.schedule[turn]
            for i, kernel in enumerate(self.updates):
                if i == group:
                    block = state.groups[i][member]
                    known = self._update(kernel, target, x, known, block.indices, block.kernel, rng)
                    tally.record(state.tally, kernel.statistics(block.kernel))
            turn += 1
        return self._fresh(target, Point(x, known[0], None, known[1], known[2]))

    @interpreted_property
    def _sequence(self) -> tuple[np.ndarray, ...] | None:
        """Each update's coordinates, if it has one block and the order is fixed.

        As data, unlike in a State, they are checked before the run and not in each step.
        """
        if self.order == "random" or self.blocks is None or len(self.blocks) > len(self.updates):
            return None
        return tuple(np.array(indices) for _, indices in self.blocks)

    def _constant(self, block: int, dim: int) -> np.ndarray:
        """A block's coordinates, compiled in, so that a short point can stay in registers."""
        return np.array([fixed_if_short(i) % dim for i in (self.blocks or ())[block][1]])

    def _update(
        self,
        kernel: Kernel,
        target: Density,
        x: np.ndarray,
        known: Known,
        indices: np.ndarray,
        state: State,
        rng: Any,
    ) -> Known:
        view = target.given(x, indices).with_gradients(kernel.uses_gradient)
        part = Point(x[indices], known[0], None, known[1], known[2])
        if not isinstance(kernel, ExactConditional):
            part = self._fresh(view, part)
        part = step(kernel, view, part, state, rng)
        x[indices] = part.x
        return part.log_density, part.reference, part.energy

    def _fresh(self, target: Density, point: Point) -> Point:
        """The point, with the gradient if it is wanted, and the density if that is out of date."""
        draws_exactly = any(isinstance(kernel, ExactConditional) for kernel in self.updates)
        if target.gradients or (draws_exactly and math.isnan(point.log_density)):
            point = target.at(point.x)
            if draws_exactly and point.log_density == -math.inf:
                in_interpreter(_refuse_draw, target.target, target.whole(point.x))
        return point

    def statistics(self, state: State) -> dict[str, Any]:
        return tally.totals(state.tally)


def by_index(part: Any, layout: Layout | None, within: np.ndarray) -> Any:
    """A kernel in which every Gibbs, at any depth, has indices for names. It moves x[within]."""
    if type(part) in (tuple, list):
        parts = [by_index(one, layout, within) for one in part]
        return part if all(map(operator.is_, parts, part)) else type(part)(parts)
    if not isinstance(part, Kernel) or not part.parts():
        return part
    if not isinstance(part, Gibbs) or part.blocks is None:
        fields = fields_of(part)
        changed = {name: by_index(field, layout, within) for name, field in fields.items()}
        return part if all(changed[k] is fields[k] for k in fields) else replaced(part, **changed)
    pairs = [_resolved(block, part.updates[group], layout, within) for group, block in part.blocks]
    updates, blocks = _grouped([pair for pair in pairs if pair[0]])  # a parameter may be empty
    return replaced(part, updates=updates, blocks=blocks)


def _resolved(
    block: Any, update: Any, layout: Layout | None, within: np.ndarray
) -> tuple[Any, Any]:
    names = block if isinstance(block[0], str) else None
    if names is not None:
        if layout is None:
            raise TypeError(f"Only a Model's blocks go by name. Give indices, not {list(names)}.")
        places = {index: place for place, index in enumerate(within.tolist())}
        block = [places.get(index, -1) for name in names for index in layout.indices(name).tolist()]
        if -1 in block or len(set(block)) < len(block):
            raise ValueError(f"The block {list(names)} repeats a name, or leaves its outer block.")
    if not isinstance(update, ExactConditional):
        return block, by_index(update, layout, within.take(block, mode="wrap"))
    if layout is None or isinstance(update.draw, _NamedDraw):
        return block, update.draw
    if names is None:
        raise TypeError(f"For a Model, give the block of {update!r} by name, not {list(block)}.")
    return block, _NamedDraw(update.draw, layout, names)


@attrs.frozen(eq=False, repr=False)
class _NamedDraw:
    """A model's exact conditional, as a function of the unconstrained vector."""

    draw: Callable[..., Any]
    layout: Layout
    names: tuple[str, ...]

    def __repr__(self) -> str:
        return str(getattr(self.draw, "__name__", self.draw))

    def __call__(self, x: np.ndarray, rng: Any) -> np.ndarray:
        return self.layout.free_part(self.names, self.draw(self.layout.constrain(x)[0], rng))


def _grouped(pairs: Any) -> tuple[tuple[Kernel, ...], tuple[tuple[int, tuple[int, ...]], ...]]:
    groups: list[tuple[Any, int]] = []
    blocks = []
    for pair in pairs.items() if isinstance(pairs, Mapping) else pairs:
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise TypeError(f"A block is a pair, such as ([0, 1], Slice()), not {pair!r}.")
        indices, update = _as_indices(pair[0]), pair[1]
        if isinstance(update, type) or not callable(update):
            require_kernel("A block's update, if not a function f(x, rng),", update)
        same = (size == len(indices) and _equal(other, update) for other, size in groups)
        group = next((i for i, found in enumerate(same) if found), len(groups))
        if group == len(groups):
            groups.append((update, len(indices)))
        blocks.append((group, indices))
    if not blocks:
        raise ValueError("Gibbs needs at least one block.")
    updates = (u if isinstance(u, Kernel) else ExactConditional(u) for u, _ in groups)
    return tuple(updates), tuple(blocks)


def _as_indices(coordinates: Any) -> tuple[Any, ...]:
    indices = np.atleast_1d(coordinates)
    if indices.dtype.kind not in "iuU" or indices.ndim > 1 or not indices.size:
        raise TypeError(
            f"A block's coordinates are an index or a name, or a list of them, not {coordinates!r}."
        )
    return tuple(indices.tolist())


def _equal(first: Any, second: Any) -> bool:
    try:
        return first is second or bool(first == second)
    except ValueError:  # they have arrays for fields
        return False


def _stacked(states: list[State]) -> State:
    columns = zip(*(state.leaves() for state in states), strict=True)
    return states[0].map(lambda _: np.array(next(columns)), lose_axes=-1)


def _refuse_draw(target: Target, x: np.ndarray) -> None:
    raise ValueError(
        f"An exact conditional led to {described(target, x)}, where the density is zero. Check "
        "that each one draws its own block, from the law that log_density describes."
    )
