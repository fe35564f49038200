"""What a run was made from, in words that can be stored, and compared in another process."""

from __future__ import annotations

import dis
import functools
import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler.inputs import LIBRARIES, package_of
from mcframe.core.components import fields_of
from mcframe.core.state import State

Facts = dict[str, str]
MOST_SHOWN, DEEPEST = 5, 12
# Bytecode can be compared only within one version of Python.
_BYTECODE = f" (as compiled by Python {sys.version_info.major}.{sys.version_info.minor})"


def described(values: Mapping[str, Any], *, code: bool = False) -> Facts:
    """A fact for each number, array and class within the values, such as {"target.gap": "7.0"}.

    With `code`, the methods and functions that the user wrote count too, with their globals.
    """
    describer = _Describer(code)
    for name, value in values.items():
        describer.add(name, value, ())
    return describer.facts


def differences(then: Facts, now: Facts) -> str:
    """The facts that differ, as part of a sentence; or nothing."""
    changed: list[str] = []
    for name in then | now:
        in_both = name in then and name in now
        if not in_both and (" (as compiled by " in name or _is_unset(then, now, name)):
            continue
        if then.get(name) != now.get(name) and not name.startswith(tuple(f"{c}." for c in changed)):
            changed.append(name)
    told = [f"{n} was {then.get(n, 'absent')}, and is now {now.get(n, 'absent')}" for n in changed]
    more = [f"and {len(told) - MOST_SHOWN} more"] * (len(told) > MOST_SHOWN)
    return "; ".join(told[:MOST_SHOWN] + more)


def _is_unset(then: Facts, now: Facts, name: str) -> bool:
    """So a later release may add an option whose default is None."""
    return then.get(name, "None") == now.get(name, "None")


@attrs.define
class _Describer:
    code: bool
    facts: Facts = attrs.Factory(dict)
    functions: set[FunctionType] = attrs.Factory(set)

    def add(self, name: str, value: Any, within: tuple[int, ...]) -> None:
        if id(value) in within or len(within) > DEEPEST:
            return
        self.facts[name], parts = self._split(name, value)
        for key, part in parts.items():
            self.add(f"{name}.{key}", part, (*within, id(value)))

    def _split(self, name: str, value: Any) -> tuple[str, Mapping[Any, Any]]:
        """What to say of the value itself, and its parts."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            value = int(value)
        if value is None or isinstance(value, int | float | complex | str | range | slice):
            return repr(value), {}
        if (numbers := _as_numbers(value)) is not None:
            return _array_fact(numbers), {}
        if isinstance(value, Mapping):
            return "a dict", value
        if isinstance(value, tuple | list):
            return f"{len(value)} items", dict(enumerate(value))
        if hasattr(type(value), "iloc") and value.ndim == 2:
            return "a table", dict(value.items())
        if hasattr(type(value), "__array__"):
            return f"text or objects #{_digest(repr(np.asarray(value).tolist()).encode())}", {}
        if isinstance(value, State):
            return "a State", value.named_leaves()
        if isinstance(value, MethodType):
            return f"the method {value.__name__}", {"self": value.__self__}
        if isinstance(value, functools.partial):
            return "a partial", {"func": value.func, "args": value.args, **value.keywords}
        if isinstance(function := getattr(value, "py_func", value), FunctionType):
            return self._function(name, function)
        if (
            isinstance(value, type | np.ufunc)
            or inspect.ismodule(value)
            or inspect.isbuiltin(value)
        ):
            return value.__name__, {}
        return type(value).__name__, self._members(value)

    def _members(self, value: Any) -> dict[str, Any]:
        if package_of(type(value)) in LIBRARIES - {"mcframe"}:  # such as a frozen distribution
            known = {k: getattr(value, k, None) for k in ("args", "kwds", "mean", "cov", "x", "y")}
            return {key: part for key, part in known.items() if not callable(part)}
        # What is derived from other fields may have other last bits on another processor.
        derived = [name for name, _ in inspect.getmembers_static(type(value), _is_cached_property)]
        if package_of(type(value)) == "mcframe" and attrs.has(type(value)):
            derived += [field.name for field in attrs.fields(type(value)) if not field.init]
        members = {key: part for key, part in fields_of(value).items() if key not in derived}
        for cls in type(value).__mro__ if self.code else ():
            if package_of(cls) not in {*LIBRARIES, "abc"}:
                own = {k: v for k, v in vars(cls).items() if k[:2] != "__" or k == "__call__"}
                own.pop("_abc_impl", None)
                members = {k: getattr(v, "fget", v) for k, v in own.items()} | members
        return members

    def _function(self, name: str, function: FunctionType) -> tuple[str, dict[str, Any]]:
        if package_of(function) in LIBRARIES or function in self.functions:
            return function.__name__, {}
        self.functions.add(function)
        parts = dict(inspect.getclosurevars(function).nonlocals)
        parts.pop("__class__", None)
        parts |= {"defaults": function.__defaults__, "keywords": function.__kwdefaults__}
        if self.code:
            codes = list(_nested(function.__code__))
            words = [word for code in codes for word in code.co_names]
            steps = (step for code in codes for step in dis.get_instructions(code))
            read = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
            parts |= {w: function.__globals__[w] for w in read if w in function.__globals__}
            constants = [[c for c in code.co_consts if isinstance(c, _LITERALS)] for code in codes]
            listing = repr([words, constants, [code.co_code for code in codes]])
            self.facts[name + _BYTECODE] = f"code #{_digest(listing.encode())}"
        return function.__name__, parts


_LITERALS = int | float | complex | str | tuple


def _is_cached_property(member: Any) -> bool:
    return isinstance(member, functools.cached_property)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _as_numbers(value: Any) -> np.ndarray | None:
    if not (isinstance(value, list | tuple) or hasattr(type(value), "__array__")):
        return None
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        return None
    return array if array.dtype.kind in "fiub" and not isinstance(value, type) else None


def _array_fact(array: np.ndarray) -> str:
    """The same for the same numbers, whatever their type."""
    if array.size <= 8 and (np.abs(array) < 2**53).all():
        return repr(array.astype(float).tolist())
    words = np.ascontiguousarray(array, "<f8")
    return f"an array shaped {array.shape} #{_digest(words.reshape(-1).data)}"


def _digest(contents: Any) -> str:
    return hashlib.sha256(contents).hexdigest()[:12]
