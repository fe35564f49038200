"""A chart is a set of coordinates in which the target is nearer to a normal.

It may squeeze, and then straightens the first `used` of its bends. Proposing in such coordinates
is from Parno and Marzouk (2018), "Transport map accelerated Markov chain Monte Carlo".
"""

from __future__ import annotations

import contextlib
import math
from typing import Any, NamedTuple

import numpy as np

from mcframe.core import blas
from mcframe.mcmc.tuning import bending, paraboloid, squeezing
from mcframe.mcmc.tuning.paraboloid import Normal, fitted_normal

# A paraboloid that misses by more is too narrow somewhere, and its speed would hide that.
MOST_MISFIT = 0.3
LEAST_GAIN = 0.85  # a squeeze must cut the misfit to this share
LEAST_POINTS, MOVES_PER_DIMENSION = 250, 5  # of the chain, before a chart is drawn
# A chart can send a leap so far that the user's code overflows. So it ends this far beyond the
# points that were seen or are foreseen, in units of their range.
MARGIN = 10

Points = tuple[np.ndarray, np.ndarray]  # rows of x, and their log densities


class Chart(NamedTuple):
    bends: np.ndarray
    used: int
    squeeze: np.ndarray
    is_squeezed: bool
    low: np.ndarray
    high: np.ndarray


class _Fit(NamedTuple):
    chart: Chart
    moments: Normal
    top: Normal | None  # the paraboloid's law

    @property
    def misfit(self) -> float:
        return self.top.misfit if self.top else math.inf


def plain_chart(dim: int) -> Chart:
    bends, far = np.zeros((bending.MOST_BENDS, 3, dim)), np.full(dim, math.inf)
    return Chart(bends, 0, np.ones((2, dim)), False, -far, far)


def is_plain(chart: Any) -> bool:
    return chart.used == 0 and not chart.is_squeezed


def covers(chart: Any, x: np.ndarray) -> Any:
    return np.all((chart.low < x) & (x < chart.high))


def onto(chart: Any, x: np.ndarray) -> tuple[np.ndarray, Any]:
    """One point or rows of them, and what their log density gains on the chart."""
    v, gain = x, 0.0
    if chart.is_squeezed:
        v, gain = squeezing.squeezed(chart.squeeze, x)
    return bending.straightened(chart.bends[: chart.used], v), gain


def back(chart: Any, v: np.ndarray) -> tuple[np.ndarray, Any]:
    """The inverse, and the same gain."""
    x, gain = bending.bent(chart.bends[: chart.used], v), 0.0
    if chart.is_squeezed:
        x, gain = squeezing.released(chart.squeeze, x)
    return x, gain


def redrawn(
    bends: np.ndarray, mean: np.ndarray, factor: np.ndarray, tried: Points, visited: Points
) -> tuple[Any, ...]:
    """A new chart, and on it two normal laws: from the chain's moments, and from a paraboloid.

    It takes the old bends and the moments, both unsqueezed. It gives the chart's fields; the means,
    the factors and their inverses; and whether the paraboloid is of use.
    """
    with blas.one_thread():
        fit = _Fit(plain_chart(len(mean)), Normal(mean, factor, math.inf), fitted_normal(*tried))
        if fit.misfit > bending.CLOSE and _can_chart(*visited):
            failures = contextlib.suppress(np.linalg.LinAlgError, FloatingPointError)
            with failures, np.errstate(all="raise", under="ignore"):
                fit = _charted(fit, bends, tried, visited)
        means, factors, _ = map(np.array, zip(fit.moments, fit.top or fit.moments, strict=True))
        inverses = np.array([paraboloid.inverse(factor) for factor in factors])
    return *fit.chart, means, factors, inverses, fit.misfit < MOST_MISFIT


def _can_chart(x: np.ndarray, heights: np.ndarray) -> bool:
    dim, moves = x.shape[1], np.any(x[1:] != x[:-1], axis=1).sum()
    return bool(np.isfinite(heights).sum() >= LEAST_POINTS and moves >= MOVES_PER_DIMENSION * dim)


def _charted(uncharted: _Fit, old: np.ndarray, tried: Points, visited: Points) -> _Fit:
    """Bends or logs if they help; but unless a paraboloid then fits, a squeeze may help more."""
    dim = old.shape[2]
    near, inside = paraboloid.near_the_bulk(tried[1], dim), np.isfinite(visited[1])
    tried, visited = (tried[0][near], tried[1][near]), (visited[0][inside], visited[1][inside])
    x = visited[0]
    plain = _covering(plain_chart(dim), x)
    chart, misfit = _with_bends(plain, tried, old)
    # A ridge that is no parabola is often one of rates or scales, and straighter in their logs.
    logs = squeezing.logarithms(x)
    if misfit > 2 * bending.CLOSE and np.any(logs[0] == 0):
        logged, less = _with_bends(plain._replace(squeeze=logs, is_squeezed=True), tried, old[:0])
        chart = logged if less < LEAST_GAIN * misfit else chart
    fit = _fit(chart, tried, visited)
    if fit.top and fit.misfit < MOST_MISFIT and not chart.is_squeezed:
        # A chain that finds its bends late has yet to see the far ends of the ridge.
        normals = np.random.default_rng(0).standard_normal((LEAST_POINTS, dim))
        foreseen = back(chart, fit.top.mean + normals @ fit.top.factor.T)[0]
        fit = fit._replace(chart=_covering(chart, np.vstack([x, foreseen])))
    best = uncharted if is_plain(chart) else fit
    if best.misfit < MOST_MISFIT:
        return best
    chart = plain._replace(squeeze=squeezing.fitted_squeeze(x), is_squeezed=True)
    squeezed = _fit(chart, tried, visited)
    return squeezed if squeezed.moments.misfit < LEAST_GAIN * fit.moments.misfit else best


def _covering(chart: Chart, x: np.ndarray) -> Chart:
    margin = MARGIN * np.ptp(x, axis=0)
    return chart._replace(low=x.min(axis=0) - margin, high=x.max(axis=0) + margin)


def _with_bends(chart: Chart, tried: Points, old: np.ndarray) -> tuple[Chart, float]:
    bends, misfit = bending.fitted_bends(*_on(chart, tried), old)
    padded = np.concatenate([bends, chart.bends[len(bends) :]])
    return chart._replace(bends=padded, used=len(bends)), misfit


def _fit(chart: Chart, tried: Points, visited: Points) -> _Fit:
    v, heights = _on(chart, visited)
    u, factor = paraboloid.whitened(v - v.mean(axis=0))
    moments = Normal(v.mean(axis=0), factor, float(np.std(heights + np.sum(u * u, axis=1) / 2)))
    return _Fit(chart, moments, None if is_plain(chart) else fitted_normal(*_on(chart, tried)))


def _on(chart: Chart, points: Points) -> Points:
    v, gain = onto(chart, points[0])
    return v, points[1] - points[1].max() + gain
