"""Fits a route to the weighted paths of a pilot."""

from __future__ import annotations

from typing import Any

import numpy as np

from mcframe.sde.learning.grouping import effective_count, thinned
from mcframe.sde.learning.pilots import Pilot
from mcframe.sde.learning.routes import MOST_GAINS, Route, hazard, hazard_slope, tents

MOST_SAMPLES = 2**15  # in a stretch: paths times parts


def fitted_route(pilot: Pilot, weights: np.ndarray, share: float, *, broad: bool = False) -> Route:
    """The route under which the weighted increments are likeliest, one stretch at a time.

    A `broad` one is linear in the state, so that it favours no side.
    """
    kept, weights = thinned(weights, MOST_SAMPLES / (pilot.marks.shape[1] - 1))
    weights *= effective_count(weights) / weights.sum()  # so that they count as paths
    x, dw, dt = pilot.parts(kept)
    lengths = dt.reshape(len(dt), -1, len(weights)).max(axis=2).sum(axis=1)
    weights = np.resize(weights, dt.shape[1])
    exposure, impulse = weights * dt / pilot.scale**2, weights[:, None] * dw / pilot.scale**2
    total = exposure.sum(axis=1, keepdims=True) + 1e-300
    theta = impulse.sum(axis=1) / total

    # In the linear case the hazard's unit is |θ| over the root of the ∫θ² that is still to come,
    # before the paths forget where they are.
    power = np.sum(theta**2, axis=1)
    to_come = np.cumsum((power * lengths)[::-1])[::-1]
    if pilot.is_long:
        to_come = np.minimum(to_come, power * pilot.memory)
    level = np.sqrt(to_come[:, None] + 1e-300) / pilot.scale
    push = theta / level

    centre = _weighted_sum(exposure, x) / total
    x = x - centre[:, None]
    spread = np.sqrt(_weighted_sum(exposure, x * x) / total)
    spread = np.where(spread > 1e-9 * abs(centre), spread, np.inf)
    x = x / spread[:, None]
    features = np.concatenate([np.ones_like(x[..., :1]), 0 * x if broad else x], axis=2)
    stiffness, pulls = exposure * np.sum(push**2, axis=1, keepdims=True), _each(impulse, push)
    fit = _hazard_regression(features, pulls, stiffness, level, 10 if pilot.is_long else 4)
    eta = _each(features, fit)

    size, gain, bends = hazard(eta), None, None
    if pilot.is_long:  # a path spends so long under the control that its shape must be right
        basis = np.stack(tents(eta), axis=2)
        scores = _weighted_sum(pulls - stiffness * size, basis)[..., None]
        bends = np.linalg.solve(_gram(stiffness, basis) + np.eye(basis.shape[2]), scores)[..., 0]
        size = size + _each(basis, bends)
    if x.shape[2] * dw.shape[2] <= MOST_GAINS:
        expected = (exposure * size)[..., None] * push[:, None]
        gain = _gain_regression(x, impulse - expected, exposure) / spread[:, None]
    return Route(share, centre, push, fit[:, 0], fit[:, 1:] / spread, gain, bends)


def _hazard_regression(
    features: Any, pulls: Any, stiffness: Any, level: Any, steps: int
) -> np.ndarray:
    """Maximise Σ (pull h - stiffness h² / 2), for h = hazard(features · fit), by Gauss-Newton.

    A standard normal prior holds the fit near a constant h = level where the paths say little.
    """
    prior = np.zeros(features.shape[::2])
    prior[:, :1] = np.maximum(level - 0.7 / level, -3)
    fit, identity = prior, np.eye(features.shape[2])
    for _ in range(steps):
        eta = _each(features, fit)
        slope = hazard_slope(eta)
        gradient = _weighted_sum(slope * (pulls - stiffness * hazard(eta)), features) + prior - fit
        curvature = _gram(stiffness * slope**2, features) + identity
        step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
        fit = fit + step / np.maximum(abs(step).max(axis=1, keepdims=True), 1)
    return fit


def _gain_regression(x: np.ndarray, residuals: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """Least squares over neighbouring stretches, shrunk as James and Stein would towards 0."""
    near = abs(np.subtract.outer(*[np.arange(len(x))] * 2)) <= 3
    curvature, scores = (
        np.einsum("st,tij->sij", near, sums)
        for sums in (_gram(exposure, x), np.swapaxes(x, 1, 2) @ residuals)
    )
    curvature += np.eye(x.shape[2]) * (1e-3 * curvature.max(axis=(1, 2), keepdims=True) + 1e-300)
    gains = np.linalg.solve(curvature, scores)
    evidence = np.mean(gains * scores, axis=(1, 2), keepdims=True)  # about 1, from noise alone
    return np.swapaxes(gains * (1 - 1.2 / np.maximum(evidence, 1.2)), 1, 2)


# Arrays are by stretch, and then by path.


def _weighted_sum(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (weights[:, None] @ values)[:, 0]


def _gram(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.swapaxes(values, 1, 2) @ (weights[..., None] * values)


def _each(values: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return (values @ coefficients[..., None])[..., 0]
