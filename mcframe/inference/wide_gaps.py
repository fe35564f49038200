"""Removes the bias that closing the moment equations leaves, where gaps are wide.

At the true parameters the normal likelihood's gradient should average zero. Simulating each
transition shows what it does average, and subtracting that makes an estimating function that is
unbiased at any gap: Bibby and Sørensen (1995), "Martingale estimation functions for discretely
observed diffusion processes".
"""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import Program
from mcframe.core.random import Stream, stream_key
from mcframe.core.state import State
from mcframe.inference.ascent import Summit, slopes
from mcframe.inference.densities import Moments
from mcframe.inference.objective import Evaluation, Objective
from mcframe.sde.coefficients import Coefficients

PATHS = 128  # for each transition; their noise is 1 / √PATHS of a standard error
HARMLESS = 0.3  # a bias, in standard errors: a 95% interval still covers 94%
MOST_STEPS = 128  # of a path, at first
NEWTON_STEPS = 12


class TooWide(Exception):
    """The bias could not be removed. The message says why."""


def is_nearly_linear(objective: Objective, point: Evaluation) -> bool:
    """Whether all that the coefficients' curvature does over the gaps is under a standard error."""
    straight = objective.using(Moments(bending=0.0)).at(point.theta)
    return straight is not None and bool(np.sum((straight.residuals - point.residuals) ** 2) < 1)


def unbiased(objective: Objective, summit: Summit, stderr: np.ndarray, always: bool) -> Summit:
    """The root of the estimating function, or the summit itself if its bias is harmless.

    The root's scores are the unbiased ones, and its information is minus their Jacobian.
    """
    inside, point = summit.inside, summit.point

    def shift(gradient: np.ndarray, information: np.ndarray) -> tuple[np.ndarray, float]:
        step = np.zeros(len(inside))
        step[inside] = np.linalg.solve(information[np.ix_(inside, inside)], gradient[inside])
        return step, float(np.max(abs(step / stderr)[inside]))

    simulated = _Simulated(objective, np.minimum(8 * point.steps, MOST_STEPS).astype(int))
    current = simulated.corrected(point)
    for _ in range(3):  # until the paths' own steps are short enough
        bias = shift(current.gradient, summit.information)[1]
        if bias < HARMLESS and not always:
            return summit
        finer = attrs.evolve(simulated, steps=2 * simulated.steps)
        again = finer.corrected(point)
        if shift(again.gradient - current.gradient, summit.information)[1] < 0.5 + 0.05 * bias:
            break
        simulated, current = finer, again
    else:
        raise TooWide("simulated paths did not settle as their steps shrank")

    information, is_fresh = summit.information, False
    for _ in range(NEWTON_STEPS):
        step, distance = shift(current.gradient, information)
        if is_fresh and distance < 0.05:
            return Summit(current, information, inside, True)
        for length in (1, 0.5, 0.25, 0.125):
            there = simulated.at(current.theta + length * step)
            if there and shift(there.gradient, information)[1] < distance:
                current = there
                break
        if not is_fresh or distance > 1:  # else it holds: the point has barely moved
            information, is_fresh = -slopes(simulated.gradient, current, inside, 0.2), True
    raise TooWide(f"the bias is about {bias:.1f} standard errors, and simulation did not remove it")


@attrs.frozen(eq=False)
class _Simulated:
    """The same random numbers serve all parameters, so the result is smooth in them."""

    objective: Objective
    steps: np.ndarray

    def gradient(self, theta: np.ndarray) -> np.ndarray | None:
        there = self.at(theta)
        return there.gradient if there else None

    def at(self, theta: np.ndarray) -> Evaluation | None:
        limits = self.objective.parameters
        point = (
            self.objective.at(theta)
            if all(theta == theta.clip(limits.lower, limits.upper))
            else None
        )
        try:
            return self.corrected(point) if point and point.value > -math.inf else None
        except TooWide:
            return None

    def corrected(self, point: Evaluation) -> Evaluation:
        """A score is quadratic in y, so points with the simulated moments give its average."""
        mean, root = self._moments(point.theta)
        x, dim = self.objective.data.x, mean.shape[1]
        scores = point.scores.copy()
        for offset in (*root.transpose(2, 0, 1), *-root.transpose(2, 0, 1)):
            y = x + (mean + math.sqrt(dim) * offset).reshape(x.shape)
            if not (there := self.objective.at(point.theta, y)) or there.value == -math.inf:
                raise TooWide("simulated paths exploded")
            scores -= there.scores / (2 * dim)
        return point._replace(scores=scores, gradient=scores.sum(axis=0))

    def _moments(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of each transition's change: the mean, and a square root of the covariance."""
        data, count, dim = self.objective.data, len(self.steps), self.objective.data.x[0].size
        columns = {"t": data.t, "x": data.x, "dt": data.dt, "steps": self.steps}
        columns["sums"] = sums = np.zeros((count, dim + 1, dim + 1))
        table, sde = State.wrapping(columns, free_axes=1), self.objective.coefficients(theta)
        Program(_simulate, table, Stream.unseeded(), sde, stream_key(0), PATHS, counters=1)(count)
        finished = sums[:, 0, 0]
        if finished.mean() < 0.99 * PATHS or finished.min() < 2 or not np.isfinite(sums).all():
            raise TooWide("simulated paths exploded, or left the equation's domain")
        moments = sums / finished[:, None, None]
        mean = moments[:, 0, 1:]
        values, vectors = np.linalg.eigh(moments[:, 1:, 1:] - mean[:, :, None] * mean[:, None, :])
        return mean, vectors * np.sqrt(values.clip(0))[:, None, :]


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
        for r in range(paths):
            u, v = np.append(1.0, fine[r] - row.x), np.append(1.0, coarse[r] - row.x)
            if np.isfinite(np.sum(u + v)):
                row.sums += 2 * np.outer(u, u) - np.outer(v, v)


def _euler(sde: Coefficients, t: float, x: Any, h: float, dw: Any) -> Any:
    """Past the edge of a square root's domain there is no noise, and the drift brings x back."""
    noise = sde.noise(t, x, dw)
    return x + sde.drift(t, x) * h + np.where(np.isnan(noise), 0.0, noise)
