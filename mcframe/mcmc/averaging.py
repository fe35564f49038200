"""A function's values at a trace's draws, and their mean with the rejected proposals recycled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.analysis import Estimate, estimate_chains
from mcframe.core import memory
from mcframe.core.running.mapping import mapped
from mcframe.targets.model import Model
from mcframe.targets.quantities import per_draw

Quantity = Callable[[Any], Any] | None  # None stands for the draw itself


def values_at(f: Quantity, draws: np.ndarray, model: Model | None) -> np.ndarray:
    """`f` at each of the draws, which are shaped (chain, draw, dim) and may be on the disk."""
    if not draws.size:
        raise ValueError("The trace has no draws to estimate from. Extend it first.")
    if f is None:
        return draws
    if not memory.is_mapped(draws):
        return _applied(f, draws, model)
    return np.concatenate([_applied(f, slab, model) for _, slab in memory.slabs(draws, 1)], 1)


def _applied(f: Callable[[Any], Any], draws: np.ndarray, model: Model | None) -> np.ndarray:
    if model is None:
        rows = mapped(f, draws.reshape(-1, draws.shape[2]))
        return rows.reshape(*draws.shape[:2], *rows.shape[1:])
    values = per_draw(model, f, draws, free=False)
    if isinstance(values, dict):
        raise TypeError("f must return a number or an array. Estimate a dict's entries in turn.")
    return np.stack(values, axis=2) if isinstance(values, tuple) else values


def recycled_mean(
    f: Quantity, stats: dict[str, np.ndarray], model: Model | None, **options: Any
) -> Estimate:
    """The mean of α f(proposal) + (1 - α) f(origin), where α is the chance of acceptance."""
    if "proposal" not in stats:
        raise ValueError("recycle needs MetropolisHastings(..., keep_proposals=True).")
    if options.get("statistic", "mean") != "mean" or options.get("quantile") is not None:
        raise ValueError("recycle is for means. For a variance, estimate the mean of a square.")
    chance, origins = stats["proposal_probability"], stats["proposal_origin"]
    # f needn't be defined where the chain can't go.
    proposals = np.where(chance[..., None] > 0, stats["proposal"], origins)
    stay, go = values_at(f, origins, model), values_at(f, proposals, model)
    chance = chance.reshape(chance.shape + (1,) * (stay.ndim - 2))
    found = estimate_chains(stay + chance * (go - stay), **options)
    # The ESS is in independent draws of f, whose spread is wider than that of the averages.
    spread = stay.var(axis=1 if options.get("per_chain") else (0, 1))
    with np.errstate(all="ignore"):
        ess = spread / np.square(found.stderr)
    return attrs.evolve(found, ess=ess if ess.ndim else float(ess))
