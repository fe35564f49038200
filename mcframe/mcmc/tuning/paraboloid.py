"""Fits a normal law to log densities that have already been paid for, by least squares.

For a normal target the fit is exact, wherever the points lie, once they outnumber its terms.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from mcframe.core.state import State
from mcframe.mcmc.density import Point
from mcframe.mcmc.tuning.covariance import DENSE_UP_TO

LEAST_ROWS = 400
MOST_DIMENSIONS = 500  # a survey's memory grows as their square, and a fit's time as their cube
WIDEST = 1e5  # times the points' range. Any wider is a plane, curved only by rounding


class Normal(NamedTuple):
    mean: np.ndarray
    factor: np.ndarray  # of the covariance
    misfit: float  # the standard deviation of the log density about this law's


def terms(dim: int) -> int:
    return 1 + dim + (dim * (dim + 1) // 2 if dim <= DENSE_UP_TO else dim)


def new_survey(dim: int, most_dimensions: int = MOST_DIMENSIONS) -> State:
    """The latest of every `stride`th point. In very many dimensions, too few for any fit."""
    for_a_cubic = 50 * min(dim, 10)  # by which a bend is found
    rows = max(3 * terms(dim), LEAST_ROWS, for_a_cubic) if dim <= most_dimensions else 1
    heights = np.full(rows, -math.inf)
    return State(x=np.zeros((rows, dim)), heights=heights, row=0, seen=0, stride=1)


def add(survey: State, point: Point) -> None:
    row = survey.row
    survey.x[row], survey.heights[row] = point.x, point.log_density
    survey.seen += 1
    if survey.seen % survey.stride == 0:
        survey.row = (row + 1) % len(survey.heights)


def fitted_normal(x: np.ndarray, heights: np.ndarray) -> Normal | None:
    """None where the points can't fix it, or the paraboloid has no top."""
    dim = x.shape[1]
    kept = near_the_bulk(heights, dim)
    if kept.sum() < 1.2 * terms(dim):
        return None
    centre, fit = x[kept].mean(axis=0), _dense if dim <= DENSE_UP_TO else _diagonal
    try:
        with np.errstate(all="raise", under="ignore"):
            found = fit(x[kept] - centre, heights[kept] - heights[kept].max())
    except (np.linalg.LinAlgError, FloatingPointError):
        return None
    widths = np.abs(found.factor).reshape(dim, -1).max(axis=1)
    if np.any(widths > WIDEST * np.ptp(x[kept], axis=0)):
        return None
    return found._replace(mean=centre + found.mean)


def near_the_bulk(heights: np.ndarray, dim: int) -> np.ndarray:
    """Leaves out the wild proposals, which would otherwise decide the fit."""
    inside = np.sort(heights[heights > -math.inf])
    if not len(inside):
        return heights > -math.inf
    middle, high = inside[len(inside) // 2], inside[3 * len(inside) // 4]
    return heights > middle - 3 * max(1 + math.sqrt(dim / 2), high - middle)


def _dense(offsets: np.ndarray, heights: np.ndarray) -> Normal:
    dim = offsets.shape[1]
    u, spread = whitened(offsets)
    i, j = np.triu_indices(dim)
    slope, bends, misfit = _least_squares(u, u[:, i] * u[:, j], heights)
    half = np.zeros((dim, dim))
    half[i, j] = -bends
    covariance = np.linalg.inv(half + half.T)
    return Normal(spread @ covariance @ slope, spread @ np.linalg.cholesky(covariance), misfit)


def _diagonal(offsets: np.ndarray, heights: np.ndarray) -> Normal:
    spread = offsets.std(axis=0)
    u = offsets / spread
    slope, bends, misfit = _least_squares(u, u**2, heights)
    variances = -0.5 / bends
    return Normal(spread * variances * slope, spread * np.sqrt(variances), misfit)


def _least_squares(
    linear: np.ndarray, quadratic: np.ndarray, heights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The coefficients of each kind of term, and the residuals' standard deviation."""
    design = np.column_stack([linear, quadratic, np.ones(len(heights))])
    found = np.linalg.solve(design.T @ design, design.T @ heights)
    misfit = np.std(heights - design @ found, ddof=len(found))
    return found[: linear.shape[1]], found[linear.shape[1] : -1], float(misfit)


def whitened(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points whose covariance is the identity, and the factor that takes them back."""
    spread = np.linalg.cholesky(offsets.T @ offsets / len(offsets))
    return offsets @ inverse(spread).T, spread


def inverse(factor: np.ndarray) -> np.ndarray:
    """Of a triangular or a diagonal factor, whose rows may differ wildly in size."""
    if factor.ndim == 1:
        return 1 / factor
    sizes = np.abs(factor).max(axis=1)
    return np.linalg.inv(factor / sizes[:, None]) / sizes
