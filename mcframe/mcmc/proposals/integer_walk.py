"""A random walk on the integers."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mcframe.core.arguments import whole_number
from mcframe.mcmc.proposal import Proposal


def _as_width(value: Any) -> int:
    return whole_number("width", value)


@attrs.frozen
class IntegerWalk(Proposal):
    """Adds to each coordinate a step that is uniform on -width, ..., width, zero included."""

    width: int = attrs.field(default=1, converter=_as_width)
    discrete = True

    def propose(self, x: np.ndarray, rng: Any) -> tuple[np.ndarray, float]:
        return x + rng.integers(-self.width, self.width + 1, len(x)), 0.0
