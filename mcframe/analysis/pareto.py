"""How heavy the tail of importance weights is.

ArviZ has this fit too, but every weighted estimate needs it, and ArviZ takes seconds to import.
"""

import math

import numpy as np


def pareto_k(weights: np.ndarray, among: int | None = None) -> float:
    """The shape k of a generalised Pareto law fitted to the largest weights.

    Moments of order 1/k and above are infinite. The fit is that of Zhang and Stephens (2009), "A
    new and efficient estimation method for the generalized Pareto distribution", on the tail and
    with the prior of Vehtari et al. (2024), "Pareto smoothed importance sampling". It is NaN
    where too few weights stand out to make a tail. They may be just the largest `among` more.
    """
    among = among or len(weights)
    size = min(math.ceil(min(among / 5, 3 * math.sqrt(among))), len(weights) - 1)
    largest = np.sort(np.partition(weights, -size - 1)[-size - 1 :])
    excess = largest[largest > largest[0]] - largest[0]
    count = len(excess)
    if count < 5:
        return math.nan

    # Average θ = -k/σ over a grid of its prior's quantiles, weighted by the profile likelihood.
    points = 30 + math.isqrt(count)
    quartile = max(excess[int(count / 4 + 0.5) - 1], excess[-1] * 1e-200)
    spacing = 1 - np.sqrt(points / (np.arange(points) + 0.5))
    theta = 1 / excess[-1] + spacing / (3 * quartile)
    theta = theta[theta != 0]  # tied weights can land a point on this removable singularity
    k = np.log1p(-np.outer(theta, excess)).mean(axis=1)
    profile = count * (np.log(-theta / k) - k - 1)
    best = np.average(theta, weights=np.exp(profile - profile.max()))
    return float((np.log1p(-best * excess).sum() + 10 * 0.5) / (count + 10))
