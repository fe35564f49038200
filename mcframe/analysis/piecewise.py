"""Functions of the draws whose values may not fit in memory all at once."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from mcframe.core.memory import release, require_memory

Arrays = dict[Any, np.ndarray]
PIECE_BYTES = 2**24  # each piece of a prediction has streams of its own, so this fixes its bits


@attrs.frozen(eq=False)
class Piecewise:
    """Named arrays, shaped (chain, draw, ...), that are computed for a range of draws at a time.

    `compute` gets some of the draws of every chain, and the position of the first of them.
    """

    compute: Callable[[np.ndarray, int], Arrays]
    draws: np.ndarray

    @functools.cached_property
    def outline(self) -> Arrays:
        """Arrays of the right shapes and types, which take no memory."""
        first, counts = self.compute(self.draws[:1, :1], 0), self.draws.shape[:2]
        return {
            name: np.broadcast_to(np.zeros((), one.dtype), counts + one.shape[2:])
            for name, one in first.items()
        }

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.outline.values())

    def pieces(self) -> Iterator[tuple[slice, Arrays]]:
        length = self.draws.shape[1]
        width = max(PIECE_BYTES * length // max(self.draws.nbytes + self.nbytes, 1), 1)
        for first in range(0, length, width):
            part = slice(first, min(first + width, length))
            yield part, self.compute(self.draws[:, part], first)
            release(self.draws)

    def whole(self) -> Arrays:
        names = ", ".join(map(str, self.outline))
        require_memory(self.nbytes, f"The values of {names}", "Keep fewer draws, with thin=.")
        found = {name: np.empty(array.shape, array.dtype) for name, array in self.outline.items()}
        for part, arrays in self.pieces():
            for name, array in arrays.items():
                found[name][:, part] = array
        return found
