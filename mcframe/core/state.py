"""The mutable memory of a run: a chain's position and tuning, a stream, the output."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from mcframe.core.forms import Form, Member, form_of, without_axes


class State:
    """Named numbers and arrays that keep their type and shape, and are changed in place.

    >>> state = State(scale=1.0, count=0, mean=np.zeros(2))
    >>> state.count += 1
    >>> state.mean = [1, 2]  # copies into the array that is there

    A field may be another State, or a tuple of them. `repeat(n)` makes a batch with one more
    axis on every field, and `batch[i]` is a view of one member.
    """

    _form: Form
    _leaves: list[Any]
    _by_name: dict[str, Any]  # made when it is first asked for

    def __init__(self, **fields: Any) -> None:
        if clashes := _members(type(self)).intersection(fields):
            raise ValueError(f"A State can't have a field named {min(clashes)!r}. Rename it.")
        self._hold({name: _owned(name, value) for name, value in fields.items()}, 0)

    @classmethod
    def wrapping(cls, fields: dict[str, Any], free_axes: int = 0) -> Self:
        """A State on these very arrays, which must be contiguous and must not overlap.

        The lengths of the first `free_axes` axes never decide which program runs.
        """
        state = object.__new__(cls)
        state._hold(fields, free_axes)
        return state

    def _hold(self, fields: dict[str, Any], free_axes: int) -> None:
        members: list[tuple[str, Member]] = []
        leaves = []
        for name, field in fields.items():
            if isinstance(field, State):
                members.append((name, field._form))
                leaves += field._leaves
            elif type(field) is tuple:
                members.append((name, tuple(part._form for part in field)))
                leaves += [leaf for part in field for leaf in part._leaves]
            else:
                members.append((name, None))
                leaves.append(field)
        form = form_of(type(self), free_axes, tuple(members))
        vars(self).update(_form=form, _leaves=leaves, _by_name=fields)

    def __getattr__(self, name: str) -> Any:
        if name == "_by_name":
            leaves, members = iter(self._leaves), self._form.members
            return vars(self).setdefault(name, {k: _taken(one, leaves) for k, one in members})
        if (field := self._by_name.get(name)) is None:
            raise AttributeError(f"The state has no field {name!r}")
        return field if isinstance(field, State | tuple) or field.ndim else field[()]

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._by_name:
            raise AttributeError(f"The state has no field {name!r}. Give it one in start().")
        field = self._by_name[name]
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
        return f"State({', '.join(f'{name}={getattr(self, name)!r}' for name in self._by_name)})"

    def copy(self) -> Self:
        return self.map(lambda leaf: leaf.copy())

    def repeat(self, count: int) -> Self:
        return self.map(lambda leaf: leaf[None].repeat(count, 0), lose_axes=-1)

    def empty_batch(self, *counts: int) -> Self:
        return self.map(lambda leaf: np.empty(counts + leaf.shape, leaf.dtype), -len(counts))

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._by_name}

    def map(self, function: Callable[[Any], Any], lose_axes: int = 0) -> Self:
        return _formed(without_axes(self._form, lose_axes), list(map(function, self._leaves)))

    def leaves(self) -> list[Any]:
        return list(self._leaves)

    def named_leaves(self) -> dict[str, np.ndarray]:
        """The arrays themselves, under names such as "kernel.parts.0.scale"."""
        return dict(zip(self._form.leaves, self._leaves, strict=True))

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
        arrays = list(map(leaves.__getitem__, self._form.leaves))
        return _formed(without_axes(self._form, -new_axes), arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).wrapping, (self._by_name, self._form.free_axes)

    def free_axes(self) -> list[int]:
        return list(self._form.leaves.values())

    @property
    def layout(self) -> tuple[Any, ...]:
        """Names, types and ranks: all that a program assumes of a state."""
        return self._form, [leaf.dtype for leaf in self._leaves], [x.ndim for x in self._leaves]


class FixedState(State):
    """A state whose lengths are all compiled in. In any other, only short ones are."""


_members: Callable[[type], frozenset[str]] = functools.cache(lambda cls: frozenset(dir(cls)))


def _formed(form: Form, leaves: list[Any]) -> Any:
    state = object.__new__(form.cls)
    vars(state).update(_form=form, _leaves=leaves)
    return state


def _taken(member: Member, leaves: Iterator[Any]) -> Any:
    """A field, made of as many of the next leaves as it needs."""
    if isinstance(member, Form):
        return _formed(member, list(itertools.islice(leaves, len(member.leaves))))
    return next(leaves) if member is None else tuple([_taken(part, leaves) for part in member])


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
