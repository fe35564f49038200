"""Climbs a log-likelihood, within bounds. Distances are in standard errors, so units never matter.

Far from the top, the curvature is the outer product of the scores (Berndt, Hall, Hall and Hausman,
1974); nearer, BFGS updates it; and the last steps are Newton's.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import attrs
import numpy as np

from mcframe.inference.objective import Evaluation, Objective

ROUNDS, STEPS = 6, 60
NEAR = 1e-3  # a squared distance to the top, within which the gradient guides better than the value
DIFFERENCE = 0.03  # long enough that a solver's change of step is lost in it
FLAT = 1e-13  # of a curvature with ones on its diagonal, the least eigenvalue that counts


class Summit(NamedTuple):
    point: Evaluation
    information: np.ndarray  # minus the Hessian; zero for the entries that aren't `inside`
    inside: np.ndarray  # which entries are not held at a bound
    converged: bool

    def ties(self) -> np.ndarray:
        """Which entries take part in a direction along which the likelihood doesn't fall."""
        block, tied = np.ix_(self.inside, self.inside), np.zeros_like(self.inside)
        for curvature in (outer_product(self.point.rows.scores), self.information):
            _, values, vectors = axes_of(curvature[block])
            tied[self.inside] = (abs(vectors[:, values <= FLAT]) > 0.01).any(axis=1)
            if tied.any():
                break
        return tied

    def covariance(self, spread: np.ndarray | None = None) -> np.ndarray:
        """The inverse information; or, given the gradient's variance, the sandwich."""
        block, result = np.ix_(self.inside, self.inside), np.full_like(self.information, np.nan)
        bread = np.linalg.inv(self.information[block])
        result[block] = bread if spread is None else bread @ spread[block] @ bread.T
        return (result + result.T) / 2

    def is_peak(self) -> bool:
        return self.converged and not self.ties().any()


def maximised(objective: Objective, point: Evaluation) -> Summit:
    curvature = outer_product(point.rows.scores)
    for _ in range(ROUNDS):
        point = _with_first_signs(objective, _climbed(objective, point, curvature))
        inside = _newton(objective, point, outer_product(point.rows.scores))[1]
        information = -slopes(_gradient_of(objective), point, inside)
        curvature = information = (information + information.T) / 2
        if not np.isfinite(information).all():
            break
        if point.gradient @ _newton(objective, point, information)[0] < NEAR:
            return Summit(_polished(objective, point, information), information, inside, True)
    return Summit(point, information, inside, False)


def highest(objective: Objective, point: Evaluation) -> Summit:
    """The top, by a careful route if the direct one finds no peak."""
    if (summit := maximised(objective, point)).is_peak():
        return summit
    return higher(summit, maximised(objective, _approached(objective, point)))


def higher(first: Summit, second: Summit) -> Summit:
    return (
        second
        if second.point.value + NEAR * second.is_peak() > first.point.value + NEAR / 2
        else first
    )


def _approached(objective: Objective, point: Evaluation) -> Evaluation:
    """Climbs with every sign held, and by a factor of 10 at a time.

    That is slow, but it can't leap past a pole, as of x / K, or far onto a plateau.
    """
    limits = objective.parameters
    for _ in range(STEPS):
        box = np.sort([point.theta / 10, point.theta * 10], axis=0)
        box = np.where(point.theta, box, [limits.lower, limits.upper]).clip(
            limits.lower, limits.upper
        )
        held = attrs.evolve(objective, parameters=attrs.evolve(limits, lower=box[0], upper=box[1]))
        before, point = point, _climbed(held, point, outer_product(point.rows.scores))
        if point.value - before.value < NEAR:
            break
    return point


def least_squares(objective: Objective, point: Evaluation) -> Evaluation:
    """The closed form for the parameters in which the drift is linear, under Euler's method.

    They leave the variances alone and move the residuals in proportion, so the best values are
    a weighted regression. If they prove not to, the point is returned as it is.
    """
    theta, columns = point.theta, {}
    for j, size in enumerate(np.where(theta, abs(theta), 1.0)):
        move = size * (np.arange(len(theta)) == j)
        there = objective.at(theta + move) or objective.at(theta - move)
        if there and np.array_equal(there.rows.log_scales, point.rows.log_scales):
            column = (there.rows.residuals - point.rows.residuals).ravel() / (
                there.theta[j] - theta[j]
            )
            if 0 < np.sum(column**2) < math.inf:
                columns[j] = column
    if not columns:
        return point
    design, best = np.array(list(columns.values())), theta.copy()
    # einsum, since BLAS would wake its threads for these long vectors
    pulls = np.einsum("ij,j", design, point.rows.residuals.ravel())
    best[list(columns)] += (change := -inverse(outer_product(design.T)) @ pulls)
    if (there := objective.at(best)) and there.value >= point.value:
        miss = (there.rows.residuals - point.rows.residuals).ravel() - np.einsum(
            "i,ij", change, design
        )
        if np.sum(miss**2) <= 1e-16 * np.sum(point.rows.residuals**2):
            return there
    return point


def outer_product(scores: np.ndarray) -> np.ndarray:
    return scores.T @ scores


def axes_of(curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The units that put ones on the diagonal, and the eigenvalues and eigenvectors in them."""
    units = np.sqrt(abs(np.diag(curvature)))
    units = 1 / np.where(units, units, 1.0)
    scaled = curvature * units * units[:, None]
    return units, *np.linalg.eigh(np.where(np.isfinite(scaled), scaled, 0.0))


def inverse(curvature: np.ndarray) -> np.ndarray:
    """Made positive, and zero along directions that are flat."""
    root = _inverse_root(curvature)
    return root @ root.T


def _inverse_root(curvature: np.ndarray) -> np.ndarray:
    units, values, vectors = axes_of(curvature)
    kept = abs(values) > FLAT
    return units[:, None] * vectors[:, kept] / np.sqrt(abs(values[kept]))


def slopes(
    function: Callable[[np.ndarray], np.ndarray | None],
    point: Evaluation,
    inside: np.ndarray,
    sides: tuple[int, ...] = (1, -1),
) -> np.ndarray:
    """The Jacobian of a function that is `point.gradient` at the point, and None off its domain.

    The differences are along directions in which the scores are uncorrelated.
    """
    information = outer_product(point.rows.scores) * np.outer(inside, inside)
    directions = _inverse_root(information) * inside[:, None]
    changes = np.full(directions.shape, math.nan)
    for j, direction in enumerate(directions.T):
        for step in (DIFFERENCE, -DIFFERENCE / 1000):
            ends = {side * step: function(point.theta + side * step * direction) for side in sides}
            if found := [(g - point.gradient) / h for h, g in ends.items() if g is not None]:
                changes[:, j] = np.mean(found, axis=0)
                break
    return (changes * inside[:, None]) @ directions.T @ information


def _gradient_of(objective: Objective) -> Callable[[np.ndarray], np.ndarray | None]:
    def gradient(theta: np.ndarray) -> np.ndarray | None:
        there = objective.at(theta)
        return there.gradient if there and there.value > -math.inf else None

    return gradient


def _newton(
    objective: Objective, point: Evaluation, curvature: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The step to the top of the quadratic, and the entries that no bound holds back."""
    low, high = point.theta <= objective.parameters.lower, point.theta >= objective.parameters.upper
    inside = ~((low & (point.gradient < 0)) | (high & (point.gradient > 0)))
    while True:
        step = inside * (inverse(curvature * np.outer(inside, inside)) @ point.gradient)
        if not (blocked := (low & (step < 0)) | (high & (step > 0))).any():
            return step, inside
        inside &= ~blocked


def _climbed(objective: Objective, point: Evaluation, curvature: np.ndarray) -> Evaluation:
    for _ in range(STEPS):
        step = _newton(objective, point, curvature)[0]
        if not point.gradient @ step > NEAR**2:
            break
        if (there := _along(objective, point, step)) is point:
            break
        moved, bend = there.theta - point.theta, point.gradient - there.gradient
        if there.value - point.value > 0.1 * len(objective.data) or not bend @ moved > 0:
            curvature = outer_product(there.rows.scores)
        elif moved @ (pushed := curvature @ moved) > 0:
            curvature = curvature - np.outer(pushed, pushed / (moved @ pushed))
            curvature += np.outer(bend, bend / (bend @ moved))
        point = there
    return point


def _along(objective: Objective, point: Evaluation, step: np.ndarray) -> Evaluation:
    """A higher point on the line, if any: nearer than `step`, or further while it is steep."""
    limits, slope = objective.parameters, point.gradient @ step
    edge = np.where(step > 0, limits.upper, limits.lower)
    room = np.divide(edge - point.theta, step, np.full(len(step), math.inf), where=step != 0)
    # Where the fit is terrible, the scores overstate the curvature by as much.
    first = max(1.0, -0.02 * point.value / max(slope, len(objective.data)))
    best, length, may_grow = point, min(first, room.min()), True
    for _ in range(STEPS):
        there = objective.at(np.where(length >= room, edge, point.theta + length * step))
        if there and there.value > max(best.value, point.value + 1e-4 * length * slope):
            if not may_grow or length >= room.min() or there.gradient @ step < 0.5 * slope:
                return there
            best, length = there, min(3 * length, room.min())
        elif best is not point or length * slope < NEAR**3:
            break
        else:  # to the top of the parabola that has this value
            loss = slope * length - (there.value - point.value) if there else math.inf
            length, may_grow = length * min(max(0.5 * slope * length / loss, 0.1), 0.5), False
    return best


def _polished(objective: Objective, point: Evaluation, information: np.ndarray) -> Evaluation:
    step = _newton(objective, point, information)[0]
    while point.gradient @ step > 1e-14:
        limits = objective.parameters
        there = objective.at((point.theta + step).clip(limits.lower, limits.upper))
        if not there or there.value < point.value - NEAR:
            break
        onward = _newton(objective, there, information)[0]
        if not there.gradient @ onward < 0.25 * point.gradient @ step:
            break
        point, step = there, onward
    return point


def _with_first_signs(objective: Objective, point: Evaluation) -> Evaluation:
    """Where a sign makes no difference, as a diffusion's doesn't, the start's is kept."""
    for j in np.flatnonzero(np.sign(point.theta) * np.sign(objective.parameters.start) < 0):
        there = objective.at(np.where(np.arange(len(point.theta)) == j, -1, 1) * point.theta)
        if there and np.allclose(there.rows.terms, point.rows.terms, rtol=1e-12, atol=1e-12):
            point = there
    return point
