"""Samples whose mean is the wanted one: plain, mirrored, corrected by variates, or along a path."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.analysis import Estimate, estimate_chains
from mcframe.core.arguments import finite_array
from mcframe.core.running import Course
from mcframe.sde.control import AddedDrift
from mcframe.sde.estimates.tallies import Tally
from mcframe.sde.functionals.base import PathFunctional, Step
from mcframe.sde.functionals.integrals import Integral, TimeAverage
from mcframe.sde.functionals.payoff import Payoff
from mcframe.sde.learning.cross_entropy import learned_control
from mcframe.sde.learning.storing import as_arrays, from_arrays
from mcframe.sde.recordings import values_of
from mcframe.sde.runs import Run

FEW_PATHS = 20  # below this, the spread between paths is too rough an error bar for a time average
BATCHES = 4096
VARIATE_PATHS = 2**13


def controlled(run: Run, control: Any, course: Course) -> Run:
    if control is None:
        return run
    if callable(control):
        return run.with_job(control=AddedDrift.of(control, run.job, run.grid.stops[0], run.x))
    if not (isinstance(control, str) and control == "auto"):
        raise TypeError(f'control must be a function u(t, x), "auto" or None, not {control!r}.')
    if len(run.grid.stops) > 2:
        raise ValueError('control="auto" aims at one time, t_end. Leave out save_at.')
    if course.checkpoint is None:
        return run.with_job(control=learned_control(run))
    stored, _ = course.checkpoint.remembered("control", lambda: as_arrays(learned_control(run)))
    return run.with_job(control=from_arrays(stored))


def tally_of(run: Run, by_time: bool, antithetic: bool, variates: Any) -> Tally:
    shaped = (lambda values: values) if by_time else at_end
    if variates is not None:
        if by_time:
            raise ValueError("A control variate has one known mean, at t_end. Leave out save_at.")
        run, shaped = _with_variates(run, antithetic, variates)
    terms = _mirrored(run) if antithetic else ((1.0, run),)
    return Tally(terms, shaped, includes_start=run.kept.start == 0, mirrored=bool(antithetic))


def at_end(values: np.ndarray) -> np.ndarray:
    return values[:, -1]


def _mirrored(run: Run) -> tuple[tuple[float, Run], ...]:
    return (0.5, run), (0.5, run.with_noise(scale=-1.0))


@attrs.frozen
class _Final(PathFunctional):
    function: Callable[[Any], Any]

    def start(self, t: float, x: Any) -> float:
        return 0.0

    def update(self, memo: float, step: Step) -> float:
        return memo

    def value(self, memo: float, x: Any) -> Any:
        return self.function(x)


def _side_by_side(_: Any, *values: Any) -> np.ndarray:
    return np.concatenate([np.ravel(np.asarray(value, float)) for value in values])


def _with_variates(run: Run, antithetic: bool, variates: Any) -> tuple[Run, Callable[[Any], Any]]:
    """A run that values the variates too, and what takes their noise out of f.

    The coefficients come from other paths, so that the samples stay independent and unbiased.
    """
    pairs = isinstance(variates, list | tuple) and all(
        isinstance(pair, list | tuple) and len(pair) == 2 for pair in variates
    )
    if not (pairs and variates):
        raise TypeError(f"control_variates must be a list of (f, its mean), not {variates!r}.")
    if run.failed is not None:
        raise ValueError("A variate's known mean doesn't allow for failed paths. Drop failed=.")
    means = []
    for g, mean in variates:
        means.append(finite_array("A control variate's mean", mean))
        if means[-1].shape != (own := run.tracking(g).value_shape[1:]):
            raise ValueError(f"A control variate is shaped {own}, and its mean {means[-1].shape}.")
    known, shape = _side_by_side(None, *means), run.value_shape[1:]
    parts = [run.job.tracker.f, *(g for g, _ in variates)]
    parts = [g if isinstance(g, PathFunctional) else _Final(g) for g in parts]
    run, size = run.tracking(Payoff(_side_by_side, *parts)), math.prod(shape)

    pilot = run.branch(0, VARIATE_PATHS)
    pilots = _mirrored(pilot) if antithetic else [(1, pilot)]
    values = sum(at_end(values_of(one, Course(run.threads))) for _, one in pilots)
    values = np.nan_to_num(values, posinf=0, neginf=0)  # the estimate itself reports those
    centred = values - values.mean(axis=0)
    spread = centred[:, size:].std(axis=0)
    spread[spread <= 1e-12 * abs(values[:, size:]).max(axis=0)] = np.inf
    slopes = np.linalg.lstsq(centred[:, size:] / spread, centred[:, :size])[0] / spread[:, None]

    def corrected(values: np.ndarray) -> np.ndarray:
        values = at_end(values)
        # Term by term: a matrix product's last bits would depend on the number of rows.
        noise = sum(map(np.outer, (values[:, size:] - known).T, slopes))
        return (values[:, :size] - noise).reshape(-1, *shape)

    return run, corrected


def is_ergodic_average(run: Run) -> bool:
    return type(run.job.tracker.f) is TimeAverage and run.paths < FEW_PATHS


def ergodic_average(run: Run, course: Course) -> Estimate:
    """A time average over a few paths, with the error bar of a Markov chain of short averages."""
    average, length = run.job.tracker.f, run.grid.length
    burnt = math.ceil(average.burn_in / np.ptp(run.grid.stops) * length * (1 - 1e-12))
    if burnt >= length:
        raise ValueError(f"burn_in = {average.burn_in:g} leaves no step to average. Raise t_end.")
    steps = np.linspace(burnt, length, min(BATCHES, length - burnt) + 1).round().astype(int)
    run = run.tracking(Integral(average.of)).through_steps(np.union1d(0, steps))
    integrals, times = (
        values_of(run, course, keep=False)[:, -len(steps) :],
        run.grid.stops[-len(steps) :],
    )
    found = estimate_chains((np.diff(integrals, axis=1).T / np.diff(times)[:, None]).T)
    value = np.mean(integrals[:, -1] - integrals[:, 0], axis=0) / np.ptp(times)
    return attrs.evolve(found, value=value, dt=run.dt)
