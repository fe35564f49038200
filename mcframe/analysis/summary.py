"""The table that a trace prints, at a cost that doesn't grow with its length."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mcframe.analysis.chains import estimate_chains
from mcframe.analysis.mixing import standardised
from mcframe.analysis.result import to_the_error
from mcframe.core.memory import slabs
from mcframe.core.printing import Table

MOST_ROWS, MOST_CHAINS, MOST_DRAWS, LEAST_DRAWS = 10, 256, 2**16, 4


def summary(title: str, draws: np.ndarray, names: Sequence[str], walkers: int = 1) -> Table:
    """Of draws shaped (chain, draw, dim). `names` are those of the first MOST_ROWS, or more."""
    chains, length, dim = draws.shape
    if length < LEAST_DRAWS:
        return Table(title)
    sample = _spaced(draws[: max(MOST_CHAINS // walkers, 1) * walkers, :, :MOST_ROWS])
    rows = [[names[i], *_cells(sample[:, :, i], walkers)] for i in range(sample.shape[2])]
    notes = [f"... and {dim - MOST_ROWS:,} more"] * (dim > MOST_ROWS)
    if (used := sample.shape[0] * sample.shape[1]) < chains * length:
        notes.append(f"(from {used:,} evenly spaced draws; estimate() uses them all)")
    return Table(title, [["", "mean", "sd", "stderr", "ESS", "R-hat", ""], *rows], notes)


def _spaced(draws: np.ndarray) -> np.ndarray:
    # An even stride would mistake alternation for rest.
    stride = math.ceil(min(len(draws), MOST_CHAINS) * draws.shape[1] / MOST_DRAWS) | 1
    parts = [np.array(slab[:, -part.start % stride :: stride]) for part, slab in slabs(draws, 1)]
    return np.concatenate(parts, axis=1, dtype=float)


def _cells(series: np.ndarray, walkers: int) -> list[str]:
    if not np.isfinite(series).all():
        return ["nan"] * 5 + ["not finite"]
    found = estimate_chains(series, quiet=True, walkers=walkers)
    mean, stderr = to_the_error(found.value, found.stderr)
    sd, r_hat = 0.0, math.nan
    if np.ptp(series):
        deviations, _, unit = standardised(series)
        sd, r_hat = unit * deviations.std(ddof=1), split_r_hat(deviations)
    doubt = "" if found.reliable else "unreliable"
    return [mean, f"{sd:.3g}", stderr, f"{found.ess:,.0f}", f"{r_hat:.2f}", doubt]


def split_r_hat(series: np.ndarray) -> float:
    """Of (chain, draw) values. From Gelman et al. (2013), "Bayesian Data Analysis", 11.4."""
    n = series.shape[1] // 2
    halves = np.concatenate([series[:, :n], series[:, -n:]])
    within, between = halves.var(axis=1, ddof=1).mean(), halves.mean(axis=1).var(ddof=1)
    return math.sqrt((n - 1) / n + between / within) if within else math.inf
