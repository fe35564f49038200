"""The likelihood of one exactly observed path, for use in a `Model`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mcframe.core.arguments import instance_of
from mcframe.core.compiler import Program
from mcframe.core.components import cleaned
from mcframe.core.errors import warn
from mcframe.core.running.mapping import example_result
from mcframe.core.staging import compiles_as
from mcframe.core.state import State
from mcframe.inference.densities import Method, Moments, method_for
from mcframe.inference.fit_checks import singular_noise
from mcframe.inference.fitting import moments_are_biased
from mcframe.inference.observations import observations
from mcframe.inference.transitions import warn_of_partial_rows
from mcframe.sde.calculus import as_ito, as_written
from mcframe.sde.coefficients import Coefficients
from mcframe.sde.equation import SDE

_VERDICTS: dict[tuple[type, int], bool] = {}  # by class and data, since each costs a fit


def log_likelihood(
    sde: SDE, t: Any, x: Any, *, method: str | None = None, pointwise: bool = False
) -> Any:
    """The log density of a path's observations, given its first. It compiles, with its gradient.

    `t` holds numbers; `observations` makes them from dates. `x` is shaped (time,), or (time, dim)
    where the state is a vector, and rows with a NaN are left out. `method` is "exact", "moments"
    or "euler", as in `fit`. Left out, it is the first that applies, with a warning if the gaps are
    too wide for it. With `pointwise`, there is a term for each transition.
    """
    instance_of("sde", sde, SDE)
    density, path = method_for(sde, method), observations(t, x)
    warn_of_partial_rows([path])
    rows = _complete_rows(path.x)
    if len(rows) < 2:
        raise ValueError("There are no two complete rows in x, so there is no transition.")
    t, x = path.t[rows], path.x[rows] if path.x.shape[1] > 1 or np.ndim(x) == 2 else path.x[rows, 0]
    sde = cleaned(sde)
    terms = _checked_terms(sde, density, t, x)
    if method is None and isinstance(density, Moments) and _is_biased(sde, t, x, terms):
        warn(
            "The gaps between observations may be too wide for the likelihood of "
            f"{type(as_written(sde)).__name__}, which takes each transition to be normal: a "
            "posterior from it can be off by more than its spread. Use `fit`, which corrects for "
            "that, or a StateSpaceModel, or write `log_transition`. To accept the approximation, "
            "pass method='moments'."
        )
    return terms if pointwise else float(np.sum(terms))


def _checked_terms(sde: SDE, method: Method, t: np.ndarray, x: np.ndarray) -> np.ndarray:
    like = example_result(as_written(sde).diffusion, t[0], x[0])
    out = State(terms=np.zeros(len(t) - 1), log_scales=np.zeros(len(t) - 1))
    program = Program(_fill, out, _coefficients(sde, like, x[0]), method, t, x)
    program.warn_if_interpreted()
    program()
    if np.all(out.log_scales == -math.inf):
        raise singular_noise(type(as_written(sde)).__name__, method.name)
    return out.terms


def _is_biased(sde: SDE, t: np.ndarray, x: np.ndarray, terms: np.ndarray) -> bool:
    """Judged at the values that fit the data, since those given may be a chain's random start."""
    key = type(as_written(sde)), hash((t.tobytes(), x.tobytes()))
    if key not in _VERDICTS:
        if np.allclose(terms, _checked_terms(sde, Moments(bending=0.0), t, x)):  # it is linear
            return False
        _VERDICTS[key] = moments_are_biased(sde, t, x)
    return _VERDICTS[key]


@compiles_as(log_likelihood)
def _compiled(sde: SDE, t: Any, x: Any, *, method: Any = None, pointwise: bool = False) -> Any:
    """A sampler calls the interpreted form first, and that checks the data."""
    t, x = np.asarray(t, float), np.asarray(x, float)
    rows = _complete_rows(x)
    t, x = t[rows], x[rows]
    like = np.asarray(as_written(sde).diffusion(t[0], x[0].copy()), float)
    terms, _ = _terms(_coefficients(sde, like, x[0]), method_for(sde, method), t, x)
    return terms if pointwise else np.sum(terms)


def _complete_rows(x: np.ndarray) -> np.ndarray:
    return np.flatnonzero(~np.isnan(x if x.ndim == 1 else np.sum(x, axis=1)))


def _coefficients(sde: SDE, diffusion: Any, x: Any) -> Coefficients:
    return Coefficients(as_ito(sde), diffusion if np.ndim(x) or np.ndim(diffusion) == 2 else 0.0)


def _terms(sde: Coefficients, method: Any, t: np.ndarray, x: np.ndarray) -> tuple[Any, Any]:
    terms, log_scales = np.empty(len(t) - 1), np.empty(len(t) - 1)
    for i in range(len(t) - 1):
        term = method.term(sde, t[i], x[i], t[i + 1] - t[i], x[i + 1])
        terms[i] = -math.inf if np.isnan(term.log_density) else term.log_density
        log_scales[i] = term.log_scale
    return terms, log_scales


def _fill(out: State, sde: Coefficients, method: Any, t: np.ndarray, x: np.ndarray) -> None:
    out.terms, out.log_scales = _terms(sde, method, t, x)
