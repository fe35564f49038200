"""Stands for a target that is compiled apart, so that the code which uses it suits any target."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import ask
from mcframe.targets.target import Target

GRADIENT, ROW = 0, 1  # the questions that a host answers


@attrs.frozen
class Hosted(Target):
    """Compiled code never reads `original`, and only compiled code can ask the host."""

    original: Target
    width: int  # of a row of draws

    def log_density(self, x: np.ndarray) -> float:
        return self.value_and_gradient(x)[0]

    def value_and_gradient(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        return ask(GRADIENT, x, len(x))

    def row(self, x: np.ndarray) -> Any:
        return ask(ROW, x, self.width)[1]
