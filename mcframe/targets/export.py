"""A model's draws and data, in the groups that ArviZ knows."""

from __future__ import annotations

from typing import Any

import numpy as np

from mcframe.analysis.piecewise import Arrays, Piecewise
from mcframe.core import arguments
from mcframe.core.components import cleaned
from mcframe.targets.data import arrays_of
from mcframe.targets.model import Model, axis_labels, overrides
from mcframe.targets.noisy import NoisyTarget
from mcframe.targets.quantities import per_draw

USUAL_NAME = "y"  # of the observations


def derived_draws(model: Model, draws: np.ndarray) -> Arrays:
    if not overrides(model, "derived") or not draws.size:
        return {}
    found, name = per_draw(model, model.derived, draws, free=False), type(model).__name__
    if not isinstance(found, dict):
        raise TypeError(f'{name}.derived must return a dict, such as {{"theta": p.mu + p.z}}.')
    if clashes := set(found) & set(model.parameter_layout.constraints):
        raise ValueError(f"{name} has both a parameter and a derived {min(clashes)!r}. Rename one.")
    return found


def posterior(model: Model, draws: np.ndarray) -> Piecewise:
    """The parameters and the derived quantities."""
    layout = model.parameter_layout
    return Piecewise(lambda rows, _: layout.by_name(rows) | derived_draws(model, rows), draws)


def predictive_draws(model: Model, draws: np.ndarray, seed: int) -> Any:
    if not overrides(model, "simulate"):
        raise TypeError(f"Predictions need a method {type(model).__name__}.simulate(self, p, rng).")
    if not draws.size:
        raise ValueError("The trace has no draws to predict from. Extend it first.")
    return as_simulated(_predictions(model, draws, seed).whole())


def with_same_parameters(model: Model, sampled: Model) -> Model:
    """The model, cleaned, if the draws of the other one will do for it."""
    arguments.instance_of("model", model, Model)
    now, then = model.parameter_layout.shapes, sampled.parameter_layout.shapes
    if list(now.items()) != list(then.items()):
        raise ValueError(f"The trace's parameters are shaped {then}, but the model's are {now}.")
    return cleaned(model)


def prediction_keys(model: Model, draws: np.ndarray) -> list[Any]:
    """They record whether `simulate` gives an array, a tuple or a dict."""
    simulates = draws.size and overrides(model, "simulate")
    return list(_predictions(model, draws, 0).outline) if simulates else []


def as_simulated(found: Arrays) -> Any:
    return found[None] if None in found else tuple(found.values()) if 0 in found else found


def data_groups(
    model: Model, draws: np.ndarray, seed: int, pointwise: bool
) -> dict[str, Arrays | Piecewise]:
    """The observations, and under the same name their log likelihoods and predictions."""
    groups = {}
    if draws.size and pointwise and _has_terms(model, draws[0, 0]):
        groups["log_likelihood"] = Piecewise(lambda rows, _: {None: _terms(model, rows)}, draws)
    if draws.size and overrides(model, "simulate"):
        groups["posterior_predictive"] = _predictions(model, draws, seed)
    outlines = [item for group in groups.values() for item in group.outline.items()]
    named = [key for key, _ in outlines if isinstance(key, str)]
    observed = _observed(model, named, [array.shape[2:] for key, array in outlines if key is None])
    name = next(iter(observed)) if len(observed) == 1 else USUAL_NAME
    return {"observed_data": observed, **{key: _named(g, name) for key, g in groups.items()}}


def _predictions(model: Model, draws: np.ndarray, seed: int) -> Piecewise:
    """A lone array has the key None, and those of a tuple have their positions."""

    def compute(rows: np.ndarray, first: int) -> Arrays:
        found = per_draw(model, model.simulate, rows, seed + (first << 256), free=False)
        if isinstance(found, tuple):
            return dict(enumerate(found))
        return found if isinstance(found, dict) else {None: found}

    return Piecewise(compute, draws)


def _named(group: Piecewise, name: str) -> Piecewise:
    def label(key: Any) -> str:
        return key if isinstance(key, str) else name if key is None else f"{name}_{key}"

    return Piecewise(
        lambda rows, first: {label(k): v for k, v in group.compute(rows, first).items()},
        group.draws,
    )


def labels(model: Model) -> tuple[dict[str, list[str]], Arrays]:
    """ArviZ's `dims` and `coords`."""
    dims, coords = axis_labels(model)
    for name, axes in (model.dims() if overrides(model, "dims") else {}).items():
        dims[name] = [axes] if isinstance(axes, str) else list(axes)
    return dims, coords


def _has_terms(model: Model, row: np.ndarray) -> bool:
    """Not if the likelihood is estimated, or is one number."""
    if isinstance(model, NoisyTarget):
        return False
    with np.errstate(all="ignore"):
        return np.ndim(model.log_likelihood(model.parameter_layout.of_row(np.array(row)))) > 0


def _terms(model: Model, draws: np.ndarray) -> np.ndarray:
    terms = per_draw(model, model.log_likelihood, draws, free=False)
    return np.stack(terms, axis=2) if isinstance(terms, tuple) else terms


def _observed(model: Model, simulated: list[str], shapes: list[tuple[int, ...]]) -> Arrays:
    """The fields that are simulated, or else `y`, or else the only one of the right shape."""
    if overrides(model, "observed_data"):
        return {name: np.asarray(value) for name, value in model.observed_data().items()}
    fields = {path[-1]: array for path, array in arrays_of(model).items() if array.ndim}
    fitting = [name for name, field in fields.items() if field.shape in shapes]
    for names in (simulated, [USUAL_NAME], fitting if len(fitting) == 1 else []):
        if found := {name: fields[name] for name in names if name in fields}:
            return found
    return {}
