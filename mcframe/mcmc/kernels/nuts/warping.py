"""Takes the skew out of coordinates such as the log of a scale, which no linear metric can do.

Trajectories move z, and x(z) is a hyperbola in each coordinate:

    x = z + BEND (√(1 + t²) - 1) / rate,  where t = rate (z - centre).

About the centre that is the parabola by which Cornish and Fisher (1938) skew a normal. Far out
its slope is 1 ± BEND, so tails keep their kind. A rate of 0 leaves a coordinate alone.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from mcframe.core.hints import in_range
from mcframe.core.staging import is_exactly
from mcframe.core.state import State

BEND = 0.7
FEWEST_DRAWS = 80
MOST_DIMENSIONS = 48  # in larger hierarchical models, warps hinder as often as they help
LEAST_SKEW, MOST_SKEW = 0.3, 1.5
LEAST_GAIN = 1.05  # the factor by which a warp must lower the misfit
MOST_BOWING = 3.6  # skew times misfit; beyond it, a warp could make a banana of a narrow ridge


class Hyperbola(NamedTuple):
    centre: Any
    rate: Any
    reach: Any  # BEND / rate, or 0


_STRAIGHT = Hyperbola(0.0, 0.0, 0.0)


class Image(NamedTuple):
    x: Any
    slope: Any  # dx/dz
    pull: Any  # the derivative of its log

    def pulled_back(self, gradient: Any) -> Any:
        """The gradient of z's log density, from that of x's."""
        return gradient * self.slope + self.pull


def no_warp(dim: int, learns: bool) -> State:
    """One that will never be learned has empty fields, so that none of this is compiled in."""
    zeros = np.zeros(dim if learns and dim <= MOST_DIMENSIONS else 0)
    return State(centre=zeros, rate=zeros, reach=zeros, is_on=False)


def _is_empty(warp: State) -> bool:
    return is_exactly(len(warp.rate), 0)


def from_target(warp: State, x: np.ndarray) -> np.ndarray:
    z = x.copy()
    if not _is_empty(warp) and warp.is_on:
        z[:] = _inverse(warp, x)
    return z


def to_target(warp: State, z: np.ndarray) -> tuple[Image, float]:
    """The image of z, and the log of the Jacobian."""
    if _is_empty(warp):
        return Image(z, 1.0, -0.0), 0.0  # adding -0.0 changes no float, so it costs nothing
    x, slope, pull, log_jacobian = z.copy(), np.ones(len(z)), np.zeros(len(z)), 0.0
    if warp.is_on:
        x[:], slope[:], pull[:] = _image(warp, z)
        log_jacobian = math.log(np.prod(slope))
    return Image(x, slope, pull), log_jacobian


def _image(curve: Any, z: Any) -> Image:
    t = curve.rate * (z - curve.centre)
    root = np.sqrt(1 + t * t)
    rise = root + BEND * t
    inverse = 1 / (root * root * rise)  # one division serves both derivatives
    x = (z - curve.reach) + curve.reach * root
    return Image(x, rise * rise * root * inverse, BEND * curve.rate * inverse)


def _inverse(curve: Any, x: Any) -> Any:
    u = curve.rate * (x - curve.centre) + BEND
    root = (np.sqrt(u * u + (1 - BEND**2)) - BEND * u) * (1 / (1 - BEND**2))
    return x - curve.reach * (root - 1)


def fit(warp: State, x: np.ndarray, gradient: np.ndarray) -> None:
    """Learn from rows of draws and gradients, and turn them into those of z."""
    warp.is_on = False
    if _is_empty(warp) or len(x) < FEWEST_DRAWS:
        return
    for j in range(x.shape[1]):
        curve = _best_curve(x[:, j], gradient[:, j])
        for field, value in zip((warp.centre, warp.rate, warp.reach), curve, strict=True):
            in_range(field, j)[...] = value
        if curve.rate != 0:
            x[:, j], gradient[:, j] = _straightened(curve, x[:, j], gradient[:, j])
            warp.is_on = True


def _straightened(curve: Hyperbola, x: np.ndarray, g: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    z = _inverse(curve, x)
    return z, _image(curve, z).pulled_back(g)


def _best_curve(x: np.ndarray, g: np.ndarray) -> Hyperbola:
    """For one coordinate's draws and gradients."""
    mean, mean_g = np.mean(x), np.mean(g)
    dx, dg = x - mean, g - mean_g
    xx, gg, xg = np.sum(dx * dx), np.sum(dg * dg), np.sum(dx * dg)
    xxx, xxg = np.sum(dx * dx * dx), np.sum(dx * dx * dg)
    sd = math.sqrt(xx / len(x))
    # By Stein's identity the second term has mean 0. For a normal it cancels all of the noise.
    skew = min(max((xxx - xg / gg * xxg) / (xx * sd), -MOST_SKEW), MOST_SKEW)
    if not abs(skew) > LEAST_SKEW:
        return _STRAIGHT
    rate = skew / (3 * BEND * sd)
    curve = Hyperbola(mean - skew * sd / 6, rate, BEND / rate)
    z, force = _straightened(curve, x, g)
    misfit = math.sqrt(np.var(z) * np.var(force))  # Fisher's: 1 for a normal, and else more
    gains = LEAST_GAIN * misfit * len(x) < math.sqrt(xx * gg)
    return curve if gains and abs(skew) * misfit < MOST_BOWING else _STRAIGHT
