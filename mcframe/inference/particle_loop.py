"""The bootstrap particle filter. All of this is compiled, together with the user's methods.

From Gordon, Salmond and Smith (1993), "Novel approach to nonlinear/non-Gaussian Bayesian state
estimation". Particles are the last axis of every array, so that each takes one lane of the
processor's vectors.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import call_user
from mcframe.core.hints import rarely
from mcframe.core.random import Stream, fill_normals
from mcframe.core.state import State
from mcframe.sde.coefficients import Coefficients
from mcframe.sde.integrator import Integrator

STREAMS = 16  # that make normal numbers side by side
RESAMPLE_BELOW = 0.5  # the effective share of the particles


@attrs.frozen(eq=False)
class System:
    """A hidden process, and how it is seen. `start` and `observation` get `given` first."""

    sde: Coefficients
    integrator: Integrator
    start: Callable[..., Any]
    observation: Callable[..., Any]
    given: tuple[Any, ...]
    per_column: bool  # whether `observation` returns a term for each column of y

    def at(self, parameters: np.ndarray) -> System:
        return self

    def log_weight(self, t: float, x: Any, y: Any) -> float:
        terms = call_user(
            self.observation, *self.given, t, x, y, like=y if self.per_column else 0.0
        )
        return np.sum(np.where(np.isnan(y), 0.0, terms)) if self.per_column else terms


def run_filters(
    job: State,
    series: State,
    out: State,
    key: tuple[int, ...],
    source: Any,
    _worker: int,
    start: int,
    stop: int,
) -> None:
    """Independent filters, numbered from `start` to `stop`, of the System `source.at(...)`.

    One that records may be run a few rows at a time.
    """
    system, rng = source.at(job.parameters.copy()), job.rng.copy()
    for index in range(start, stop):
        if job.first_row == 0:
            rng.restart(key, job.first + index)
        out.log_likelihood[index] = _filter(system, series, job, out, rng)


def _filter(system: System, series: State, job: State, out: State, rng: Stream) -> float:
    """The log of an unbiased estimate of the likelihood.

    It is the product of the mean weights at each resampling and at the end, where weights are
    multiplied up in between. A particle that fails keeps its place, with a weight of zero.
    """
    count, like = job.particles, job.like.x
    x, log_weights = np.empty((*np.shape(like), count)), np.zeros(count)
    words, settled, recent = np.empty((4, STREAMS), np.int64), 0.0, 0.0
    if job.first_row == 0:
        for i in range(count):
            drawn = call_user(system.start, *system.given, rng, like=like)
            _keep_if_finite(x, log_weights, i, drawn, like)
        for part in range(4 * STREAMS):
            words.reshape(-1)[part] = rng.word()
    else:
        x[:], log_weights[:] = out.x.reshape(x.shape), out.log_weights
        words[:], settled = job.paused.words, job.paused.settled

    for row in range(job.first_row, job.end_row):
        alive = np.sum(log_weights > -math.inf) if job.records and row else count
        steps, t0 = series.steps[row], series.t_before[row]
        dt = (series.t[row] - t0) / steps
        for step in range(steps):
            _move(system, x, log_weights, t0 + step * dt, dt, words, job.like.dw)
        if job.records:
            out.failed[row] = alive - np.sum(log_weights > -math.inf)
        y = (
            series.y[row].reshape(job.like.y.shape).copy()
            if np.ndim(job.like.y)
            else series.y[row, 0]
        )
        if not np.all(np.isnan(y)):
            _weigh(system, x, log_weights, series.t[row], y)
        if job.records:
            out.undefined[row] = np.sum(np.isnan(log_weights))
        log_weights[:] = np.where(np.isnan(log_weights), -math.inf, log_weights)

        top = np.max(log_weights)
        if not math.isfinite(top):
            return top
        weights = np.exp(log_weights - top)
        total, offset = np.sum(weights), rng.random()
        recent, ess = top + math.log(total / count), total**2 / np.sum(weights**2)
        resamples = ess < RESAMPLE_BELOW * count
        if resamples or job.records:
            chosen = _systematic(x, weights, count / total, offset)
            if job.records:
                _record(out, row, x, weights / total, chosen, ess)
            if resamples:
                x[:], log_weights[:] = chosen, 0.0
                settled, recent = settled + recent, 0.0
    if job.records:
        out.x, out.log_weights = x.reshape(out.x.shape), log_weights
        job.paused.words, job.paused.settled, job.rng = words, settled, rng
    return settled + recent


def _move(
    system: System, x: Any, log_weights: Any, t: float, dt: float, words: Any, like_dw: Any
) -> None:
    """One step of the integrator for every particle."""
    integrator, count = system.integrator, len(log_weights)
    shape = (1 + integrator.uses_area, *np.shape(like_dw), count)
    pairs = math.prod(shape) // (2 * STREAMS) + 1
    drawn = np.empty((2 * pairs, STREAMS))
    fill_normals(words, drawn)
    normals, root = drawn.reshape(-1)[: math.prod(shape)].reshape(shape), math.sqrt(dt)
    for i in range(count):
        before, noise = x.T[i].copy(), [root * normals[0].T[i]]
        if integrator.uses_area:
            noise.append(root * math.sqrt(1 / 12) * normals[1].T[i])
        moved = call_user(integrator.step, system.sde, t, before, dt, *noise, like=before)
        _keep_if_finite(x, log_weights, i, moved, before)


def _keep_if_finite(x: Any, log_weights: Any, i: int, state: Any, stand_in: Any) -> None:
    """A particle that fails gets a finite state too, so that no method is ever given NaN."""
    failed = not np.all(np.isfinite(state))
    x.T[i] = rarely(failed, stand_in, state)
    log_weights[i] = rarely(failed, -math.inf, log_weights[i])


def _weigh(system: System, x: Any, log_weights: Any, t: float, y: Any) -> None:
    for i in range(len(log_weights)):
        before, term = log_weights[i], system.log_weight(t, x.T[i].copy(), y)
        log_weights[i] = before + term if before > -math.inf else before


def _systematic(x: np.ndarray, weights: np.ndarray, scale: float, offset: float) -> np.ndarray:
    """Particle i, floor(cᵢ + u) - floor(cᵢ₋₁ + u) times, for the scaled cumulative weights c.

    From Kitagawa (1996), "Monte Carlo filter and smoother for non-Gaussian nonlinear state space
    models". Each particle marks the place of its first copy, which needs no branch or search.
    """
    count, place = len(weights), offset
    marks = np.zeros(count + 1, np.int64)
    for i in range(count):
        marks[min(int(place), count)] = i  # the next one overwrites it if it has no copies
        place += scale * weights[i]
    chosen, parent = np.empty(x.shape), 0
    for i in range(count):
        parent = max(parent, marks[i])
        chosen.T[i] = x.T[parent]
    return chosen


def _record(out: State, row: int, x: Any, weights: Any, chosen: Any, ess: float) -> None:
    count, kept = len(weights), out.sample.shape[2]
    out.ess[row] = ess
    for k in range(x.size // count):
        values, resampled = x.reshape(-1, count)[k], chosen.reshape(-1, count)[k]
        out.mean[row, k] = mean = np.sum(weights * values)
        out.sd[row, k] = math.sqrt(np.sum((np.sqrt(weights) * (values - mean)) ** 2))
        stride, sample = count / kept, out.sample[row, k]
        for i in range(kept):
            sample[i] = resampled[int((i + 0.5) * stride)]
        if row == len(out.ess) - 1:
            out.last[k] = resampled
