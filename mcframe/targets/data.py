"""A model's data: where they are among its fields, and the slips in them that can be named."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np

from mcframe.core.components import fields_of, replaced
from mcframe.core.errors import warn
from mcframe.targets.model import Model


def arrays_of(model: Model) -> dict[tuple[str, ...], np.ndarray]:
    """The numbers in each field, under (field,), or (field, key) for a dict or a table."""
    found: dict[tuple[str, ...], Any] = {}
    for name, field in fields_of(model).items():
        if isinstance(field, dict) or hasattr(type(field), "columns"):
            found |= {(name, key): part for key, part in field.items() if isinstance(key, str)}
        else:
            found[name,] = field
    arrays = {
        path: np.asarray(value)
        for path, value in found.items()
        if isinstance(value, float | np.ndarray) or hasattr(type(value), "iloc")
    }
    return {path: array for path, array in arrays.items() if array.dtype.kind in "fiub"}


def snapshot(model: Model) -> Model:
    """A copy for a trace to keep, whose predictions and export outlast changes to the original."""
    kept = copy.copy(model)
    for name, field in fields_of(model).items():
        object.__setattr__(kept, name, _copied(field))
    return kept


def _copied(value: Any) -> Any:
    if type(value) is dict:
        return {key: _copied(part) for key, part in value.items()}
    if type(value) is np.ndarray:  # not one that is mapped from a file
        return value.copy("K") if value.flags.writeable else value
    return value.copy() if hasattr(type(value), "iloc") else value


def check_shapes_and_masks(model: Model, x: np.ndarray) -> None:
    """Look for two slips that NumPy lets pass, at a point where the density is finite."""
    with np.errstate(all="ignore"):
        _check_columns(model, x)
        _check_masks(model, x)


def _check_columns(model: Model, x: np.ndarray) -> None:
    shapes = {path: array.shape for path, array in arrays_of(model).items()}
    tables = {(name,): np.shape(f) for name, f in fields_of(model).items() if hasattr(f, "iloc")}
    columns = {path: s for path, s in (shapes | tables).items() if s[1:] == (1,) and s[0] > 1}
    square = np.shape(_terms(model, x)) if columns else ()
    for path, (rows, _) in columns.items():
        if square == (rows, rows) and square not in shapes.values():
            warn(
                f"{_label(model, path)} is a column, shaped ({rows}, 1), and log_likelihood has "
                f"{rows} × {rows} terms, as if it had been broadcast against a vector. For one "
                "term for each observation, flatten it with np.ravel."
            )


def _check_masks(model: Model, x: np.ndarray) -> None:
    for name, field in fields_of(model).items():
        if isinstance(field, np.ndarray) and np.any(mask := getattr(field, "mask", False)):
            other = field.copy()
            np.asarray(other)[mask] = np.asarray(field)[mask] == 0  # 0 becomes 1, and the rest 0
            if replaced(model, **{name: other}).log_density(x) != model.log_density(x):
                raise ValueError(
                    f"The values under the mask of {_label(model, (name,))} count in the density, "
                    "since logpdf and much of NumPy ignore masks. Drop those observations."
                )


def check_data(model: Model, x: np.ndarray) -> None:
    """Raise if the density at `x` isn't finite and a field has a gap. A model may skip its gaps."""
    with np.errstate(all="ignore"):
        if math.isfinite(model.log_density(x)):
            return
    for path, array in arrays_of(model).items():
        if len(gaps := np.argwhere(np.isnan(array))):
            raise ValueError(
                f"{_label(model, path)}{gaps[0].tolist() or ''} is NaN, and the log density is "
                "not finite. Drop the missing data, or make them parameters."
            )


def shapes_of(model: Model) -> str:
    """Of the data and the parameters, for a message about shapes that don't fit."""
    shapes = {_label(model, path): array.shape for path, array in arrays_of(model).items()}
    shapes |= {f"p.{name}": shape for name, shape in model.parameter_layout.shapes.items()}
    return ", ".join(f"{name} is shaped {shape}" for name, shape in shapes.items() if shape)


def culprit(model: Model, x: np.ndarray) -> str:
    """The part of the density that isn't finite at `x`, for a message; or nothing."""
    with np.errstate(all="ignore"):
        if not math.isfinite(log_prior := model.log_parts(x)[0]):
            return f"log_prior is {log_prior}"
        try:
            terms = np.asarray(_terms(model, x))
        except ValueError:  # a factorisation fails
            return ""
    if not terms.ndim or not len(places := np.argwhere(~np.isfinite(terms))):
        return ""
    return (
        f"term {places[0].tolist()} of log_likelihood is {terms[tuple(places[0])]}, so that "
        "observation may be outside the support of its law"
    )


def _terms(model: Model, x: np.ndarray) -> Any:
    return model.log_likelihood(model.parameter_layout.constrain(x.copy())[0])


def _label(model: Model, path: tuple[str, ...]) -> str:
    return f"{type(model).__name__}.{path[0]}{list(path[1:]) or ''}"
