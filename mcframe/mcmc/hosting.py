"""Compiles a target apart from the code that uses it, which is then the same for all targets.

NUTS takes several times as long to compile as most models do. As a guest it is compiled once, and
a run takes up to a fifth longer.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.core.compiler import COMPILED_IN, Program, serve
from mcframe.core.state import State
from mcframe.mcmc.density import Density
from mcframe.targets.hosted import Hosted
from mcframe.targets.naming import blank_row, shown

LIGHT = 5000  # operations in a gradient; with fewer, being apart costs up to a fifth of the speed


def hosted(
    function: Callable[..., None], *args: Any, density: Density, x: np.ndarray, counters: int
) -> Program:
    """`Program(function, *args, density)`, for points like x and their gradients.

    A light target is worth compiling into NUTS instead. Its host is only for a few checks, so that
    program is hasty.
    """
    light = LIGHT if len(x) <= COMPILED_IN else 0
    host = Program(_answer, State(x=x), density, counters=1, hasty_below=light)
    stand_in = Density(Hosted(density.target, len(blank_row(density.target, x))), density.log, True)
    return Program(function, *args, stand_in, counters=counters, host=host)


def _answer(example: State, density: Density, guest: int) -> None:
    def gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
        (log_density, _), slopes = density.values_and_gradient(x)
        return log_density, slopes

    def row(x: np.ndarray) -> tuple[float, np.ndarray]:
        return 0.0, shown(density.target, x)

    serve(guest, len(example.x), gradient, row)
