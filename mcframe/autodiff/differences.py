"""Central differences, for functions that have no exact derivative. This is compiled code."""

from __future__ import annotations

from typing import Any

import numpy as np

RELATIVE_STEP = 6e-6  # the cube root of the rounding error balances it against the step's own


def central_difference(function: Any, x: Any, direction: Any, value: Any) -> Any:
    """The slope along `direction`, given `value = function(x)`."""
    speed = np.max(np.abs(direction) / np.maximum(np.abs(x), 1.0))
    step = RELATIVE_STEP / speed if speed > 0 else 1.0
    ahead = (function(x + step * direction) - value) / step
    behind = (value - function(x - step * direction)) / step
    # At the edge of a support, only one side has a slope.
    one_sided = np.where(np.isfinite(ahead), ahead, np.where(np.isfinite(behind), behind, 0.0))
    return np.where(np.isfinite(ahead + behind), 0.5 * (ahead + behind), one_sided)
