"""Views of a batch of States that only compiled code can hold, since they aren't contiguous."""

from __future__ import annotations

import numpy as np

from mcframe.core.compiler import calls, implements
from mcframe.core.state import State


def swapped(batch: State, first: int, second: int) -> State:
    """`np.swapaxes` of every field."""
    return batch.map(lambda leaf: np.swapaxes(leaf, first, second))


@implements(swapped)
def _staged_swapped(batch: State, first: int, second: int) -> State:
    return batch.map(lambda leaf: calls.call(np.swapaxes, leaf, first, second))
