"""Learns a control by the cross-entropy method, with annealed noise.

The noise is raised until the event is common, so that f need not say how near a miss was. Each
round then fits the routes to the weighted paths that reached the event, and lowers the noise. See
Rubinstein and Kroese (2004), "The cross-entropy method". A poor fit costs variance, never bias.
"""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from mcframe.sde.learning.grouping import FEWEST_PATHS, effective_count, regrouped, thinned
from mcframe.sde.learning.pilots import Pilot, fly
from mcframe.sde.learning.routes import MOST_GAINS, Route, Routes, hazard, hazard_slope
from mcframe.sde.runs import Run

PILOT_PATHS = 2**13
FOUND, FIRST_HITS = 150, 2000  # to stop heating; and for the first fit, which finds the routes
ENOUGH_HITS = 400  # by effective count, for a fit
COOLING = 2 ** (1 / 3)  # the ratio of one scale of the noise to the next
HOTTEST = 24  # as a power of that
LAST_ROUNDS = range(1, 7)  # at the true noise: the fewest, and more while the weights are uneven
FIRST_BRANCH = 100


def learned_control(run: Run) -> Routes | None:
    """None if the event wasn't found, or if no control beats plain sampling."""
    knotted, branches = run.through_steps(_knots(run.grid.length)), itertools.count(FIRST_BRANCH)

    def flown(routes: list[Route], heat: int) -> Pilot:
        return fly(knotted.branch(next(branches), PILOT_PATHS), routes, COOLING**heat)

    # The least heat that finds the event keeps its routes the most distinct.
    hits: list[int] = []
    while len(hits) <= HOTTEST and max(hits, default=0) < FOUND:
        hits.append(len(flown([], len(hits)).size))
    heat = int(np.argmax(hits))
    pilot = Pilot.joined([flown([], heat) for _ in range(1 + FIRST_HITS // max(hits[heat], FOUND))])

    routes: list[Route] = []
    quality = 0.0
    for cooled in range(1 - heat, LAST_ROUNDS.stop):
        if len(pilot.size) < FEWEST_PATHS:
            return None
        routes = _fitted(pilot)
        pilot = flown(routes, max(-cooled, 0))
        before, quality = quality, effective_count(pilot.size * pilot.ratio)
        if cooled in LAST_ROUNDS and quality > ENOUGH_HITS and 0.8 < before / quality < 1.25:
            break
    # These estimate the second moment with the control, and without.
    plain = (pilot.size / pilot.size.max(initial=0)) ** 2 * pilot.ratio
    if np.sum(plain * pilot.ratio) >= np.sum(plain):
        return None
    return Routes.of(knotted.grid.stops, routes, run.x, run.job.sde.noise_shape(run.x))


def _knots(steps: int) -> np.ndarray:
    """Whole steps, which crowd towards the end, where a good control changes fastest."""
    left = [steps]
    while left[-1]:
        left.append(left[-1] - max(min(steps // 16, left[-1] // 3), 1))
    return steps - np.array(left)


def _fitted(pilot: Pilot) -> list[Route]:
    """A step of expectation-maximisation."""
    weights = pilot.size * pilot.ratio
    weights /= weights.max()
    groups = [_tempered(members, weights) for members in pilot.membership.T]
    groups = [g for g in groups if effective_count(g) >= FEWEST_PATHS] or [np.sum(groups, axis=0)]
    noise = pilot.dw / (pilot.scale * np.sqrt(pilot.dt.max(axis=0) + 1e-300)[:, None])
    groups = regrouped(noise.reshape(len(noise), -1), groups)
    masses = np.array([group.sum() for group in groups])
    # A route that is minor under raised noise may yet prove to be the main one.
    shares = 0.8 * masses / masses.sum() + 0.2 / len(groups)
    return [_route(pilot, *pair) for pair in zip(groups, shares, strict=True)]


def _tempered(members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A group, flattened until enough paths count, so that a round takes a step and not a leap."""
    mass, enough = np.sum(members * weights), min(members.sum() / 4, ENOUGH_HITS)
    for power in 0.8 ** np.arange(30):
        if effective_count(group := members * weights**power) >= enough:
            break
    return group * (max(mass, 1e-30) / group.sum()) if group.any() else group


def _route(pilot: Pilot, weights: np.ndarray, share: float) -> Route:
    """The route under which the weighted increments are likeliest, one stretch at a time."""
    kept, weights = thinned(weights)
    weights *= effective_count(weights) / weights.sum()  # so that they count as paths
    x, dw, dt = (np.swapaxes(array[kept], 0, 1) for array in (pilot.x, pilot.dw, pilot.dt))
    exposure, impulse = weights * dt / pilot.scale**2, weights[:, None] * dw / pilot.scale**2
    total = exposure.sum(axis=1, keepdims=True) + 1e-300
    theta = impulse.sum(axis=1) / total

    # In the linear case the hazard's unit is |θ| over the root of the ∫θ² that is still to come.
    to_come = np.cumsum((np.sum(theta**2, axis=1) * dt.max(axis=1))[::-1])[::-1]
    level = np.sqrt(to_come[:, None] + 1e-300) / pilot.scale
    push = theta / level

    centre = _weighted_sum(exposure, x) / total
    x = x - centre[:, None]
    spread = np.sqrt(_weighted_sum(exposure, x * x) / total)
    spread = np.where(spread > 1e-9 * abs(centre), spread, np.inf)
    features = np.concatenate([np.ones_like(x[..., :1]), x / spread[:, None]], axis=2)
    stiffness = exposure * np.sum(push**2, axis=1, keepdims=True)
    fit = _hazard_regression(features, _each(impulse, push), stiffness, level)
    slope = fit[:, 1:] / spread

    gain = np.zeros((len(x), 0))
    if x.shape[2] * dw.shape[2] <= MOST_GAINS:
        expected = (exposure * hazard(_each(features, fit)))[..., None] * push[:, None]
        gain = _gain_regression(features[..., 1:], impulse - expected, exposure) / spread[:, None]
    return Route(share, centre, push, fit[:, 0], slope, gain)


def _hazard_regression(features: Any, pulls: Any, stiffness: Any, level: Any) -> np.ndarray:
    """Maximise Σ (pull h - stiffness h² / 2), for h = hazard(features · fit), by Gauss-Newton.

    A standard normal prior holds the fit near a constant h = level where the paths say little.
    """
    prior = np.zeros(features.shape[::2])
    prior[:, :1] = np.maximum(level - 0.7 / level, -3)
    fit, identity = prior, np.eye(features.shape[2])
    for _ in range(4):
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
