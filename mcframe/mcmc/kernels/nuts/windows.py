"""Learns the metric from the draws and gradients in ever longer windows of the warm-up."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mcframe.core.hints import in_range
from mcframe.core.staging import from_interpreter
from mcframe.core.state import State
from mcframe.mcmc.density import Point
from mcframe.mcmc.kernels.nuts import correlations, warping
from mcframe.mcmc.kernels.nuts.metric import rescale

SHORTEST = 4  # draws in a window
GROWTH = 1.4  # of the warm-up so far, during a window
LAST_END = 0.85  # of the warm-up; the rest tunes only the step size
FIRST_PATIENCE = 2000  # gradients before a look for correlations, which costs about as much
LEAST_MISFIT = 0.01  # of 1 + corr(x, g) in some coordinate; independent normals have 0
FEW_DIMENSIONS = 32  # for which comparing correlations costs far less than a look
LEAST_MISMATCH = 1.8  # between them; one correlation of 0.5, just worth a metric, gives 2
MOST_SPREADS = 3.0  # of a window, to which a scale may grow unless its gradient is linear
BOLD_DRAWS = 20  # of the warm-up, during which there is no such limit
WALLED = 3  # trajectories in a window that end at the edge of the support


def most_rank(dim: int) -> int:
    """Dense up to 128 dimensions; beyond them, memory is linear in the dimension."""
    return min(dim, max(128**2 // dim, min(32, 2**18 // dim), 1))


def new_window(dim: int) -> State:
    rows = max(3 * most_rank(dim), min(256, 2**17 // dim), 32) + 1  # the last is for offers
    return State(
        x=np.zeros((rows, dim)),
        gradient=np.zeros((rows, dim)),
        filled=0,
        is_closed=False,
        draws=0,
        end=SHORTEST,
        stride=1,
        cost=0,
        edges=0,
        patience=FIRST_PATIENCE,
    )


def offer(window: State, point: Point) -> None:
    """Put a point in the next row, which the next offer overwrites unless it is kept."""
    x, gradient = in_range(window.x, window.filled), in_range(window.gradient, window.filled)
    x[:], gradient[:] = point.x, point.gradient


def keep(window: State) -> None:
    window.filled = min(window.filled + 1, len(window.x) - 1)


def advance(window: State, moved: bool, cost: int, progress: float) -> None:
    """Count the offer as a draw of the warm-up, and close the window if it is the last."""
    window.draws += 1
    window.cost += cost
    if moved and window.draws % window.stride == 0:
        keep(window)
    if window.draws == window.end:
        draws, last = window.draws, int(window.draws / progress * LAST_END)
        end = max(int(GROWTH * draws), draws + SHORTEST)
        window.end = end if GROWTH * end < last else last if last >= draws + SHORTEST else -1
        window.stride = max(math.ceil((window.end - draws) / (len(window.x) - 1)), 1)
        window.is_closed = window.filled >= 3 and progress < 0.95


def update(window: State, metric: State, warp: State, diagonal: bool) -> None:
    """Fit the warp and the metric to a closed window, and empty it."""
    count, is_walled = window.filled, window.edges >= WALLED
    window.filled, window.edges, window.is_closed = 0, 0, False
    unwalled = 0 if is_walled else count  # a wall skews a law with no gradient to show for it
    warping.fit(warp, window.x[:unwalled], window.gradient[:unwalled])
    x, g = _centred(window.x, count), _centred(window.gradient, count)
    xx, gg, xg = np.zeros(x.shape[1]), np.zeros(x.shape[1]), np.zeros(x.shape[1])
    for i in range(count):
        dx, dg = in_range(x, i), in_range(g, i)
        xx += dx * dx
        gg += dg * dg
        xg += dx * dg
    if is_walled:  # a wall confines with no gradient; without one, Var x Var g ≥ 1
        gg[:] = np.maximum(gg, count**2 / xx)
    scales = np.sqrt(np.sqrt(xx) / np.sqrt(gg))  # Fisher's: σ⁴ = Var x / Var g
    # In an exponential tail the gradient is all but constant, which would pass for a vast scale.
    is_curved = xg > (LEAST_MISFIT - 1) * np.sqrt(xx) * np.sqrt(gg)
    most = np.maximum(metric.scales, MOST_SPREADS * np.sqrt(xx / count))
    is_limited = is_curved & (window.draws > BOLD_DRAWS)
    rescale(metric, np.where(is_limited, np.minimum(scales, most), scales))
    if diagonal:
        return
    had_rank, metric.rank = metric.rank > 0, 0
    is_due = (had_rank or window.cost >= window.patience) and count >= correlations.FEWEST_DRAWS
    if not is_due or not np.any(is_curved):
        return
    is_plain = not (had_rank or is_walled) and len(xx) <= FEW_DIMENSIONS
    if not is_plain or _mismatch(x, g, 1 / np.sqrt(xx), 1 / np.sqrt(gg), count) > LEAST_MISMATCH:
        rows = window.x[:count], window.gradient[:count]
        given = *rows, metric.scales, len(metric.stretches), is_walled
        like = metric.scales, metric.directions, metric.stretches, metric.rank
        metric.scales, metric.directions, metric.stretches, metric.rank = from_interpreter(
            correlations.low_rank_metric, *given, like=like
        )
        window.cost, window.patience = 0, FIRST_PATIENCE if metric.rank else 2 * window.patience


def _centred(rows: np.ndarray, count: int) -> np.ndarray:
    """Take their mean from the first `count` rows, in place."""
    first, total = in_range(rows, 0).copy(), np.zeros(rows.shape[1])
    for i in range(count):  # from the first row, so that a large mean costs no digits
        total += in_range(rows, i) - first
    for i in range(count):
        row = in_range(rows, i)
        row[:] = (row - first) - total * (1 / count)
    return rows


def _mismatch(x: np.ndarray, g: np.ndarray, per_x: Any, per_g: Any, count: int) -> float:
    """The trace of (Corr x - Corr g)⁴, which is 0 if no metric beats a diagonal one.

    The factors come in turn from the two halves of the window, so that one outlier counts little.
    """
    dim = len(per_x)
    gaps, total = np.zeros((2, dim, dim)), 0.0
    for i in range(count):
        dx, dg = in_range(x, i) * per_x, in_range(g, i) * per_g
        for j in range(dim):
            row = in_range(gaps, int(2 * i >= count), j)
            row += in_range(dx, j) * dx - in_range(dg, j) * dg
    for j in range(dim):
        for k in range(dim):
            entry = in_range(gaps, 0, j) @ in_range(gaps, 1, k)
            total += entry * (in_range(gaps, 0, k) @ in_range(gaps, 1, j))
    return 2**4 * total
