"""The rule by which a diffusion's rank says how Brownian motions reach the state."""

from __future__ import annotations

from typing import Any

import numpy as np


def shape_of_motions(diffusion: Any, x: Any) -> tuple[int, ...]:
    """The shape of `dw`."""
    return np.shape(diffusion)[1:] or np.shape(x)


def mixed(diffusion: Any, dw: Any, x: Any) -> Any:
    """The diffusion times the increments `dw`, shaped like x."""
    if np.ndim(diffusion) < 2:
        return diffusion * dw
    return diffusion @ dw if np.ndim(x) else diffusion[0] @ dw


def numbered(dw: Any) -> Any:
    """0, 1, 2, ... shaped like `dw`."""
    return np.arange(len(dw)) if np.ndim(dw) else 0


def only(k: int, dw: Any) -> Any:
    """Increments shaped like `dw`: 1 for the Brownian motion k, and 0 for the others."""
    return 1.0 * (numbered(dw) == k)
