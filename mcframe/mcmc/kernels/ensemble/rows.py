"""Lets the sampling loop write each walker's draws into a row of its own."""

from __future__ import annotations

from typing import Any

import numpy as np

from mcframe.core.state import State
from mcframe.core.state_views import swapped
from mcframe.mcmc import loop


def of_one(statistics: dict[str, Any]) -> dict[str, Any]:
    """The first walker's, less those that every chain has."""
    return {name: rows[0] for name, rows in statistics.items() if name not in ("x", "lp")}


def grouped(out: State, walkers: int) -> State:
    """Tables of (walker, draw) as (chain, walker, draw), filled by the kernel's statistics."""
    tables = {"x": out.x, **out.stats.as_dict()}
    chains = len(out.x) // walkers
    stats = {name: rows.reshape(chains, walkers, *rows.shape[1:]) for name, rows in tables.items()}
    spare = np.empty((chains, 1, *out.x.shape[1:]))  # for the loop's copy of the first walker
    return State.wrapping({"x": spare, "stats": State.wrapping(stats, 3)}, 3)


def advance(chains: State, out: State, *rest: Any) -> None:
    loop.advance(chains, swapped(out, 1, 2), *rest)
