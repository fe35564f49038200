"""Fits a route to the weighted paths of a pilot."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from mcframe.sde.learning.grouping import effective_count, thinned
from mcframe.sde.learning.pilots import Pilot
from mcframe.sde.learning.routes import MOST_GAINS, Route, hazard, hazard_slope, tents

MOST_SAMPLES = 2**15  # in a stretch: paths times parts
NEIGHBOURS = 3  # the stretches on each side with which a direction, or a gain, is fitted
# How far a long run's coefficients may wander, for each e-fold of the time left. η keeps still, so
# that the bends stay at the states that they were fitted to.
ETA_WANDERS, BENDS_WANDER = 0.1, 1.0
VAGUE = 0.003  # the precision of those coefficients' prior


class _Stretch(NamedTuple):
    """A sample for each part that a path ran through. The last axis is by sample."""

    x: np.ndarray
    exposure: np.ndarray  # weight times dt
    impulse: np.ndarray  # weight times dw

    @classmethod
    def of(cls, x: Any, dw: Any, dt: Any, weights: np.ndarray) -> _Stretch:
        ran = dt > 0
        weights = np.broadcast_to(weights[:, None], dt.shape)[ran]
        return cls(x[ran].T.copy(), weights * dt[ran], weights * dw[ran].T.copy())

    def equations(self, push: Any, size: Any, slopes: Any) -> tuple[np.ndarray, np.ndarray]:
        """The log likelihood's curvature and gradient, for θ = push size. `slopes` are size's."""
        stiffness = self.exposure * (push @ push)
        return (slopes * stiffness) @ slopes.T, slopes @ (push @ self.impulse - stiffness * size)


def fitted_route(pilot: Pilot, weights: np.ndarray, share: float, *, broad: bool = False) -> Route:
    """The route under which the weighted increments are likeliest.

    A `broad` one is linear in the state, so that it favours no side.
    """
    kept, weights = thinned(weights, MOST_SAMPLES / (pilot.marks.shape[1] - 1))
    weights *= effective_count(weights) / weights.sum()  # so that they count as paths
    stretches = [_Stretch.of(*parts, weights / pilot.scale**2) for parts in pilot.parts(kept)]
    centre, spread = _standardise(stretches, alike=pilot.is_long)
    theta = np.array([s.impulse.sum(axis=1) / (s.exposure.sum() + 1e-300) for s in stretches])

    # In the linear case the hazard's unit is |θ| over the root of the ∫θ² that is still to come,
    # before the paths forget where they are.
    power, changes = np.sum(theta**2, axis=1), None
    if pilot.is_long:
        memory = min(pilot.memory, np.ptp(pilot.knots))
        to_come, changes = power * memory, _changes(pilot.knots, memory)
    else:
        to_come = np.cumsum((power * np.diff(pilot.knots))[::-1])[::-1]
    level = np.sqrt(to_come + 1e-300) / pilot.scale
    push = theta / level[:, None]

    features = [np.vstack([np.ones(s.x.shape[1]), 0 * s.x if broad else s.x]) for s in stretches]
    ties = None if changes is None else changes / ETA_WANDERS**2
    push, fit = _hazard_regression(stretches, features, push, level, ties)
    etas = list(map(np.matmul, fit, features))
    sizes, gain, bends = list(map(hazard, etas)), None, None
    if changes is not None:  # a path spends so long under the control that its shape must be right
        bases = [np.array(tents(eta)) for eta in etas]
        equations = list(map(_Stretch.equations, stretches, push, sizes, bases))
        flat = np.zeros((len(bases), len(bases[0])))
        bends = _newton_step(equations, flat, flat, changes / BENDS_WANDER**2)
        sizes = [size + row @ basis for size, row, basis in zip(sizes, bends, bases, strict=True)]
    if centre.shape[1] * push.shape[1] <= MOST_GAINS:
        gain = _gain_regression(stretches, push, sizes) / spread[:, None]
    return Route(share, centre, push, fit[:, 0], fit[:, 1:] / spread, gain, bends)


def _standardise(stretches: list[_Stretch], alike: bool) -> tuple[np.ndarray, np.ndarray]:
    """Shift and scale each stretch's x in place, by its own centre and spread or by common ones."""
    pool = np.ones((len(stretches),) * 2) if alike else np.eye(len(stretches))
    pool /= (pool @ [s.exposure.sum() for s in stretches] + 1e-300)[:, None]
    centre = pool @ [s.x @ s.exposure for s in stretches]
    for s, row in zip(stretches, centre, strict=True):
        s.x[:] -= row[:, None]
    spread = np.sqrt(pool @ [s.x**2 @ s.exposure for s in stretches])
    spread = np.where(spread > 1e-9 * abs(centre), spread, np.inf)
    for s, row in zip(stretches, spread, strict=True):
        s.x[:] /= row[:, None]
    return centre, spread


def _hazard_regression(
    stretches: list[_Stretch], features: list[Any], push: Any, level: Any, ties: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The push and the fit for θ = push hazard(fit · features), by Gauss-Newton.

    A normal prior holds the fit near a constant hazard of `level` where the paths say little.
    """
    prior = np.zeros((len(level), len(features[0])))
    prior[:, 0] = np.maximum(level - 0.7 / level, -3)
    fit, length = prior, np.linalg.norm(push, axis=1, keepdims=True)
    for _ in range(4 if ties is None else 12):
        etas = list(map(np.matmul, fit, features))
        sizes = list(map(hazard, etas))
        if ties is not None:  # the mean increment of one stretch is mostly noise
            aims = _pooled([s.impulse @ size for s, size in zip(stretches, sizes, strict=True)])
            push = length * aims / (np.linalg.norm(aims, axis=1, keepdims=True) + 1e-300)
        slopes = [hazard_slope(eta) * rows for eta, rows in zip(etas, features, strict=True)]
        equations = list(map(_Stretch.equations, stretches, push, sizes, slopes))
        step = _newton_step(equations, fit, prior, ties)
        fit = fit + step / np.maximum(abs(step).max(axis=1, keepdims=True), 1)
    return push, fit


def _changes(knots: np.ndarray, memory: float) -> np.ndarray:
    """The matrix of Σ (Δc / Δ log(time left))², for a coefficient c that has a value by stretch.

    A stretch of a long run sees few exits, but the best feedback changes slowly until the end.
    """
    left = knots[-1] - (knots[1:] + knots[:-1]) / 2 + memory
    slopes = np.diff(np.eye(len(left)), axis=0) / np.diff(np.log(left))[:, None]
    return slopes.T @ slopes


def _newton_step(equations: list[Any], fit: np.ndarray, prior: Any, ties: Any) -> np.ndarray:
    """For all the stretches. Their priors are standard normal, or else vague but tied together."""
    curvatures, gradients = map(np.array, zip(*equations, strict=True))
    identity = np.eye(fit.shape[1])
    if ties is None:
        return np.linalg.solve(curvatures + identity, (gradients + prior - fit)[..., None])[..., 0]
    curvature = np.einsum("st,sij->sitj", np.eye(len(fit)), curvatures).reshape(fit.size, -1)
    curvature += np.kron(ties + VAGUE * np.eye(len(fit)), identity)
    gradient = gradients - ties @ fit + VAGUE * (prior - fit)
    return np.linalg.solve(curvature, gradient.ravel()).reshape(fit.shape)


def _gain_regression(stretches: list[_Stretch], push: Any, sizes: list[Any]) -> np.ndarray:
    """Least squares on what the hazard leaves, shrunk as James and Stein would towards 0."""
    curvature = _pooled([(s.x * s.exposure) @ s.x.T for s in stretches])
    scores = _pooled(
        [
            s.x @ (s.impulse - np.outer(row, s.exposure * size)).T
            for s, row, size in zip(stretches, push, sizes, strict=True)
        ]
    )
    ridge = 1e-3 * curvature.max(axis=(1, 2), keepdims=True) + 1e-300
    gains = np.linalg.solve(curvature + ridge * np.eye(curvature.shape[1]), scores)
    evidence = np.mean(gains * scores, axis=(1, 2), keepdims=True)  # about 1, from noise alone
    return np.swapaxes(gains * (1 - 1.2 / np.maximum(evidence, 1.2)), 1, 2)


def _pooled(sums: list[Any]) -> np.ndarray:
    """For each stretch, its own and its neighbours'."""
    near = abs(np.subtract.outer(*[np.arange(len(sums))] * 2)) <= NEIGHBOURS
    return np.einsum("st,t...->s...", near, np.array(sums))
