"""Reads the caller's objects again as staging did, to see whether a program still serves them."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Container
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.core.compiler.values import BY_IDENTITY
from mcframe.core.state import State

Getter = Callable[[list[Any]], Any]  # of all the values that have been read, each in its slot
LONGEST_UNPACKED = 16  # a longer list or tuple of numbers is passed as an array
LIBRARIES = {"builtins", "math", "cmath", "operator", "_operator", "numpy", "scipy", "mcframe"}
ANY, SEVERAL = object(), object()  # the kinds of a value that isn't checked, and of a list of such
_HEAP_TYPE = 1 << 9  # the flag of a class that Python code made


class Read(NamedTuple):
    parent: int  # the slot of what is read from
    getter: Callable[[Any], Any]
    kind: Any


@attrs.define
class Recipe:
    """How to turn arguments into the words that a program takes."""

    reads: list[Read] = attrs.Factory(list)
    observations: list[tuple[Getter, Any]] = attrs.Factory(list)
    words: list[Getter | int] = attrs.Factory(list)  # a number, or the slot of an array
    formats: str = ""
    observed: list[int] = attrs.Factory(list)  # the slots whose integers or shapes they depend on
    _passed: list[list[Any]] = attrs.Factory(list)  # the last few of those that bore them out

    def follow(self, args: tuple[Any, ...]) -> tuple[list[Any], bytes] | None:
        """All that was read and the words; or None, if these arguments need another program."""
        values = [args]
        try:
            for parent, getter, kind in self.reads:
                value = getter(values[parent])
                if kind is SEVERAL:
                    values += value
                elif (  # the first three tests are short cuts
                    kind is type(value) is not int
                    or (kind is value and type(kind) is FunctionType)
                    or kind is ANY
                    or kind_of(value) == kind
                ):
                    values.append(value)
                else:
                    return None
        except Exception:  # it is no longer there, or the user's code fails to give it
            return None
        sizes = [getattr(values[slot], "shape", ()) or values[slot] for slot in self.observed]
        if sizes not in self._passed:
            if any(getter(values) != seen for getter, seen in self.observations):
                return None
            self._passed = [sizes, *self._passed[:3]]
        # An array goes as its object's address, which is far cheaper to ask for than its data's.
        words = [id(values[w]) if isinstance(w, int) else w(values) for w in self.words]
        return values, struct.pack(self.formats, *words)

    def keep_words(self, used: Container[int]) -> None:
        """Leave blanks for the others."""
        self.words = [word for i, word in enumerate(self.words) if i in used]
        self.formats = "".join(f if i in used else "8x" for i, f in enumerate(self.formats))


def package_of(value: Any) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if name == "builtins" and isinstance(value, type) and value.__flags__ & _HEAP_TYPE:
        return ""  # `exec` made it, in a namespace that has no name
    return name.partition(".")[0] if isinstance(name, str) else ""


def _is_library_function(function: FunctionType) -> bool:
    package = function.__globals__.get("__name__", "").partition(".")[0]
    return package in LIBRARIES and (package != "mcframe" or function.__closure__ is None)


def kind_of(value: Any) -> Any:
    """The part of a value that is compiled in."""
    return _kind_rule(type(value))(value)  # type: ignore[arg-type]


@functools.lru_cache(maxsize=1024)
def _kind_rule(cls: type) -> Callable[[Any], Any]:
    """Every run asks for the kind of all that it reads, so the tests are made once for a class."""
    if issubclass(cls, float | np.floating):
        return lambda _: float
    if cls is np.ndarray:
        return lambda value: (cls, value.dtype.kind, value.ndim)
    if cls is FunctionType:
        return lambda value: value if _is_library_function(value) else value.__code__
    if issubclass(cls, BY_IDENTITY):
        return lambda value: ("itself", value)
    if issubclass(cls, bool | np.bool_ | str | np.dtype | slice | range):
        return lambda value: (cls, value)
    if issubclass(cls, int | np.integer):
        return lambda value: int if abs(int(value)) < 2**63 else float
    if is_sequence(cls):
        return lambda value: (cls, "numbers" if _is_long_run_of_numbers(value) else len(value))
    if issubclass(cls, State):
        return lambda value: (cls, value.layout)
    return lambda value: (cls, *value) if cls is dict else cls


def is_sequence(cls: type) -> bool:
    return cls in (tuple, list) or (issubclass(cls, tuple) and hasattr(cls, "_fields"))


def _is_long_run_of_numbers(value: Any) -> bool:
    if len(value) <= LONGEST_UNPACKED or hasattr(value, "_fields"):
        return False
    return all(issubclass(cls, int | float | np.number) for cls in set(map(type, value)))
