"""The mean and covariance of an SDE's state after a gap. This is compiled code.

They solve the moment equations, closed by taking the state to be normal: Särkkä and Solin (2019),
"Applied Stochastic Differential Equations", chapter 9. The closure is exact where the drift is
linear and the noise's covariance is quadratic. A `law` is the change in the mean, stacked on the
covariance matrix.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mcframe.core.hints import rolled_beyond
from mcframe.sde.coefficients import Coefficients

TOLERANCE = 1e-5  # of a step's error, in standard deviations
SHORTEST_STEP = 2.0**-12  # of the gap
MOST_ATTEMPTS = 400
NEGLIGIBLE = 1e-10  # the share of a variance that rounding may leave unexplained

# Cash and Karp (1990): a Runge-Kutta formula of order 5, and its differences from those of orders
# 4 and 3. The second keeps out a long step at which the first happens to vanish.
_NODES = np.array([0, 1 / 5, 3 / 10, 3 / 5, 1, 7 / 8])
_COUPLING = np.array(
    [
        [0, 0, 0, 0, 0, 0],
        [1 / 5, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0],
        [3 / 10, -9 / 10, 6 / 5, 0, 0, 0],
        [-11 / 54, 5 / 2, -70 / 27, 35 / 27, 0, 0],
        [1631 / 55296, 175 / 512, 575 / 13824, 44275 / 110592, 253 / 4096, 0],
    ]
)
_WEIGHTS = np.array([37 / 378, 0, 250 / 621, 125 / 594, 0, 512 / 1771])
_FOURTH = _WEIGHTS - np.array([2825 / 27648, 0, 18575 / 48384, 13525 / 55296, 277 / 14336, 1 / 4])
_THIRD = _WEIGHTS - np.array([19 / 54, 0, -10 / 27, 55 / 54, 0, 0])


def law_after(sde: Coefficients, t: float, x: Any, dt: float, bending: float) -> tuple[Any, int]:
    """The law after dt, or NaN, and the steps that it took. See `_rate` for `bending`.

    Steps are the gap over powers of 2, so that they carry no derivative.
    """
    dim = rolled_beyond(np.size(x), 3)
    law = np.zeros((dim + 1, dim))
    done, share, steps = 0.0, 1.0, 0
    for _ in range(MOST_ATTEMPTS):
        after, error = _step(sde, t + done * dt, x, law, share * dt, bending)
        if error <= TOLERANCE or share <= SHORTEST_STEP:
            law[:] = after
            done, steps = done + share, steps + 1
            share = min(2 * share if error < TOLERANCE / 32 else share, 1 - done)
        else:
            share *= 0.5
        if done == 1 or not np.isfinite(np.sum(law)):
            break
    return law + (0.0 if done == 1 else math.nan), steps


def _step(sde: Coefficients, t: float, x: Any, law: Any, h: float, bending: float) -> Any:
    count = rolled_beyond(len(_NODES), 0)
    stages = np.zeros((count, *law.shape))
    after, fourth, third = law.copy(), np.zeros(law.shape), np.zeros(law.shape)
    for i in range(count):
        trial = law.copy()
        for j in range(i):
            trial += _COUPLING[i, j] * stages[j]
        stages[i] = h * _rate(sde, t + _NODES[i] * h, x, trial, bending)
        after += _WEIGHTS[i] * stages[i]
        fourth += _FOURTH[i] * stages[i]
        third += _THIRD[i] * stages[i]
    error = np.abs(fourth) + 0.01 * np.abs(third)
    variances = np.abs(np.diag(after[1:])) + NEGLIGIBLE * after[0] ** 2 + 1e-300
    of_mean = np.sqrt(np.sum(error[0] ** 2 / variances))
    return after, of_mean + np.sum(np.diag(error[1:]) / variances)


def _rate(sde: Coefficients, t: float, x: Any, law: Any, bending: float) -> Any:
    """m′ = E f and P′ = E[f (X − m)ᵀ + (X − m) fᵀ + g gᵀ], by the unscented rule.

    `bending` is 1. With 0, E f and E g gᵀ are taken at the mean, as if they were linear.
    """
    root, dim = lower_root(law[1:]), law.shape[1]
    mean, slopes = np.zeros(dim), np.zeros((dim, dim))  # of f, along each column of the root
    spread = np.zeros((dim, dim) if np.ndim(x) and np.ndim(sde.like_diffusion) == 2 else dim)
    reach, k = math.sqrt(3), 0
    while k <= 2 * dim:  # the mean, and then a point on each side along each column of the root
        side, weight = 0.0 if k == 0 else 1.0 if k <= dim else -1.0, 0.5 / reach**2
        share = 1 - 2 * dim * bending * weight if k == 0 else bending * weight
        column = k - 1 if k <= dim else k - 1 - dim
        offset = side * reach * root[:, column]
        point = x + law[0] + offset if np.ndim(x) else x + law[0, 0] + offset[0]
        drift = sde.drift(t, point)
        mean += share * drift
        slopes[column] += side * reach * weight * drift
        spread += share * noise_covariance(sde, t, point)
        k += 1
        # Outside the equation's domain, start again with points that are nearer.
        if k > 1 and reach > 0.02 and not np.isfinite(np.sum(mean) + np.sum(spread)):
            mean[:], slopes[:], spread[:], reach, k = (
                0.0,
                0.0,
                0.0,
                0.25 * reach,
                0,
            )
    rate, pull = np.empty(law.shape), root @ slopes
    rate[0], rate[1:] = mean, pull + pull.T + (np.diag(spread) if spread.ndim == 1 else spread)
    return rate


def noise_covariance(sde: Coefficients, t: float, x: Any) -> Any:
    """g gᵀ, or its diagonal where each component has a Brownian motion of its own."""
    g = sde.diffusion(t, x)
    if np.ndim(g) < 2:
        return g * g * np.ones(np.shape(x))
    return g @ g.T if np.ndim(x) else np.sum(g * g)


def lower_root(covariance: Any) -> Any:
    """Cholesky's factor, with a column of zeros wherever no variance is left.

    A Runge-Kutta stage may give a component covariances before any variance. It then gets the
    least variance that they imply.
    """
    root, rest = np.zeros(covariance.shape), covariance.copy()
    for j in range(len(root)):
        pivot = rest[j, j]
        for i in range(j + 1, len(root)):
            if rest[i, i] > NEGLIGIBLE * abs(covariance[i, i]):
                pivot = max(pivot, rest[i, j] ** 2 / rest[i, i])
        if not pivot <= NEGLIGIBLE * abs(covariance[j, j]):
            root[j, j] = np.sqrt(pivot)
            for i in range(j + 1, len(root)):
                root[i, j] = rest[i, j] / root[j, j]
                for k in range(j + 1, i + 1):
                    rest[i, k] -= root[i, j] * root[k, j]
    return root
