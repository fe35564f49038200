"""Neal (2003), "Slice sampling": one coordinate at a time, by doubling and shrinking."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.core.arguments import finite_array
from mcframe.core.compiler import in_interpreter
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point, with_entry
from mcframe.mcmc.kernel import Kernel

WIDTH_PER_MOVE = 10.0  # too wide costs less than too narrow
# Beyond these, squares of floats and sums of integers overflow, which would pass for an edge.
WIDEST, WIDEST_DISCRETE = 1e150, 1e18


def _as_width(values: Any) -> Any:
    if values is None:
        return None
    width = finite_array("width", values)
    if width.ndim > 1 or not (width > 0).all():
        raise ValueError(
            f"width must be a positive number, or one for each coordinate: {values!r}."
        )
    return width if width.ndim else float(width)


@attrs.frozen
class Slice(Kernel):
    """A step draws each coordinate in turn from a slice under the density.

    `width` is the first guess at a slice's length: a number, or one for each coordinate. Left
    out, it is learned. A guess that is off by a factor k costs only log k more evaluations.
    An integer coordinate is treated as the whole part of a real one.
    """

    width: Any = attrs.field(default=None, converter=_as_width)
    needs_exact_density = True

    def start(self, target: Density, x: np.ndarray) -> State:
        width = 1.0 if self.width is None else self.width
        if np.shape(width) not in ((), x.shape):
            raise ValueError(f"Slice has {np.size(width)} widths, but dim is {len(x)}.")
        return State(width=np.full(len(x), width), moves=np.zeros(len(x)), steps=0)

    def transition(self, target: Density, point: Point, state: State, rng: Any) -> Point:
        i = 0
        while i < len(point.x):  # never written out, since the target is compiled in
            offset = rng.random() if target.discrete else 0.0
            line = _Line(target, point, i, offset, depth=rng.standard_exponential())
            point, state.moves[i] = line.draw(state.width[i], rng)
            i += 1
        return point

    def adapt(self, point: Point, state: State, progress: float) -> None:
        """Follow the geometric mean of the moves, with more weight on the later ones."""
        if self.width is None:
            state.steps += 1
            ratio = np.where(
                state.moves == 0, 1.0, WIDTH_PER_MOVE * np.abs(state.moves) / state.width
            )
            state.width *= ratio ** (2 / (state.steps + 2))

    def default_warmup(self, dim: int) -> int:
        return 500


class _Line(NamedTuple):
    """The density along coordinate i, as a function of the distance t from a point.

    The slice is where the log density is no more than `depth` below the point's. An interval
    is an array of its two ends, beside one of how far they lie above that level: NaN until needed.
    """

    target: Density
    point: Point
    i: int
    offset: float
    depth: float

    def at(self, t: float) -> tuple[Point, float]:
        x, shift = self.point.x, math.floor(self.offset + t) if self.target.discrete else t
        found = self.target.at(with_entry(x, self.i, x[self.i] + shift))
        return found, found.log_density - self.point.log_density + self.depth

    def draw(self, width: float, rng: Any) -> tuple[Point, float]:
        ends, heights = self._doubled(width, rng)
        low, high = ends
        while True:
            t = rng.uniform(low, high)
            found, height = self.at(t)
            if found.x[self.i] == self.point.x[self.i]:  # where shrinking must end
                return self.point, t
            if height > 0 and self._could_return(t, width, ends.copy(), heights.copy()):
                return found, t
            low, high = (t, high) if t < 0 else (low, t)

    def _doubled(self, width: float, rng: Any) -> tuple[np.ndarray, np.ndarray]:
        """An interval with both ends outside the slice: Neal's figure 4."""
        ends, heights = (np.array([0.0, 1.0]) - rng.random()) * width, np.full(2, math.nan)
        while self._touches(ends, heights):
            if ends[1] - ends[0] > (WIDEST_DISCRETE if self.target.discrete else WIDEST):
                in_interpreter(_refuse_flat, self.target.whole(self.point.x), self._coordinate())
            side = int(rng.random() < 0.5)
            ends[side], heights[side] = 2 * ends[side] - ends[1 - side], math.nan
        return ends, heights

    def _could_return(self, t: float, width: float, ends: np.ndarray, heights: np.ndarray) -> bool:
        """Whether doubling from t could have found the same interval: Neal's figure 6."""
        parted = False
        while ends[1] - ends[0] > 1.1 * width:
            middle = (ends[0] + ends[1]) / 2
            if not ends[0] < middle < ends[1]:  # rounding allows no finer halves
                break
            parted = parted or (middle > 0) != (middle > t)
            side = int(t < middle)
            ends[side], heights[side] = middle, math.nan
            if parted and not self._touches(ends, heights):
                return False
        return True

    def _touches(self, ends: np.ndarray, heights: np.ndarray) -> bool:
        """Whether either end is in the slice."""
        while not (heights[0] > 0 or heights[1] > 0):
            if not math.isnan(heights[0] + heights[1]):
                return False
            side = int(math.isnan(heights[1]))
            heights[side] = self.at(ends[side])[1]
        return True

    def _coordinate(self) -> int:
        return self.i if self.target.block is None else self.target.block.indices[self.i]


def _refuse_flat(x: np.ndarray, i: int) -> None:
    raise ValueError(
        f"Slice found no end to the density along x[{i}], from x = {x}. The target is flat or "
        "improper there: give that coordinate a proper prior, or bounds. Under tempering, the "
        "hottest temperature may be too high for the tails."
    )
