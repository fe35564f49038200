"""How far a target can be heated before its tails hold infinite mass.

A density that falls like r^-a is proper only while β a exceeds 1 along an axis, and the
dimension along any other ray. The power a is read from two points that are very far out.
"""

from __future__ import annotations

import math

import numpy as np

from mcframe.mcmc.density import Density

MOST_AXES = 50
# Far beyond any model's own scale; less so for integers, which a model may count up to.
RADII, DISCRETE_RADII = (1e20, 1e30), (10**3, 10**5)


def least_beta(target: Density, x: np.ndarray) -> float:
    """The least inverse temperature that is safe: 0 if the tails are lighter than any power."""
    dim = len(x)
    rays = [(np.eye(1, dim, i)[0], 1) for i in range(0, dim, -(-dim // MOST_AXES))]
    rays.append((1.5 + 0.5 * np.sin(np.arange(dim)), dim))
    least = 0.0
    for ray, needed in rays:
        for sign in (1, -1):
            spared, heated = _powers(target, x, sign * ray)
            if 0 < heated < math.inf:
                # Barely proper tails would keep a chain away for too long.
                margin = min((spared + heated - needed) / 2, 1.0)
                least = max(least, (needed + margin - spared) / heated)
    return min(least, 1.0)


def _powers(target: Density, x: np.ndarray, ray: np.ndarray) -> tuple[float, float]:
    """The powers at which exp(reference) and exp(energy) fall along a ray; NaN if unknown."""
    radii = DISCRETE_RADII if target.discrete else RADII
    view = Density(
        target.target, target.log.copy(), rng=np.random.default_rng(0), beta=1.0, block=target.block
    )
    try:
        with np.errstate(all="ignore"):
            near, far = (view.at(x + (radius * ray).astype(x.dtype)) for radius in radii)
    except Exception:  # the user's code needn't work out there: it overflows, or has no such index
        return math.nan, math.nan
    span = math.log(radii[1] / radii[0])
    return (
        (float(near.reference) - float(far.reference)) / span,
        (float(near.energy) - float(far.energy)) / span,
    )
