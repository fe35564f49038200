"""Users' objects, with their fields in the form that the mathematics expects."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
from abc import ABC
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any, TypeVar

import attrs
import numpy as np

from mcframe.core.compiler import calls, implements, records
from mcframe.core.compiler.recipe import package_of
from mcframe.core.errors import warn

T = TypeVar("T")
Path = tuple[Any, ...]  # of field names and positions
_OF_INDICES = "IndexError", "TypeError"
_PANDAS_ONLY = {"values", "to_numpy", "iloc", "loc", "index", "columns"}


class Component(ABC):  # noqa: B024 - its subclasses have the abstract methods
    """Base of what users subclass. A component is a value: a run never changes it."""

    __slots__ = ()

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in fields_of(self).items())
        return f"{type(self).__name__}({fields})"


def defined_later(cls: type, name: str, than: str) -> bool:
    """Whether a class overrides one method below the place where it gets another from."""
    first, second = (next(c for c in cls.__mro__ if n in vars(c)) for n in (name, than))
    return cls.__mro__.index(first) < cls.__mro__.index(second)


def replaced(component: T, /, **fields: Any) -> T:
    """A copy with other values in some fields. In compiled code they may be differentiated.

    The constructor doesn't run, so any class will do; but its validators are skipped, and an
    attribute that it derived from these fields keeps the old value.
    """
    for name in fields:
        getattr(component, name)
    return records.filled(type(component), records.stored(component) | fields)


implements(replaced)(calls.with_fields)


def cleaned(component: T, trial: Callable[[T], Any] | None = None) -> T:
    """The component, or a copy in which lists, Series and float32 are float64 or int64 arrays.

    Arrays of integers may be indices, or may be measurements that happen to be whole. They
    become floats only where that changes the outcome of `trial`, as it does when `zeros_like`
    would truncate or `** -1` would raise.
    """
    integers: list[Path] = []
    plain = _converted(component, (), (), integers)
    if trial is None or plain is component and not integers:
        return plain

    def with_floats(paths: list[Path]) -> T:
        return _converted(component, (), paths, [])

    before = _outcome(trial, plain)
    if any(
        type(field) is list or hasattr(field, "iloc") for field in fields_of(component).values()
    ):
        raw = _outcome(trial, component)
        if _is_error(before, "AttributeError") and not isinstance(raw, str):
            return component  # its methods need a real list, to append to for instance
        _warn_if_meaning_changed(component, raw, before)
    if not (floats := integers):
        return plain
    if isinstance(after := _outcome(trial, with_floats(floats)), str):  # some of them are indices
        alone = {path: _outcome(trial, with_floats([path])) for path in integers}
        floats = [
            p for p, got in alone.items() if not _is_error(got, *_OF_INDICES) or _same(got, before)
        ]
        after = _outcome(trial, with_floats(floats))
    return plain if isinstance(after, str) or _same(before, after) else with_floats(floats)


def _outcome(trial: Callable[[T], Any], component: T) -> Any:
    """The trial's numbers, or its error as text: whatever that is, the run itself will raise it."""
    try:
        with np.errstate(all="ignore"):
            return np.concatenate(trial(component), axis=None).astype(
                np.float32
            )  # to blur rounding
    except Exception as error:
        return repr(error)


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, str) or isinstance(b, str):
        return type(a) is type(b) and a == b
    return np.array_equal(a, b, equal_nan=True)


def _warn_if_meaning_changed(component: Any, raw: Any, converted: Any) -> None:
    if isinstance(raw, str) or isinstance(converted, str) or raw.shape != converted.shape:
        return
    if (np.isfinite(raw) & ~np.isclose(raw, converted, 1e-4, 0)).any():
        warn(
            f"Lists and pandas objects in {type(component).__name__}'s fields are used as NumPy "
            f"arrays, and that changes what its methods give, from {raw} to {converted}. Look for "
            "+ or * on a list, or a Series' std or var. Store arrays, to make the meaning plain."
        )


def _is_error(outcome: Any, *names: str) -> bool:
    return isinstance(outcome, str) and outcome.startswith(names)


def fields_of(value: Any) -> dict[str, Any]:
    names = [name for name in _declared(value) if hasattr(value, name)]
    return {name: getattr(value, name) for name in names} | getattr(value, "__dict__", {})


def _declared(value: Any) -> dict[str, Any]:
    """The fields that an object's class declares, with their annotations."""
    if attrs.has(type(value)):
        return {field.name: field.type for field in attrs.fields(type(value))}
    is_dataclass = dataclasses.is_dataclass(value)
    return {field.name: field.type for field in dataclasses.fields(value)} if is_dataclass else {}


def _converted(value: Any, path: Path, floats: Any, integers: list[Path], owner: Any = None) -> Any:
    if value is None or isinstance(value, int | float | str | type) or len(path) > 8:
        return value
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if (array := _as_array(value, owner)) is not None:
        if array.dtype.kind == "i":
            integers.append(path)
        return array.astype(float) if path in floats else array
    if type(value) in (tuple, list, dict):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        parts = {k: _converted(part, (*path, k), floats, integers, owner) for k, part in items}
        if all(part is value[key] for key, part in parts.items()):
            return value
        return parts if isinstance(value, dict) else type(value)(parts.values())
    if not isinstance(value, Component) and not _declared(value):
        return value
    result = value
    for name, field in fields_of(value).items():
        part = _converted(field, (*path, name), floats, integers, type(value))
        if type(part) is int and _declared(value).get(name, "") in (float, "float"):
            part = float(part)
        if part is not field:
            result = copy.copy(value) if result is value else result
            object.__setattr__(result, name, part)
    return result


def _as_array(value: Any, owner: Any) -> np.ndarray | None:
    """Numbers held in a list, an array or pandas, as float64, int64 or bool; else None."""
    if hasattr(type(value), "iloc"):
        labels = [label for label in value.axes[-1] if isinstance(label, str)]
        if _words_of(owner) & {*_PANDAS_ONLY, *labels}:  # the methods rely on pandas
            return None
    elif type(value) not in (np.ndarray, np.memmap) and not (type(value) is list and value):
        return None
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O":  # None and pandas' NA are gaps
            array = np.array([_gap_or_number(v) for v in array.flat]).reshape(array.shape)
    except (TypeError, ValueError):
        return None
    dtype = {"f": float, "i": int, "u": int, "b": bool}.get(array.dtype.kind)
    return None if dtype is None else array.astype(dtype, copy=False)


def _gap_or_number(value: Any) -> Any:
    if isinstance(value, str | Component):
        raise TypeError
    return np.nan if value is None or type(value).__name__ == "NAType" else float(value)


@functools.lru_cache(maxsize=256)
def _words_of(cls: type) -> set[str]:
    """The attribute names and strings in a class's methods."""

    def words(code: CodeType) -> Iterator[Any]:
        yield from code.co_names
        for value in code.co_consts:
            yield from words(value) if isinstance(value, CodeType) else (value,)

    members = (
        getattr(m, "fget", m) for name, m in inspect.getmembers_static(cls) if name[:2] != "__"
    )
    methods = [m for m in members if inspect.isfunction(m) and package_of(m) != "mcframe"]
    return {word for method in methods for word in words(method.__code__) if isinstance(word, str)}
