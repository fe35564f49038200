"""A model's draws and data, in the groups that ArviZ knows."""

from __future__ import annotations

from typing import Any

import numpy as np

from mcframe.core.components import fields_of
from mcframe.targets.model import Model, axis_labels, overrides
from mcframe.targets.noisy import NoisyTarget
from mcframe.targets.quantities import per_draw

USUAL_NAME = "y"  # of the observations
Arrays = dict[str, np.ndarray]


def derived_draws(model: Model, draws: np.ndarray) -> Arrays:
    if not overrides(model, "derived"):
        return {}
    found, name = per_draw(model, model.derived, draws, free=False), type(model).__name__
    if not isinstance(found, dict):
        raise TypeError(f'{name}.derived must return a dict, such as {{"theta": p.mu + p.z}}.')
    if clashes := set(found) & set(model.parameter_layout.constraints):
        raise ValueError(f"{name} has both a parameter and a derived {min(clashes)!r}. Rename one.")
    return found


def predictive_draws(model: Model, draws: np.ndarray, seed: int) -> Any:
    if not overrides(model, "simulate"):
        raise TypeError(f"Predictions need a method {type(model).__name__}.simulate(self, p, rng).")
    return per_draw(model, model.simulate, draws, seed, free=False)


def data_groups(model: Model, draws: np.ndarray, seed: int, pointwise: bool) -> dict[str, Arrays]:
    """The observations, and under the same name their log likelihoods and predictions."""
    terms = _pointwise(model, draws) if pointwise else None
    predicted = predictive_draws(model, draws, seed) if overrides(model, "simulate") else {}
    arrays = [array for array in (terms, predicted) if isinstance(array, np.ndarray)]
    named = list(predicted) if isinstance(predicted, dict) else []
    observed = _observed(model, named, [array.shape[2:] for array in arrays])
    name = next(iter(observed)) if len(observed) == 1 else USUAL_NAME
    return {
        "observed_data": observed,
        "log_likelihood": {} if terms is None else {name: terms},
        "posterior_predictive": predicted if isinstance(predicted, dict) else {name: predicted},
    }


def labels(model: Model) -> tuple[dict[str, list[str]], Arrays]:
    """ArviZ's `dims` and `coords`."""
    dims, coords = axis_labels(model)
    for name, axes in (model.dims() if overrides(model, "dims") else {}).items():
        dims[name] = [axes] if isinstance(axes, str) else list(axes)
    return dims, coords


def _pointwise(model: Model, draws: np.ndarray) -> np.ndarray | None:
    """None if the likelihood is estimated, or is one number."""
    if isinstance(model, NoisyTarget):
        return None
    with np.errstate(all="ignore"):
        if not np.ndim(model.log_likelihood(model.parameter_layout.of_row(draws[0, 0].copy()))):
            return None
    terms = per_draw(model, model.log_likelihood, draws, free=False)
    return np.stack(terms, axis=2) if isinstance(terms, tuple) else terms


def _observed(model: Model, simulated: list[str], shapes: list[tuple[int, ...]]) -> Arrays:
    """The fields that are simulated, or else `y`, or else the only one of the right shape."""
    if overrides(model, "observed_data"):
        return {name: np.asarray(value) for name, value in model.observed_data().items()}
    fields = {k: v for k, v in fields_of(model).items() if isinstance(v, np.ndarray)}
    fitting = [name for name, field in fields.items() if field.shape in shapes]
    for names in (simulated, [USUAL_NAME], fitting if len(fitting) == 1 else []):
        if found := {name: fields[name] for name in names if name in fields}:
            return found
    return {}
