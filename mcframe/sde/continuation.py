"""Solves the equation of an implicit step, y = x + move(y). This is compiled code.

Newton's method alone may land on any root. So the root of y = x + s move(y) is followed from
s = 0, where it is x, to s = 1. Nearly always one stride gets there. See Allgower and Georg
(1990), "Numerical continuation methods". Every tolerance is relative.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.autodiff import directional, jacobian

ITERATIONS, ATTEMPTS = 20, 5000
SETTLED = 1e-4  # a correction over the one before; the error that is left is about its cube
ROUNDING = 1e-14
STALLED = 1e-9  # a stride over the way already come


def root_from(x: Any, move: Callable[[Any], Any]) -> Any:
    """The root that grows out of x, or NaN if it vanishes on the way."""
    if not np.ndim(x) and not math.isnan(root := quick_root(x, move)):
        return root
    y, reached, stride = x, 0.0, 1.0
    last_resort = x * math.nan
    for attempt in range(ATTEMPTS):
        goal = min(reached + stride, 1.0)
        root, converged, first, final = _newton(x, move, goal, y)
        short = stride < 0.1 * reached
        if converged and _is_same_branch(first, short) and _is_same_branch(final, short):
            if goal == 1:
                return root
            y, reached, stride = root, goal, 2 * stride
            continue
        # A linear equation has one root, even past a pole or where rounding blurs the drift.
        if attempt == 0 and np.all(np.abs(final - first) <= 1e-6 * np.abs(first)):
            last_resort = root
        stride *= 0.25
        if stride <= STALLED * reached:
            break
    return last_resort


def quick_root(x: float, move: Callable[[Any], Any]) -> Any:
    """The same root, if three iterations find it, and else NaN. It has no branch."""
    y, before, size, sure = x, math.inf, math.inf, True
    for _ in range(3):
        moved, slope = directional(move, y, 1.0)
        correction = (x - y + moved) / (1 - slope)
        y, before, size = y + correction, size, abs(correction)
        rounding = ROUNDING * abs(y)
        sure = sure & (slope < 1) & (size <= 0.5 * before + rounding)
    return np.where(sure & (size <= SETTLED * before + rounding), y, math.nan) + 0.0


def _newton(x: Any, move: Callable[[Any], Any], s: float, start: Any) -> tuple[Any, Any, Any, Any]:
    """The last iterate, whether it converged, and the first and last Jacobians."""
    identity = np.eye(len(x)) if np.ndim(x) else 1.0
    y, before, largest = start, 0.0 * start, math.inf
    first = matrix = identity
    for iteration in range(ITERATIONS):
        matrix, residual = identity - s * jacobian(move, y), x + s * move(y) - y
        first = first if iteration else matrix
        correction = np.linalg.solve(matrix, residual) if np.ndim(x) else residual / matrix
        y, size = y + correction, np.abs(correction)
        settled = size <= SETTLED * before + ROUNDING * np.abs(y)
        if np.all(settled):
            return y, np.all(np.isfinite(y)), first, matrix
        unsettled = np.max(np.where(settled, 0.0, size))
        if not unsettled < 0.5 * largest:  # it is lost, unless only rounding is left
            return y, unsettled < 1e3 * ROUNDING * np.max(np.abs(y)), first, matrix
        before, largest = size, unsettled
    return y, False, first, matrix


def _is_same_branch(matrix: Any, short: bool) -> Any:
    """The Jacobian starts as the identity, and is singular only where a branch ends."""
    if not np.ndim(matrix):
        return matrix > 0
    # Two components that jump at once leave the determinant's sign as it was.
    return np.linalg.slogdet(matrix)[0] > 0 and (short or np.all(np.diag(matrix) > 0))
