"""Draws of whole vectors, and from collections, in compiled code."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mcframe.core.random.variates import below, require

TOLERANCE = 1e-8  # NumPy's, for sums of probabilities and for covariances


def shuffle(rng: Any, rows: np.ndarray, count: int) -> None:
    """Fisher and Yates's, in place, as far as the first `count` rows."""
    for i in range(count):
        j = i + below(rng, len(rows) - i)
        chosen = np.copy(rows[j])
        rows[j] = rows[i]
        rows[i] = chosen


def positions(rng: Any, population: int, count: int, replace: bool) -> np.ndarray:
    """`count` of the integers below `population`, all equally likely."""
    require(population > 0 or count == 0, "there is nothing to choose from")
    if replace:
        return rng.integers(population, size=count)
    require(count <= population, "without replacement, size can't be more than the population")
    order = np.arange(population)
    shuffle(rng, order, count)
    return order[:count]


def weighted_positions(rng: Any, p: np.ndarray, count: int, replace: bool) -> np.ndarray:
    """`count` positions in `p`, each drawn with a chance in proportion to its entry."""
    require(
        np.all(p >= 0) and abs(np.sum(p) - 1) <= 1.5 * TOLERANCE,
        "p must be probabilities that sum to 1",
    )
    left, chosen = p * 1.0, np.zeros(count, np.int64)
    cumulative = np.cumsum(left)
    for i in range(count):
        require(cumulative[-1] > 0, "without replacement, p must have `size` positive entries")
        chosen[i] = np.searchsorted(cumulative, rng.random() * cumulative[-1])
        if not replace:
            left[chosen[i]] = 0.0
            cumulative[:] = np.cumsum(left)
    return chosen


def multinomial(rng: Any, n: int, p: np.ndarray, count: int) -> np.ndarray:
    """Rows of counts, each binomial given those before it. The last takes what is left."""
    require(
        n >= 0 and np.all(p >= 0) and np.sum(p[:-1]) <= 1 + 1e-12,
        "n can't be negative, and pvals must be probabilities that sum to 1",
    )
    counts = np.zeros((count, len(p)), np.int64)
    for row in range(count):
        trials, mass = int(n), 1.0
        for i in range(len(p) - 1):
            counts[row, i] = rng.binomial(trials, p[i] / mass if p[i] < mass else 1.0)
            trials, mass = trials - counts[row, i], mass - p[i]
        counts[row, -1] = trials
    return counts


def square_root(covariance: np.ndarray) -> np.ndarray:
    """Cholesky's factor. A singular covariance is allowed, and gives columns of zeros."""
    dim = len(covariance)
    root = np.zeros((dim, dim))
    for j in range(dim):
        for i in range(j, dim):
            left = covariance[i, j] - np.sum(root[i, :j] * root[j, :j])
            size = math.sqrt(abs(covariance[i, i] * covariance[j, j]))
            if i == j and left > 1e-14 * size:
                root[j, j] = math.sqrt(left)
            elif i > j and root[j, j] > 0:
                root[i, j] = left / root[j, j]
            else:
                require(abs(left) <= 100 * TOLERANCE * size, "cov must be positive semidefinite")
            require(
                abs(covariance[i, j] - covariance[j, i]) <= 100 * TOLERANCE * size,
                "cov must be symmetric",
            )
    return root
