"""How a model's named parameters lie in the unconstrained vector that kernels move."""

from __future__ import annotations

import collections
import functools
import itertools
import keyword
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mcframe.core.arguments import finite_array
from mcframe.core.staging import fixed_if_short
from mcframe.targets.constraints import Constraint


class Layout:
    """The parameters one after another, in the order declared."""

    def __init__(self, parameters: Any, owner: str) -> None:
        if not isinstance(parameters, Mapping) or not parameters:
            raise TypeError(
                f'{owner}.parameters must return a dict, such as {{"mu": mc.Real()}}, '
                f"not {parameters!r}."
            )
        for name, constraint in parameters.items():
            _check_declaration(name, constraint, owner)
        self.owner, self.constraints = owner, dict(parameters)
        self.free_shapes = {name: c.free_shape for name, c in parameters.items()}
        self.shapes = {name: c.shape for name, c in parameters.items()}
        self.width = sum(map(math.prod, self.shapes.values()))  # of a row of constrained values
        self.dim = sum(map(math.prod, self.free_shapes.values()))
        self.record = _record_type(tuple(parameters))

    def constrain(self, x: np.ndarray) -> tuple[Any, float]:
        """The record `p` of constrained values, and the log Jacobian. It can be compiled."""
        if len(x) != self.dim:
            raise ValueError(f"{self.owner} has {self.dim} free numbers, but x has {len(x)}.")
        values, log_jacobian, parts = [], 0.0, _cut(x, self.free_shapes)
        for constraint, free in zip(self.constraints.values(), parts, strict=True):
            value, term = constraint.constrain(free)
            values.append(value)
            log_jacobian = log_jacobian + term
        return self.record(*values), log_jacobian

    def row(self, x: np.ndarray) -> np.ndarray:
        """The constrained values, flattened and end to end. It can be compiled."""
        return np.concatenate([np.ravel(value) for value in self.constrain(x)[0]])

    def of_row(self, row: np.ndarray) -> Any:
        """The record `p` for a row of constrained values. It can be compiled."""
        return self.record(*_cut(row, self.shapes))

    def by_name(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Views of rows of constrained values, which are shaped (..., width)."""
        found, start = {}, 0
        for name, shape in self.shapes.items():
            stop = start + math.prod(shape)
            found[name], start = rows[..., start:stop].reshape(rows.shape[:-1] + shape), stop
        return found

    @property
    def labels(self) -> list[str]:
        """Of the entries of a row, such as "z[0]"."""
        return [
            f"{name}{list(index) or ''}"
            for name, shape in self.shapes.items()
            for index in itertools.product(*map(range, shape))
        ]

    def unconstrain(self, values: Any, rest: np.ndarray | None = None) -> np.ndarray:
        """The vector for a dict of values. Those left out are taken from `rest`, if it is given."""
        values = values._asdict() if hasattr(values, "_asdict") else values
        if not isinstance(values, Mapping):
            raise TypeError(f"Give the values as a dict with keys {self._listed}, not {values!r}.")
        x = np.empty(self.dim) if rest is None else np.array(rest, float)
        for name, value in values.items():
            place = self.indices(name)
            x[place] = self._free(name, value).ravel()
        if rest is None and (missing := [name for name in self.constraints if name not in values]):
            raise ValueError(f"There is no value for {missing[0]!r}. Give all of {self._listed}.")
        return x

    def free_part(self, names: tuple[str, ...], values: Any) -> np.ndarray:
        """The unconstrained numbers for a value, or a tuple or a dict. It can be compiled."""
        if isinstance(values, dict):
            values = [values[name] for name in names]
        elif len(names) == 1:
            values = [values]
        parts = []
        for name, value in zip(names, values, strict=True):
            array, shape = np.asarray(value, float), self.shapes[name]
            if array.shape != shape:
                raise ValueError(f"{name} must be shaped {shape}, but its shape is {array.shape}.")
            parts.append(np.ravel(self.constraints[name].unconstrain(array)))
        return np.concatenate(parts)

    def indices(self, name: str) -> np.ndarray:
        """Where a parameter lies in the vector."""
        start = 0
        for other, shape in self.free_shapes.items():
            if other == name:
                return np.arange(start, start + math.prod(shape))
            start += math.prod(shape)
        raise ValueError(f"{self.owner} has no parameter {name!r}. It has {self._listed}.")

    @property
    def _listed(self) -> str:
        return ", ".join(map(repr, self.constraints))

    def _free(self, name: str, value: Any) -> np.ndarray:
        constraint, array = self.constraints[name], finite_array(name, value)
        if array.shape not in (constraint.shape, ()):
            raise ValueError(
                f"{name} must be shaped {constraint.shape}, but its shape is {array.shape}."
            )
        with np.errstate(all="ignore"):
            free = constraint.unconstrain(np.broadcast_to(array, constraint.shape))
        if not np.isfinite(free).all():
            raise ValueError(f"{name} must be {constraint.requirement}, but it is {array}.")
        return np.asarray(free)


def _cut(vector: np.ndarray, shapes: dict[str, tuple[int, ...]]) -> list[Any]:
    parts, start = [], 0
    for lengths in shapes.values():
        shape = tuple([fixed_if_short(length) for length in lengths])
        size = math.prod(shape)
        parts.append(vector[start:][:size].reshape(shape) if shape else vector[start])
        start = start + size
    return parts


def _check_declaration(name: Any, constraint: Any, owner: str) -> None:
    if not str(name).isidentifier() or keyword.iskeyword(name) or name.startswith("_"):
        raise ValueError(
            f"{owner} can't have a parameter named {name!r}. Choose a name that can follow `p.`, "
            "and that doesn't start with an underscore."
        )
    if not isinstance(constraint, Constraint):
        raise TypeError(
            f"{owner}'s parameter {name!r} must be declared by a call such as mc.Real() or "
            f"mc.Positive(3), not as {constraint!r}."
        )


@functools.cache
def _record_type(names: tuple[str, ...]) -> Any:
    """One class for each list of names, since classes are compiled in."""

    class Parameters(collections.namedtuple("Parameters", names)):  # type: ignore[misc]
        __slots__ = ()

        def __getattr__(self, name: str) -> Any:
            raise AttributeError(f"There is no parameter {name!r}. There are: {', '.join(names)}.")

        def __getitem__(self, key: Any) -> Any:
            return getattr(self, key) if isinstance(key, str) else super().__getitem__(key)

        def __reduce__(self) -> tuple[Any, ...]:
            return _record, (names, tuple(self))

    return Parameters


def _record(names: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return _record_type(names)(*values)
