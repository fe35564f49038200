"""Maximum likelihood for an SDE that is observed without noise."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from mcframe.core.arguments import instance_of
from mcframe.core.errors import warn
from mcframe.core.running.mapping import example_result
from mcframe.inference import fit_checks
from mcframe.inference.ascent import (
    Summit,
    higher,
    highest,
    least_squares,
    maximised,
    outer_product,
)
from mcframe.inference.densities import Euler, Exact, Method, Moments, method_for
from mcframe.inference.fit_result import Fit
from mcframe.inference.objective import REFUSALS, Evaluation, Objective
from mcframe.inference.parameters import Parameters
from mcframe.inference.transitions import Transitions
from mcframe.inference.wide_gaps import TooWide, is_nearly_linear, unbiased
from mcframe.sde.calculus import as_ito, as_written
from mcframe.sde.coefficients import Coefficients, verified
from mcframe.sde.equation import SDE


def fit(
    sde: SDE,
    t: Any,
    x: Any,
    *,
    free: Any = None,
    method: str | None = None,
    bounds: Any = None,
    time_unit: Any = None,
) -> Fit:
    """Estimate an SDE's fields from exact observations, starting at the values that they have.

    Args:
        t: The times; or a list with those of each path; or None, for the index of `x`.
        x: Shaped (time,) or (time, dim); or with a first axis for paths. NaN marks a gap.
        free: The names of the fields to estimate. Left out, all that hold floats.
        method: "exact" uses the class's `log_transition`. "moments" takes each transition to be
            normal, with the mean and covariance that the equation gives it. "simulated" removes
            the bias that this leaves. "euler" is the quickest, and is for short gaps only.
            Left out, it is "exact" if it can be, and else "moments", or "simulated" if need be.
        bounds: Such as `{"rate": (0, None)}`.
        time_unit: What one unit of the SDE's time is, where `t` holds dates: "day", "year", ...
    """
    instance_of("sde", sde, SDE)
    sde = as_written(sde)
    density = Moments() if method == "simulated" else method_for(sde, method)
    data = Transitions.of(sde, t, x, time_unit)
    objective = _objective(sde, data, density, free, bounds)
    objective.warn_if_interpreted()
    with np.errstate(all="ignore"):
        return _fitted(objective, method)


def moments_are_biased(sde: SDE, t: np.ndarray, x: np.ndarray) -> bool:
    """Whether `fit` would find the gaps too wide for method="moments", or can't rule that out."""
    try:
        objective = _objective(as_written(sde), Transitions.of(sde, t, x), Moments(), None, None)
        with np.errstate(all="ignore"):
            return _may_be_biased(objective, _summit(objective)[0])
    except (TypeError, *REFUSALS):
        return True


def _objective(sde: SDE, data: Transitions, method: Method, free: Any, bounds: Any) -> Objective:
    parameters = Parameters.of(sde, free, bounds, functools.partial(_trial, data))
    if len(data) <= len(parameters.start):
        raise ValueError(
            f"{len(data)} transitions are too few to estimate {', '.join(parameters.labels)}. "
            "Give more observations, or name fewer fields in `free`."
        )
    return Objective(_coefficients(parameters, data), parameters, data, method)


def _fitted(objective: Objective, method: str | None) -> Fit:
    if isinstance(objective.method, Euler):
        return _by_likelihood(objective, _euler_summit(objective) or _from_start(objective))
    summit, rough = _summit(objective)
    if method == "simulated" or (method is None and _may_be_biased(objective, summit)):
        return _by_simulation(objective, summit, rough)
    return _by_likelihood(objective, summit)


def _summit(objective: Objective) -> tuple[Summit, Evaluation | None]:
    """The top, and the point at Euler's estimate, from which it was sought."""
    euler = _euler_summit(objective.using(Euler()))  # cheap, and has few plateaus to get lost on
    rough = euler and _finite(objective.at(euler.point.theta))
    summit = maximised(objective, rough) if rough else _from_start(objective)
    if rough and not summit.is_peak() and _finite(objective.at(objective.parameters.start)):
        summit = higher(summit, _from_start(objective))
    return summit, rough


def _trial(data: Transitions, sde: SDE) -> np.ndarray | None:
    middle = len(data) // 2
    try:
        parts = [
            example_result(f, data.t[middle], data.x[middle]) for f in (sde.drift, sde.diffusion)
        ]
    except (TypeError, IndexError, *REFUSALS):
        return None
    return np.concatenate(parts, axis=None)


def _coefficients(parameters: Parameters, data: Transitions) -> Coefficients:
    sde, t, x = as_ito(parameters.built(parameters.start)), data.t[0], data.x[0]
    try:
        return verified(Coefficients.of(sde, t, x), t, x.copy(), data.dt[0])
    except (TypeError, IndexError, *REFUSALS) as error:
        if isinstance(error, REFUSALS):
            fit_checks.check_starts(parameters, data, [0])
        error.add_note(
            f"The equation was tried at the first observation: t = {t}, x = {x}. If its state has "
            "components that x lacks, use ParticleFilter."
        )
        raise


def _euler_summit(objective: Objective) -> Summit | None:
    point = _finite(objective.at(objective.parameters.start))
    return highest(objective, least_squares(objective, point)) if point else None


def _from_start(objective: Objective) -> Summit:
    start = objective.at(objective.parameters.start)
    if not (point := _finite(start)):
        raise fit_checks.why_no_start(objective, start)
    return highest(objective, point)


def _finite(point: Evaluation | None) -> Evaluation | None:
    return point if point and point.value > -math.inf else None


def _may_be_biased(objective: Objective, summit: Summit) -> bool:
    is_closed = isinstance(objective.method, Moments) and summit.inside.any()
    return bool(is_closed) and not is_nearly_linear(objective, summit)


def _by_likelihood(objective: Objective, summit: Summit) -> Fit:
    fit_checks.check_summit(objective, summit)
    robust = isinstance(objective.method, Moments) and not _looks_normal(summit)
    covariance = summit.covariance(outer_product(summit.point.rows.scores) if robust else None)
    return _result(objective, summit, covariance, objective.method.name)


def _by_simulation(objective: Objective, summit: Summit, rough: Evaluation | None) -> Fit:
    guesses = [summit.point]
    if rough and np.array_equal(rough.theta[~summit.inside], summit.point.theta[~summit.inside]):
        guesses.insert(0, rough)
    try:
        root = unbiased(objective, guesses, summit.inside)
        if not (point := _finite(objective.at(root.theta))):
            raise TooWide("the moment equations can't be solved")
    except (TooWide, np.linalg.LinAlgError) as reason:
        result = _by_likelihood(objective, summit)
        _warn_of_gaps(objective, f"{reason}, so each transition is taken to be normal")
        return result
    if not root.is_sharp:
        _warn_of_gaps(objective, "the data hardly rule out values beyond the intervals")
    return _result(objective, summit._replace(point=point), root.covariance, "simulated")


def _warn_of_gaps(objective: Objective, reason: str) -> None:
    warn(
        f"The gaps between observations are too wide for {objective.sde.name}: {reason}. The "
        "estimates may be off by more than their standard errors suggest. Observe more often or "
        "for longer, or name fewer fields in `free`."
    )


def _looks_normal(summit: Summit) -> bool:
    """Jarque and Bera's test of the residuals, at the level of 5% for one component."""
    z = summit.point.rows.residuals
    z = (z - z.mean(axis=0)) / z.std(axis=0)
    skewness, kurtosis = np.mean(z * z * z, axis=0), np.mean((z * z) ** 2, axis=0) - 3
    return bool(np.all(len(z) * (skewness**2 / 6 + kurtosis**2 / 24) < 6))


def _result(objective: Objective, summit: Summit, covariance: np.ndarray, method: str) -> Fit:
    parameters, point = objective.parameters, summit.point
    fit_checks.check_ends(parameters, objective.data, point.theta)
    if held := np.array(parameters.labels)[~summit.inside].tolist():
        warn(
            f"The likelihood is highest at the bound of {', '.join(held)}, so there is no standard "
            "error there, and any others take that value as known."
        )
    residuals = functools.partial(np.copy, point.rows.residuals)
    if isinstance(objective.method, Exact):  # a density has none, and few callers ask
        problem = objective.sde, parameters, objective.data
        residuals = functools.partial(_moment_residuals, problem, point.theta)
    return Fit(
        sde=parameters.built(point.theta),
        parameters=parameters.named(point.theta),
        stderr=parameters.named(np.sqrt(np.diag(covariance))),
        covariance=covariance,
        labels=parameters.labels,
        log_likelihood=point.value,
        method=method,
        transitions=len(objective.data),
        residuals=residuals,
    )


def _moment_residuals(problem: tuple[Coefficients, Parameters, Transitions], theta: Any) -> Any:
    point = Objective(*problem, Moments()).at(theta)
    return point and point.rows.residuals
