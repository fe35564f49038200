"""Removes the bias that closing the moment equations leaves, where gaps are wide.

The normal likelihood's gradient, at any fixed parameters, is a weighted sum of the observations
and their squares. The estimate is the parameters under which simulated transitions give that sum
the value that the data give it. It is consistent at any gap: Bibby and Sørensen (1995),
"Martingale estimation functions for discretely observed diffusion processes".
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.core.compiler import Program
from mcframe.core.random import Stream, stream_key
from mcframe.core.state import State
from mcframe.inference.ascent import FLAT, Summit, axes_of, inverse, outer_product, slopes
from mcframe.inference.densities import Moments
from mcframe.inference.objective import REFUSALS, Evaluation, Objective
from mcframe.sde.coefficients import Coefficients

PATHS = 128  # for each transition; their noise is 1 / √PATHS of a standard error
KEPT = 16  # of the paths, for the spread of the scores
LEAST_PULL = 2 / 3  # below it, the data hardly reject values beyond the intervals
LIKELY = 10  # values whose log-likelihood is further from the top are of no concern
FIRST_STEPS = 64  # of a path, at most
NEWTON_STEPS = 20


class TooWide(Exception):
    """The bias could not be removed. The message says why."""


class Root(NamedTuple):
    theta: np.ndarray
    covariance: np.ndarray
    is_sharp: bool  # whether the equation rules out the values that the intervals do


def is_nearly_linear(objective: Objective, summit: Summit) -> bool:
    """Whether all that the coefficients' curvature does over the gaps is under a standard error.

    The bias favours values at which the equation is linear, so the intervals' ends are tried too.
    """
    straight, top = objective.using(Moments(bending=0.0)), summit.point

    def is_slight(point: Evaluation) -> bool:
        other = straight.at(point.theta)
        return bool(other and np.sum((other.rows.residuals - point.rows.residuals) ** 2) < 1)

    moves = _to_interval_ends(inverse(summit.information), summit.inside)
    ends = filter(None, (objective.at(top.theta + move) for _, move in moves))
    return is_slight(top) and all(is_slight(end) for end in ends if end.value > top.value - LIKELY)


def _to_interval_ends(covariance: np.ndarray, inside: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """The likeliest moves that change the j-th free entry by two standard errors, each with j."""
    axes = np.nan_to_num(covariance / np.sqrt(np.diag(covariance)))[:, inside].T
    return [(j, away * axis) for j, axis in enumerate(axes) for away in (2, -2)]


def unbiased(objective: Objective, guesses: list[Evaluation], inside: np.ndarray) -> Root:
    """The estimating function's root. One of the guesses gives the weights, and one the start."""
    steps = np.max([guess.rows.steps for guess in guesses], axis=0)
    paths = _Paths(objective, np.clip(4 * steps, 8, FIRST_STEPS).astype(int))
    equations = [_Equation(paths, guess, inside) for guess in guesses]
    starts = filter(None, (equations[0].at(guess.theta) for guess in guesses))
    if not (start := min(starts, key=equations[0].misfit, default=None)):
        raise TooWide("simulated paths exploded, or left the equation's domain")
    equation = min(equations, key=lambda equation: equation.log_variance(start.theta))
    theta = start.theta
    for _ in range(4):
        root, finer = equation.root(theta), _Paths(objective, 2 * equation.paths.steps)
        theta, noise = root.point.theta, 0.1 + 0.06 * inside.sum()
        there = attrs.evolve(equation, paths=finer).at(theta)
        if there and equation.misfit(there) < noise:
            return equation.appraised(root)
        equation = attrs.evolve(equation, paths=finer)
    raise TooWide("simulated paths did not settle as their steps shrank")


@attrs.frozen(eq=False)
class _Equation:
    paths: _Paths
    weights: Evaluation
    inside: np.ndarray

    def at(self, theta: np.ndarray) -> Evaluation | None:
        """A score is quadratic in y, so points with the simulated moments give its average."""
        objective, scores = self.paths.objective, self.weights.rows.scores.copy()
        if not objective.accepts(theta) or (ends := self.paths.typical_ends(theta)) is None:
            return None
        for y in ends:
            if not (there := objective.at(self.weights.theta, y)) or there.value == -math.inf:
                return None
            scores -= there.rows.scores / len(ends)
        scores *= self.inside
        rows = self.weights.rows._replace(scores=scores)
        return Evaluation(theta, self.weights.value, scores.sum(axis=0), lambda: rows)

    def misfit(self, point: Evaluation) -> float:
        """The squared distance from the root, in standard errors."""
        return (
            point.gradient
            @ inverse(outer_product(self.weights.rows.scores * self.inside))
            @ point.gradient
        )

    def information(self, point: Evaluation) -> np.ndarray:
        def gradient(theta: np.ndarray) -> np.ndarray | None:
            return there.gradient if (there := self.at(theta)) else None

        return -slopes(gradient, point, self.inside, sides=(1,))

    def log_variance(self, theta: np.ndarray) -> float:
        """Of the estimate, in all directions together."""
        block = np.ix_(self.inside, self.inside)
        point = self.at(theta)
        if not point or axes_of(spread := outer_product(point.rows.scores)[block])[1][0] <= FLAT:
            return math.inf
        slope = np.linalg.slogdet(self.information(point)[block]).logabsdet
        return np.nan_to_num(np.linalg.slogdet(spread).logabsdet - 2 * slope, nan=math.inf)

    def appraised(self, root: Summit) -> Root:
        """The sandwich, filled from the data or, if they lack its tails, from the model."""
        theta, objective = root.point.theta, self.paths.objective
        ends = self.paths.simulated(theta)[1].swapaxes(0, 1)
        points = filter(None, (objective.at(self.weights.theta, y) for y in ends))
        draws = np.array([point.rows.scores for point in points]) * self.inside
        draws = np.nan_to_num(draws - draws.mean(axis=0)).reshape(-1, len(theta))
        spreads = outer_product(root.point.rows.scores), outer_product(draws) / (KEPT - 1)
        spread = max(spreads, key=lambda s: np.linalg.slogdet(s + np.diag(~self.inside)).logabsdet)
        covariance = root.covariance(spread)
        pulls = self.pulls(root, covariance)
        stretch = np.ones(len(theta))  # so that each interval is long enough on its flatter side
        stretch[self.inside] = 1 / pulls.clip(LEAST_PULL, 1)
        return Root(theta, covariance * np.outer(stretch, stretch), pulls.min() > LEAST_PULL)

    def pulls(self, root: Summit, covariance: np.ndarray) -> np.ndarray:
        """Newton's step back from each interval's weaker end, as a share of the way to its middle.

        It is 1 where the equation is linear, and less along a ridge that flattens out.
        """
        inside, pulls = self.inside, np.full(self.inside.sum(), math.nan)
        bread = np.linalg.inv(root.information[np.ix_(inside, inside)])
        for j, move in _to_interval_ends(covariance, inside):
            if end := self.at(root.point.theta + move):
                pulls[j] = np.fmin(pulls[j], -bread[j] @ end.gradient[inside] / move[inside][j])
        return np.nan_to_num(pulls)

    def root(self, theta: np.ndarray) -> Summit:
        point, block = self.at(theta), np.ix_(self.inside, self.inside)
        if not point or axes_of(outer_product(point.rows.scores)[block])[1][0] <= FLAT:
            raise TooWide("simulation could not tell the parameters apart")
        for _ in range(NEWTON_STEPS):
            information, misfit, step = self.information(point), self.misfit(point), 0 * theta
            if misfit < 0.01 and np.isfinite(information).all():
                return Summit(point, information, self.inside, True)
            step[self.inside] = np.linalg.solve(information[block], point.gradient[self.inside])
            tries = (self.at(point.theta + 0.5**k * step) for k in range(6))
            if not (point := next((p for p in tries if p and self.misfit(p) < misfit), None)):
                break
        raise TooWide("no parameters were found whose simulated transitions match the data's")


@attrs.frozen(eq=False)
class _Paths:
    """The same random numbers serve all parameters, so the results are smooth in them."""

    objective: Objective
    steps: np.ndarray

    def simulated(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each transition, the sums of `_simulate`, and where a few of its paths end."""
        data, count, dim = self.objective.data, len(self.steps), self.objective.data.x[0].size
        sums, ends = np.zeros((count, dim + 1, dim + 1)), np.empty((count, KEPT, *data.x.shape[1:]))
        columns = {"t": data.t, "x": data.x, "dt": data.dt, "steps": self.steps}
        table = State.wrapping(columns | {"sums": sums, "ends": ends}, free_axes=1)
        sde, rng = self.objective.coefficients(theta), Stream.unseeded()
        Program(_simulate, table, rng, sde, stream_key(0), PATHS, counters=1)(count)
        return sums, ends

    def typical_ends(self, theta: np.ndarray) -> list[np.ndarray] | None:
        """A few values of y that have the paths' mean and covariance; None if the paths fail."""
        data, dim = self.objective.data, self.objective.data.x[0].size
        try:
            sums = self.simulated(theta)[0]
        except REFUSALS:
            return None
        finished = sums[:, 0, 0]
        if finished.mean() < 0.99 * PATHS or finished.min() < 2 or not np.isfinite(sums).all():
            return None
        moments = sums / finished[:, None, None]
        mean = moments[:, 0, 1:]
        values, vectors = np.linalg.eigh(moments[:, 1:, 1:] - mean[:, :, None] * mean[:, None, :])
        axes = np.moveaxis(vectors * np.sqrt(dim * values.clip(0))[:, None, :], 2, 0)
        return [data.x + (mean + axis).reshape(data.x.shape) for axis in (*axes, *-axes)]


def _simulate(
    table: State, rng: Stream, sde: Coefficients, key: Any, paths: int, count: int
) -> None:
    """Sums of v vᵀ over paths, for v = (1, change), extrapolated to steps of no length.

    Twice Euler's result less that for double steps has weak order 2 (Talay and Tubaro, 1990).
    """
    for i in range(count):
        row = table[i]
        rng.restart(key, i)
        h, shape = row.dt / row.steps, (paths, *np.shape(row.x))
        fine, coarse = row.x + np.zeros(shape), row.x + np.zeros(shape)
        for k in range(row.steps):
            dw = math.sqrt(h / 2) * rng.standard_normal((2, paths, *sde.noise_shape(row.x)))
            t = row.t + k * h
            for r in range(paths):
                half_way = _euler(sde, t, fine[r], h / 2, dw[0, r])
                fine[r] = _euler(sde, t + h / 2, half_way, h / 2, dw[1, r])
                coarse[r] = _euler(sde, t, coarse[r], h, dw[0, r] + dw[1, r])
        row.ends = fine[:KEPT]
        for r in range(paths):
            u, v = np.append(1.0, fine[r] - row.x), np.append(1.0, coarse[r] - row.x)
            if np.isfinite(np.sum(u + v)):
                row.sums += 2 * np.outer(u, u) - np.outer(v, v)


def _euler(sde: Coefficients, t: float, x: Any, h: float, dw: Any) -> Any:
    """Past the edge of a square root's domain there is no noise, and the drift brings x back."""
    noise = sde.noise(t, x, dw)
    return x + sde.drift(t, x) * h + np.where(np.isnan(noise), 0.0, noise)
