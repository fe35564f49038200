"""Learns a control by the cross-entropy method, with annealed noise.

The noise is raised until the event is common, so that f need not say how near a miss was. Each
round then fits the routes to the weighted paths that reached the event, and lowers the noise. See
Rubinstein and Kroese (2004), "The cross-entropy method". A poor fit costs variance, never bias.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mcframe.sde.pilots import Pilot, fly
from mcframe.sde.routes import MOST_ROUTES, Route, Routes, hazard, hazard_slope
from mcframe.sde.runs import Run

PILOT_PATHS = 2**13
ENOUGH_HITS, FEWEST_HITS = 400, 20
COOLING = math.sqrt(2)  # the ratio of one scale of the noise to the next
HOTTEST = 16  # as a power of that
LAST_ROUNDS = range(2, 10)  # at the true noise: the fewest, and more while the weights improve
FIRST_BRANCH = 100


def learned_control(run: Run) -> Routes | None:
    """None if the event wasn't found, or if no control beats plain sampling."""
    knotted, flights = run.through_steps(_knots(run.grid.length)), []

    def flown(routes: list[Route], heat: int) -> Pilot:
        flights.append(heat)
        return fly(knotted.branch(FIRST_BRANCH + len(flights), PILOT_PATHS), routes, COOLING**heat)

    heat, pilot = 0, flown([], 0)
    for hotter in range(1, HOTTEST + 1):
        if len(pilot.size) >= ENOUGH_HITS:
            break
        if len((trial := flown([], hotter)).size) > len(pilot.size):
            heat, pilot = hotter, trial

    routes: list[Route] = []
    quality = 0.0
    for cooled in range(1 - heat, LAST_ROUNDS.stop):
        if len(pilot.size) < FEWEST_HITS:
            break
        routes = _fitted(pilot)
        pilot = flown(routes, max(-cooled, 0))
        before, quality = quality, _ess(pilot.size * pilot.ratio)
        if cooled in LAST_ROUNDS and quality < 1.2 * before:
            break
    if not routes:
        return None
    # These estimate the second moment with the control, and without.
    plain = (pilot.size / pilot.size.max(initial=0)) ** 2 * pilot.ratio
    if np.sum(plain * pilot.ratio) >= np.sum(plain) > 0:
        return None
    return Routes.of(knotted.grid.stops, routes, run.x, run.job.sde.noise_shape(run.x))


def _knots(steps: int) -> np.ndarray:
    """Whole steps, which crowd towards the end, where a good control changes fastest."""
    left = [steps]
    while left[-1]:
        left.append(left[-1] - max(min(steps // 16, left[-1] // 3), 1))
    return steps - np.array(left)


def _ess(weights: np.ndarray) -> float:
    if not weights.any():
        return 0.0
    weights = weights / weights.max()
    return weights.sum() ** 2 / np.sum(weights**2)


def _tempered(weights: np.ndarray) -> np.ndarray:
    """Flattened until enough paths count, so that a round takes a step and not a leap."""
    weights = weights / weights.max()
    while _ess(weights) < min(len(weights) / 4, ENOUGH_HITS) and weights[weights > 0].min() < 0.5:
        weights = weights**0.8
    return weights


def _fitted(pilot: Pilot) -> list[Route]:
    """A step of expectation-maximisation, after splitting any route that is really two."""
    groups = list(pilot.membership.T * _tempered(pilot.size * pilot.ratio))
    waiting = [weights for weights in groups if _ess(weights) >= FEWEST_HITS] or [sum(groups)]
    noise = pilot.dw / (pilot.scale * np.sqrt(pilot.dt.max(axis=0) + 1e-300)[:, None])
    noise, groups = noise.reshape(len(noise), -1), []
    while waiting:
        weights = waiting.pop(0)
        room = len(groups) + len(waiting) + 2 <= MOST_ROUTES
        if room and (halves := _split(noise, weights)):
            waiting += halves
        else:
            groups.append(weights)
    masses = np.array([weights.sum() for weights in groups])
    # A route that is minor under raised noise may yet prove to be the main one.
    shares = 0.9 * masses / masses.sum() + 0.1 / len(groups)
    return [_route(pilot, *pair) for pair in zip(groups, shares, strict=True)]


def _split(noise: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Two groups, if the noise is too spread out in some direction to have come from one.

    Restricted to a convex set, a standard normal has a variance of at most 1 in every direction.
    Sampling raises that to the edge of Marchenko and Pastur's law.
    """
    share = weights / weights.sum()
    centred = noise - share @ noise
    variances, directions = np.linalg.eigh(centred.T * share @ centred)
    if variances[-1] < 1.25 * (1 + math.sqrt(noise.shape[1] / _ess(weights))) ** 2:
        return []
    side = centred @ directions[:, -1] > 0
    halves = [weights * side, weights * ~side]
    return halves if min(map(_ess, halves)) >= 2 * FEWEST_HITS else []


def _route(pilot: Pilot, weights: np.ndarray, share: float) -> Route:
    """The route under which the weighted increments are likeliest, one stretch at a time."""
    used = weights > 1e-3 * weights.mean()
    x, dw, dt = (np.swapaxes(array[used], 0, 1) for array in (pilot.x, pilot.dw, pilot.dt))
    weights = weights[used] * (_ess(weights) / weights.sum())  # so that they count as paths
    exposure = dt * weights
    total = exposure.sum(axis=1, keepdims=True) + 1e-300
    theta = weights @ dw / total

    # In the linear case the hazard's unit is |θ| over the root of the ∫θ² that is still to come.
    to_come = np.cumsum((np.sum(theta**2, axis=1) * dt.max(axis=1))[::-1])[::-1]
    level = np.sqrt(to_come[:, None] + 1e-300) / pilot.scale
    push = theta / level

    centre = _weighted_sum(exposure, x) / total
    x = x - centre[:, None]
    spread = np.sqrt(_weighted_sum(exposure, x * x) / total)
    spread = np.where(spread > 1e-9 * abs(centre), spread, np.inf)
    features = np.concatenate([np.ones_like(x[..., :1]), x / spread[:, None]], axis=2)
    pulls = weights * (dw @ push[..., None])[..., 0] / pilot.scale**2
    stiffness = exposure * np.sum(push**2, axis=1, keepdims=True) / pilot.scale**2
    fit = _hazard_regression(features, pulls, stiffness, level)
    slope = fit[:, 1:] / spread
    return Route(share, push, fit[:, 0] - np.sum(slope * centre, axis=1), slope)


def _hazard_regression(features: Any, pulls: Any, stiffness: Any, level: Any) -> np.ndarray:
    """Maximise Σ (pull h - stiffness h² / 2), for h = hazard(features · fit), by Gauss-Newton.

    A standard normal prior holds the fit near a constant h = level where the paths say little.
    """
    prior = np.zeros(features.shape[::2])
    prior[:, :1] = np.maximum(level - 0.7 / level, -3)
    fit, identity = prior, np.eye(features.shape[2])
    for _ in range(5):
        eta = np.maximum((features @ fit[..., None])[..., 0], -30)
        slope = hazard_slope(eta)
        gradient = _weighted_sum(slope * (pulls - stiffness * hazard(eta)), features) + prior - fit
        curvature = np.swapaxes(features, 1, 2) @ ((stiffness * slope**2)[..., None] * features)
        step = np.linalg.solve(curvature + identity, gradient[..., None])[..., 0]
        fit = fit + step / np.maximum(abs(step).max(axis=1, keepdims=True), 1)
    return fit


def _weighted_sum(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Over paths, for each stretch."""
    return (weights[:, None] @ values)[:, 0]
