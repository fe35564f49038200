"""The fields of an SDE that a fit may change, laid out as one vector."""

from __future__ import annotations

import inspect
import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from mcframe.core.arguments import finite_array
from mcframe.core.compiler.records import stored
from mcframe.core.components import _declared, cleaned, replaced
from mcframe.sde.equation import SDE

Trial = Callable[[SDE], Any]  # some values of the coefficients, as a vector; None if they fail


@attrs.frozen(eq=False)
class Parameters:
    sde: SDE
    arguments: dict[str, str]  # the constructor's, by field; none if it can't make `sde` again
    shapes: dict[str, tuple[int, ...]]
    slices: dict[str, slice]
    start: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def of(cls, sde: SDE, free: Any, bounds: Any, trial: Trial) -> Parameters:
        arguments = _arguments(sde, trial)
        fields = {name: getattr(sde, name) for name in arguments} or stored(sde)
        owner = type(sde).__name__
        if free is None:
            free = [name for name in fields if _is_real(sde, name, trial)]
        starts = {name: _start(owner, name, fields) for name in _names(owner, free, fields)}
        shapes = {name: start.shape for name, start in starts.items()}
        ends = np.cumsum([start.size for start in starts.values()]).tolist()
        slices = dict(zip(starts, map(slice, [0, *ends], ends), strict=False))
        lower, upper = _limits(bounds, shapes)
        start = np.concatenate(list(starts.values()), axis=None).clip(lower, upper)
        return cls(sde, arguments, shapes, slices, start, lower, upper)

    @property
    def labels(self) -> list[str]:
        """A name for each entry of the vector."""
        return [
            f"{name}{list(index) or ''}"
            for name, shape in self.shapes.items()
            for index in np.ndindex(shape)
        ]

    def named(self, vector: np.ndarray) -> dict[str, Any]:
        parts = {name: vector[self.slices[name]].reshape(s) for name, s in self.shapes.items()}
        return {name: part.copy() if part.ndim else float(part) for name, part in parts.items()}

    def built(self, vector: np.ndarray) -> SDE:
        """The equation with these parameters, from its own constructor where that can be."""
        if self.arguments:
            return _constructed(self.sde, self.arguments, self.named(vector))
        return replaced(self.sde, **self.named(vector))

    def describe(self, vector: np.ndarray) -> str:
        return ", ".join(f"{name} = {v:.6g}" for name, v in zip(self.labels, vector, strict=True))


def _constructed(sde: SDE, arguments: dict[str, str], changes: dict[str, Any]) -> SDE:
    values = {name: getattr(sde, name) for name in arguments} | changes
    return type(sde)(**{arguments[name]: value for name, value in values.items()})


def _arguments(sde: SDE, trial: Trial) -> dict[str, str]:
    """The constructor's arguments by the attributes that keep them, if they make the same SDE."""
    kept = stored(sde)
    arguments = {
        field: name
        for name in inspect.signature(type(sde)).parameters
        if (field := name if name in kept else f"_{name}") in kept
    }
    try:
        again = _constructed(sde, arguments, {})
    except (TypeError, ValueError):
        return {}
    before, after = trial(cleaned(sde)), trial(cleaned(again))
    same = before is after or (after is not None and np.array_equal(before, after, equal_nan=True))
    return arguments if same else {}


def _is_real(sde: SDE, name: str, trial: Trial) -> bool:
    """Whether a field holds floats, or integers that stand for floats."""
    try:
        value = np.asarray(getattr(sde, name))
    except ValueError:
        return False
    if not value.size or value.dtype.kind not in "fiu":
        return False
    if value.dtype.kind == "f" or _annotation(type(sde), name) in (float, "float"):
        return True
    if _annotation(type(sde), name) in (int, "int"):
        return False
    as_float = replaced(cleaned(sde), **{name: value.astype(float)[()]})
    return trial(as_float) is not None or trial(cleaned(sde)) is None


def _annotation(cls: type, name: str) -> Any:
    argument = inspect.signature(cls).parameters.get(name)
    return _declared(cls).get(name) or (argument and argument.annotation)


def _names(owner: str, free: Any, fields: Iterable[str]) -> list[str]:
    names = [free] if isinstance(free, str) else list(free)
    if not names:
        raise ValueError(f"There is nothing to fit: no field of {owner} is free and holds floats.")
    for name in names:
        if name not in fields:
            raise ValueError(f"free names {name!r}, but the fields of {owner} are {list(fields)}.")
    return names


def _start(owner: str, name: str, fields: dict[str, Any]) -> np.ndarray:
    if isinstance(fields[name], bool):
        raise TypeError(f"{owner}.{name} is a bool, and only numbers can be free.")
    return finite_array(f"{owner}.{name}", fields[name])


def _limits(bounds: Any, shapes: dict[str, tuple[int, ...]]) -> np.ndarray:
    bounds = {} if bounds is None else bounds
    if not isinstance(bounds, Mapping):
        raise TypeError(f"bounds must be a dict such as {{'rate': (0, None)}}, not {bounds!r}.")
    if unknown := set(bounds) - set(shapes):
        raise ValueError(f"bounds names {min(unknown)!r}, but the free fields are {list(shapes)}.")
    pairs = [_pair(name, bounds.get(name, (None, None)), shape) for name, shape in shapes.items()]
    return np.concatenate(pairs, axis=1)


def _pair(name: str, pair: Any, shape: tuple[int, ...]) -> np.ndarray:
    if not isinstance(pair, numbers.Number) and len(pair) == 2:
        ends = zip(pair, (-math.inf, math.inf), strict=True)
        low, high = (np.broadcast_to(none if end is None else end, shape) for end, none in ends)
        if np.all(low < high):
            return np.array([low.ravel(), high.ravel()], float)
    raise ValueError(
        f"The bounds of {name} must be (low, high), with low below high and None for no limit, "
        f"not {pair!r}."
    )
