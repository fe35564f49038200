"""Learns the metric from the draws and gradients in ever longer windows of the warm-up."""

from __future__ import annotations

import math

import numpy as np

from mcframe.core.staging import from_interpreter
from mcframe.core.state import State
from mcframe.mcmc.kernels.nuts import correlations
from mcframe.mcmc.kernels.nuts.metric import match_scales

SHORTEST = 4  # draws in a window
GROWTH = 1.4  # of the warm-up so far, during a window
LAST_END = 0.85  # of the warm-up; the rest tunes only the step size
FIRST_PATIENCE = 500  # gradients that are spent before correlations are looked for
LEAST_MISFIT = 0.01  # of 1 + corr(x, g) in some coordinate; independent normals have 0


def most_rank(dim: int) -> int:
    """Dense up to 128 dimensions; beyond them, memory is linear in the dimension."""
    return min(dim, max(128**2 // dim, min(32, 2**18 // dim), 1))


def new_window(dim: int) -> State:
    rows = max(3 * most_rank(dim), min(256, 2**17 // dim), 32)
    return State(
        x=np.zeros((rows, dim)),
        gradient=np.zeros((rows, dim)),
        filled=0,
        draws=0,
        end=SHORTEST,
        stride=1,
        cost=0,
        patience=FIRST_PATIENCE,
    )


def add(window: State, x: np.ndarray, gradient: np.ndarray, cost: int, moved: bool) -> None:
    window.draws += 1
    window.cost += cost
    if moved and window.draws % window.stride == 0 and window.filled < len(window.x):
        window.x[window.filled], window.gradient[window.filled] = x, gradient
        window.filled += 1


def close(window: State, metric: State, progress: float, diagonal: bool) -> None:
    """Update the metric, and begin the next window."""
    if window.filled >= 3:
        _update(window, metric, diagonal)
        window.filled = 0
    draws, last = window.draws, int(window.draws / progress * LAST_END)
    end = max(int(GROWTH * draws), draws + SHORTEST)
    window.end = end if GROWTH * end < last else last if last >= draws + SHORTEST else -1
    window.stride = max(math.ceil((window.end - draws) / len(window.x)), 1)


def _update(window: State, metric: State, diagonal: bool) -> None:
    count, dim = window.filled, len(metric.scales)
    x_sum, g_sum = np.zeros(dim), np.zeros(dim)
    xx, gg, xg = np.zeros(dim), np.zeros(dim), np.zeros(dim)
    for i in range(count):  # from the first row, so that a large mean costs no digits
        x, g = window.x[i], window.gradient[i]
        dx, dg = x - window.x[0], g - window.gradient[0]
        x_sum += dx
        g_sum += dg
        xx += dx * dx
        gg += dg * dg
        xg += dx * dg
    xx, gg, xg = xx - x_sum**2 / count, gg - g_sum**2 / count, xg - x_sum * g_sum / count
    match_scales(metric, xx, gg)
    if diagonal:
        return
    misfits = np.any(xg > (LEAST_MISFIT - 1) * np.sqrt(xx) * np.sqrt(gg))
    is_due = metric.rank > 0 or window.cost >= window.patience
    metric.rank = 0
    if misfits and is_due and count >= correlations.FEWEST_DRAWS:
        rows = window.x[:count], window.gradient[:count]
        like = metric.scales, metric.directions, metric.stretches, metric.rank
        metric.scales, metric.directions, metric.stretches, metric.rank = from_interpreter(
            correlations.low_rank_metric, *rows, metric.scales, len(metric.stretches), like=like
        )
        window.patience = 4 * window.cost
