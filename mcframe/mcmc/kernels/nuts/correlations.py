"""Finds the directions in which a diagonal metric is poor. It runs in the interpreter."""

from __future__ import annotations

import numpy as np

from mcframe.core import blas

FEWEST_DRAWS = 12
HELD_OUT = 1 / 3  # of the draws
RIDGE = 1e-10  # relative to the mean variance
WORTH_A_DIRECTION = 1.5  # the factor by which its variance lies beyond those of the rest
WORTH_ANY = 3.0  # the ratio of the largest variance to the least


def low_rank_metric(
    x: np.ndarray, gradient: np.ndarray, scales: np.ndarray, most_rank: int, is_walled: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """The scales, directions, stretches and rank of a metric, given those of the diagonal one.

    Early draws suggest directions and later ones measure them, so that noise earns none.
    Nor does a direction that is no worse than the many which would be left: it would save no steps.
    """
    directions, stretches = np.zeros((most_rank, len(scales))), np.zeros(most_rank)
    try:
        with blas.one_thread(), np.errstate(all="raise", under="ignore"):
            q, force = (x - x.mean(0)) / scales, (gradient - gradient.mean(0)) * scales
            cut = round(len(q) * (1 - HELD_OUT))
            axes = _principal_axes(_centred(q[:cut]), _centred(force[:cut]), most_rank)
            held_out = _centred(q[cut:]), _centred(force[cut:])
            variances, usual = _variances(axes, *held_out, is_walled)
            rest = 1.0 if is_walled else _reach_of_the_rest(axes, *held_out)
    except (FloatingPointError, np.linalg.LinAlgError):  # the chain is stuck, or has run away
        return scales, directions, stretches, 0
    if max(variances.max() / rest, 1) < WORTH_ANY * min(variances.min() * rest, 1):
        return scales, directions, stretches, 0
    kept = np.abs(np.log(variances)) > np.log(WORTH_A_DIRECTION * rest)
    rank = int(kept.sum())
    directions[:rank], stretches[:rank] = axes[kept], np.sqrt(variances[kept]) - 1
    return scales * np.sqrt(usual), directions, stretches, rank


def _centred(rows: np.ndarray) -> np.ndarray:
    return rows - rows.mean(0)


def _principal_axes(q: np.ndarray, force: np.ndarray, most_rank: int) -> np.ndarray:
    """As rows, the eigenvectors of the G that solves G Cov(force) G = Cov(q) in a subspace."""
    rank, dim = min(most_rank, len(q) - 2), q.shape[1]
    basis = np.eye(dim) if rank == dim else _leading_span(q + force, min(rank, len(q) // 2))
    q, force = q @ basis, force @ basis
    root = np.linalg.cholesky(_ridged(force.T @ force))
    _, values, vectors = np.linalg.svd(np.linalg.cholesky(_ridged(q.T @ q)).T @ root)
    factor = np.linalg.solve(root.T, vectors.T * np.sqrt(values))  # G = factor factorᵀ
    return (basis @ np.linalg.svd(factor)[0]).T


def _leading_span(residuals: np.ndarray, rank: int) -> np.ndarray:
    """Orthonormal columns along which the rows vary most. A perfect metric has q + force = 0."""
    weights = np.linalg.eigh(residuals @ residuals.T)[1][:, -rank:]
    return np.linalg.qr(residuals.T @ weights[:, ::-1])[0]


def _ridged(squares: np.ndarray) -> np.ndarray:
    return squares + RIDGE * np.mean(np.diag(squares)) * np.eye(len(squares))


def _variances(
    axes: np.ndarray, q: np.ndarray, force: np.ndarray, is_walled: bool
) -> tuple[np.ndarray, float]:
    """Fisher's estimate along each axis, relative to the usual one in the whole space; and that."""
    along_q, along_force = q @ axes.T, force @ axes.T
    spread, stiffness = np.mean(along_q**2, 0), np.mean(along_force**2, 0)
    variances = np.sqrt(spread / (np.maximum(stiffness, 1 / spread) if is_walled else stiffness))
    if len(axes) < q.shape[1]:
        usual = np.linalg.norm(q - along_q @ axes) / np.linalg.norm(force - along_force @ axes)
    else:
        usual = np.sort(variances)[len(variances) // 2]
    return variances / usual, float(usual)


def _reach_of_the_rest(axes: np.ndarray, q: np.ndarray, force: np.ndarray) -> float:
    """Off the axes, variances span at least 1 / this to this, by Kantorovich's inequality."""
    if len(axes) == q.shape[1]:
        return 1.0
    q, force = q - q @ axes.T @ axes, force - force @ axes.T @ axes
    secant = np.linalg.norm(q) * np.linalg.norm(force) / abs(np.vdot(q, force))
    return float(np.exp(np.arccosh(max(secant, 1.0))))
