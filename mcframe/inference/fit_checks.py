"""Why a fit can't start, or can't be trusted."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from mcframe.core.components import cleaned
from mcframe.inference.ascent import Summit
from mcframe.inference.objective import REFUSALS, Evaluation, Objective
from mcframe.inference.parameters import Parameters
from mcframe.inference.transitions import Transitions
from mcframe.sde.equation import SDE


def singular_noise(name: str, method: str) -> ValueError:
    hint = " method='moments' also counts noise that the drift passes on." * (method == "euler")
    return ValueError(
        f"The noise of {name} doesn't reach every direction of the state, so exact observations "
        f"have no density.{hint} If a parameter of the diffusion is 0, start it elsewhere. "
        "Otherwise leave out the components that the others fix, or use ParticleFilter."
    )


def why_no_start(objective: Objective, point: Evaluation | None) -> Exception:
    """For a start that the class refuses, or at which the likelihood or its slope isn't finite."""
    data, limits, method = objective.data, objective.parameters, objective.method.name
    name, start = objective.sde.name, limits.describe(limits.start)
    suspects = np.flatnonzero(~np.isfinite(point.rows.terms)) if point else np.arange(len(data))
    check_starts(limits, data, suspects)
    if point is None:
        return ValueError(f"{name} refuses the start, {start}: {objective.refusal}")
    if not len(suspects):
        labels = np.array(limits.labels)[~np.isfinite(point.gradient)]
        return ValueError(
            f"The likelihood has no slope in {_listed(labels)} at {start}. Start elsewhere."
        )
    i, still = suspects[0], point.rows.log_scales == -math.inf
    if still.all():
        return singular_noise(name, method)
    if still[i] or method == "exact":
        return ValueError(
            f"The transition {data.describe(i)} has no density under {name}, with {start}. "
            "Is an observation outside the model's domain, or on an edge where the noise vanishes?"
        )
    return ValueError(
        f"The likelihood of the transition {data.describe(i)} can't be computed at {start}: "
        "the coefficients aren't finite, or the state explodes or relaxes hundreds of times "
        "within the gap. Start nearer."
    )


def check_starts(parameters: Parameters, data: Transitions, suspects: Iterable[int]) -> None:
    """An observation is to blame only if the equation works at some other."""
    sde = cleaned(parameters.built(parameters.start))
    if any(_is_in_domain(sde, t, x) for t, x in zip(data.t, data.x, strict=True)):
        for i in suspects:
            if not _is_in_domain(sde, data.t[i], data.x[i]):
                raise _outside(parameters, parameters.start, f"{data.describe(i)} starts")


def check_ends(parameters: Parameters, data: Transitions, theta: np.ndarray) -> None:
    """No transition starts from a path's last observation, so nothing else tries it."""
    sde = cleaned(parameters.built(theta))
    for i in np.flatnonzero(np.diff(data.places[:, 0], append=-1)).tolist():
        if not _is_in_domain(sde, data.t[i] + data.dt[i], data.y[i]):
            raise _outside(parameters, theta, f"{data.describe(i)} ends")


def check_summit(objective: Objective, summit: Summit) -> None:
    limits, point, inside = objective.parameters, summit.point, summit.inside
    labels, where = np.array(limits.labels), limits.describe(point.theta)
    if not summit.converged:
        refusal = f" {objective.sde.name} refused some values: {objective.refusal}"
        raise RuntimeError(
            f"The fit didn't converge: the likelihood was still rising at {where}. It may have no "
            "maximum, as when the data have no noise; or the maximum may be on an edge, which "
            f"`bounds` should give; or the start may be too far off."
            + (refusal if objective.refusal else "")
        )
    if (idle := inside & ~point.rows.scores.any(axis=0)).any():
        raise ValueError(
            f"The data say nothing of {_listed(labels[idle])}: at {where}, that makes no "
            "difference to the likelihood. Leave it out of `free`, or start it elsewhere."
        )
    if (tied := summit.ties()).sum() > 1:
        raise ValueError(
            f"The data can't tell {_listed(labels[tied])} apart: around {where}, other values fit "
            "as well. Leave one of them out of `free`."
        )
    if tied.any():
        raise ValueError(
            f"The data don't pin down {_listed(labels[tied])}: around {where}, the likelihood has "
            "no peak in it. Leave it out of `free`, give it `bounds`, or start it elsewhere."
        )


def _outside(parameters: Parameters, theta: np.ndarray, transition: str) -> ValueError:
    return ValueError(
        f"The transition {transition} outside the domain of {type(parameters.sde).__name__}: with "
        f"{parameters.describe(theta)}, the drift or the diffusion isn't a finite number there. "
        "Correct that observation, or mark it with NaN."
    )


def _is_in_domain(sde: SDE, t: float, x: np.ndarray) -> bool:
    try:
        with np.errstate(all="ignore"):
            values = [sde.drift(t, x.copy()), sde.diffusion(t, x.copy())]
    except REFUSALS:
        return False
    return all(np.isrealobj(value) and np.isfinite(value).all() for value in values)


def _listed(labels: np.ndarray) -> str:
    return " and ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))
