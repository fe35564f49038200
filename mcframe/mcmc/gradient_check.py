"""Compares a gradient with finite differences, before it steers a chain."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from mcframe.targets.naming import described

if TYPE_CHECKING:
    from mcframe.mcmc.starting import Evaluator

STEPS = 10.0 ** np.array([-4, -6, -2, -8, 0, -10, 2, -12, 4])  # relative, in the order tried
TOLERANCE = 1e-3
MOST_DIRECTIONS = 32  # beyond this, components are checked in groups, so that the cost is linear


def gradient_fault(evaluate: Evaluator, start: np.ndarray) -> str:
    """What is clearly wrong, if anything. Where rounding hides the answer, a component passes."""
    # Not at the start itself, which is often a mode or a kink.
    nudge = np.sin(1 + np.arange(len(start))) * np.where(start == 0, 1, np.abs(start))
    for size in (0.1, -0.1, 1e-3, -1e-3, 1e-6):
        x = start + size * nudge
        _, (log_density,), (gradient,) = evaluate(x[None])
        if np.isfinite(log_density):
            return _fault(evaluate, x, gradient, np.arange(len(x)))
    return ""


def _fault(evaluate: Evaluator, x: np.ndarray, gradient: np.ndarray, chosen: np.ndarray) -> str:
    count = min(len(chosen), MOST_DIRECTIONS)
    directions = np.zeros((count, len(x)))
    directions[np.arange(len(chosen)) % count, chosen] = np.abs(x[chosen])
    claimed, size = directions @ gradient, directions @ np.abs(gradient)
    slopes = np.full((len(STEPS), count), np.nan)
    doubtful = np.arange(count)
    for row, step in enumerate(STEPS):
        slopes[row, doubtful] = _slopes(evaluate, x, directions[doubtful], step)
        agree = np.abs(slopes[row] - claimed) <= TOLERANCE * size
        doubtful = doubtful[~agree[doubtful]]
        if not len(doubtful):
            return ""
    for group in doubtful:
        ordered = slopes[np.argsort(STEPS), group]
        with np.errstate(invalid="ignore"):  # slopes are infinite at the edge of the support
            settled = np.abs(np.diff(ordered)) < TOLERANCE / 10 * np.abs(ordered[1:])
        if not settled.any():
            continue
        if len(members := chosen[group::count]) > 1:
            if fault := _fault(evaluate, x, gradient, members):
                return fault
            continue
        i, target = members[0], evaluate.density.target
        return (
            f"{type(target).__name__}.gradient is wrong in component {i}: at "
            f"{described(target, x)} it gives {gradient[i]:.6g}, but the slope of log_density is "
            f"{ordered[settled.argmax()] / abs(x[i]):.6g}."
        )
    return ""


def _slopes(evaluate: Evaluator, x: np.ndarray, directions: np.ndarray, step: float) -> np.ndarray:
    """Central differences, or NaN where they are mostly rounding error."""
    points = np.concatenate([x + step * directions, x - step * directions])
    above, below = evaluate(points).log_density.reshape(2, -1)
    with np.errstate(invalid="ignore"):
        clear = np.abs(above - below) > 1e-11 * np.abs(above)
        return np.where(clear, (above - below) / (2 * step), np.nan)
