"""The mutable memory of a run: a chain's position and tuning, a stream, the output."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np


class State:
    """Named numbers and arrays that keep their type and shape, and are changed in place.

    >>> state = State(scale=1.0, count=0, mean=np.zeros(2))
    >>> state.count += 1
    >>> state.mean = [1, 2]  # copies into the array that is there

    A field may be another State, or a tuple of them. `repeat(n)` makes a batch with one more
    axis on every field, and `batch[i]` is a view of one member.
    """

    _fields: dict[str, Any]
    _free_axes: int  # leading axes whose lengths never decide which program runs

    def __init__(self, **fields: Any) -> None:
        if clashes := _members(type(self)).intersection(fields):
            raise ValueError(f"A State can't have a field named {min(clashes)!r}. Rename it.")
        vars(self).update(_fields={k: _owned(k, v) for k, v in fields.items()}, _free_axes=0)

    @classmethod
    def wrapping(cls, fields: dict[str, Any], free_axes: int = 0) -> Self:
        """A State on these very arrays, which must be contiguous and must not overlap."""
        state = object.__new__(cls)
        vars(state).update(_fields=fields, _free_axes=free_axes)
        return state

    def __getattr__(self, name: str) -> Any:
        try:
            field = vars(self)["_fields"][name]
        except KeyError:
            raise AttributeError(f"The state has no field {name!r}") from None
        return field if isinstance(field, State | tuple) or field.ndim else field[()]

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._fields:
            raise AttributeError(f"The state has no field {name!r}. Give it one in start().")
        field = self._fields[name]
        if isinstance(field, State):
            field[...] = value
        elif field is not value:
            if _holds_floats(value) and not _holds_floats(field):
                raise TypeError(f"The state's {name!r} holds integers. Start it as a float.")
            field[...] = value

    def __getitem__(self, index: Any) -> Self:
        return self.map(lambda leaf: leaf[index, ...], lose_axes=1)

    def __setitem__(self, index: Any, other: State) -> None:
        for leaf, source in zip(self.leaves(), other.leaves(), strict=True):
            leaf[index] = source

    def __repr__(self) -> str:
        return f"State({', '.join(f'{name}={getattr(self, name)!r}' for name in self._fields)})"

    def copy(self) -> Self:
        return self.map(lambda leaf: leaf.copy())

    def repeat(self, count: int) -> Self:
        return self.map(lambda leaf: leaf[None].repeat(count, 0), lose_axes=-1)

    def empty_batch(self, *counts: int) -> Self:
        return self.map(lambda leaf: np.empty(counts + leaf.shape, leaf.dtype), -len(counts))

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._fields}

    def map(self, function: Callable[[Any], Any], lose_axes: int = 0) -> Self:
        fields: dict[str, Any] = {}
        for name, field in self._fields.items():
            if type(field) is tuple:
                fields[name] = tuple([part.map(function, lose_axes) for part in field])
            else:
                nested = isinstance(field, State)
                fields[name] = field.map(function, lose_axes) if nested else function(field)
        return self.wrapping(fields, max(self._free_axes - lose_axes, 0))

    def _walk(self, found: list[tuple[State, str, Any]]) -> list[tuple[State, str, Any]]:
        for name, field in self._fields.items():
            for part in field if type(field) is tuple else (field,):
                found.append((self, name, part))
                if isinstance(part, State):
                    part._walk(found)
        return found

    def leaves(self) -> list[Any]:
        return [part for _, _, part in self._walk([]) if not isinstance(part, State)]

    def named_leaves(self, prefix: str = "") -> dict[str, np.ndarray]:
        """The arrays themselves, under names such as "kernel.parts.0.scale"."""
        found: dict[str, np.ndarray] = {}
        for name, field in self._fields.items():
            parts = enumerate(field) if type(field) is tuple else [(None, field)]
            for position, part in parts:
                key = prefix + name + ("" if position is None else f".{position}")
                found |= part.named_leaves(key + ".") if isinstance(part, State) else {key: part}
        return found

    def restore(self, leaves: Mapping[str, np.ndarray]) -> None:
        """Take the values that `named_leaves` gave for a state like this one."""
        own = self.named_leaves()
        for name in own.keys() | leaves.keys():
            if name not in own or name not in leaves or own[name].shape != leaves[name].shape:
                raise ValueError(f"The stored state doesn't fit this run: its {name!r} differs.")
        for name, leaf in own.items():
            leaf[...] = leaves[name]

    def on(self, leaves: Mapping[str, np.ndarray], new_axes: int = 0) -> Self:
        """A state like this one on other arrays, which are named as by `named_leaves`."""
        arrays = map(leaves.__getitem__, self.named_leaves())
        return self.map(lambda _: next(arrays), -new_axes)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).wrapping, (self._fields, self._free_axes)

    def free_axes(self) -> list[int]:
        parts = self._walk([])
        return [owner._free_axes for owner, _, part in parts if not isinstance(part, State)]

    @property
    def layout(self) -> list[Any]:
        """Names, types and ranks: all that a program assumes of a state."""
        return [
            (name, type(part), len(part._fields))
            if isinstance(part, State)
            else (name, part.dtype, part.ndim, owner._free_axes)
            for owner, name, part in self._walk([])
        ]


class FixedState(State):
    """A state whose lengths are all compiled in. In any other, only short ones are."""


_members: Callable[[type], frozenset[str]] = functools.cache(lambda cls: frozenset(dir(cls)))


def _holds_floats(value: Any) -> bool:
    return getattr(value, "dtype", type(value)) == float  # noqa: E721 - NumPy's dtypes need ==


def _owned(name: str, value: Any) -> Any:
    if isinstance(value, State):
        return value.copy()
    if type(value) in (float, int, bool):
        return np.array(value, type(value))
    if isinstance(value, tuple | list) and value and all(isinstance(v, State) for v in value):
        return tuple(part.copy() for part in value)
    array = np.asarray(value)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"A State holds numbers, arrays and States, but {name!r} is {value!r}.")
    return np.array(array, {"f": float, "b": bool}.get(array.dtype.kind, int), order="C")
