"""What a run was made from, in words that can be stored, and compared in another process."""

from __future__ import annotations

import argparse
import contextlib
import datetime
import dis
import functools
import hashlib
import inspect
import itertools
import numbers
import platform
import sys
import sysconfig
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler.recipe import LIBRARIES, package_of
from mcframe.core.components import fields_of
from mcframe.core.state import State

Facts = dict[str, str]
MOST_SHOWN, MOST_LISTED, DEEPEST = 5, 100, 12
# Bytecode can be compared only within one version of Python.
_BYTECODE = f" (as compiled by Python {platform.python_version()})"
_ADDRESS, _STANDARD_LIBRARY = " at 0x", sysconfig.get_path("stdlib")
_LITERALS = int | float | complex | str | bytes | tuple
_PRINTABLE = numbers.Number | str | range | slice | datetime.date | datetime.timedelta | PurePath

# Their code is not compared, and their objects hold caches, handles and random states.
_FOREIGN = {*LIBRARIES, *sys.stdlib_module_names, "numba", "pandas", "distributed", "tqdm"}
# Where distributions, polynomials and interpolators keep their data.
_DATA = ("args", "kwds", "dist", "name", "mean", "cov", "dataset", "coef")
_KNOTS = ("x", "y", "c", "_eval_args", "grid", "values")
_WRAPPED = "py_func", "pyfunc", "fget", "__wrapped__"


def facts_of(values: Mapping[str, Any], *, code: bool = False) -> Facts:
    """A fact for each number, array and class within the values, such as {"target.gap": "7.0"}.

    With `code`, the methods and functions that the user wrote count too, with their globals.
    """
    describer = _Describer(code)
    for name, value in values.items():
        describer.add(name, value, ())
    return describer.facts


def changed(then: Facts, now: Facts, ignored: Collection[str] = ()) -> list[str]:
    """The names whose facts differ. Each stands for its parts too, as does an ignored one."""
    names: list[str] = []
    for name in then | now:
        # A later release may add an option whose default is None.
        if then.get(name, "None") == now.get(name, "None"):
            continue
        if " (as compiled by " in name and not (name in then and name in now):
            continue
        bare = name.removesuffix(_BYTECODE)
        if not any(f"{bare}.".startswith(f"{whole}.") for whole in [*ignored, *names]):
            names.append(name)
    return names


def differences(then: Facts, now: Facts, ignored: Collection[str] = ()) -> str:
    """The facts that differ, as part of a sentence; or nothing."""
    names = changed(then, now, ignored)
    told = [f"{n} was {then.get(n, 'absent')}, and is now {now.get(n, 'absent')}" for n in names]
    more = [f"and {len(told) - MOST_SHOWN} more"] * (len(told) > MOST_SHOWN)
    return "; ".join(told[:MOST_SHOWN] + more)


def code_of(facts: Facts) -> Facts:
    return {name: fact for name, fact in facts.items() if name.endswith(_BYTECODE)}


def is_users_module(module: Any) -> bool:
    """Whether it is from a file of the user's own, which is not installed."""
    if type(module) is not ModuleType:
        return False
    file = vars(module).get("__file__") or ""
    installed = "-packages" in file or file.startswith(_STANDARD_LIBRARY)
    return file.endswith(".py") and not installed and package_of(module) != "mcframe"


@attrs.define
class _Describer:
    code: bool
    facts: Facts = attrs.Factory(dict)
    functions: set[FunctionType] = attrs.Factory(set)

    def add(self, name: str, value: Any, within: tuple[int, ...]) -> None:
        if id(value) in within or len(within) > DEEPEST:
            return
        within = (*within, id(value))
        self.facts[name], parts = self._split(name, value)
        if isinstance(value, Set) or len(parts) > MOST_LISTED:
            keys = [""] * len(parts) if isinstance(value, Set) else map(str, parts)
            digests = map(self._digest_of, keys, parts.values(), itertools.repeat(within))
            self.facts[name] += f" #{_digest(repr(sorted(digests)).encode())}"
            return
        for key, part in parts.items():
            self.add(f"{name}.{key}", part, within)

    def _digest_of(self, name: str, value: Any, within: tuple[int, ...]) -> str:
        (inner := _Describer(self.code, functions=self.functions)).add(name, value, within)
        return _digest(repr(inner.facts).encode())

    def _split(self, name: str, value: Any) -> tuple[str, Mapping[Any, Any]]:
        """What to say of the value itself, and its parts."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            value = int(value)
        if value is None or isinstance(value, _PRINTABLE):
            return repr(value), {}
        if isinstance(value, type):
            return value.__name__, self._class_members(value)
        if isinstance(value, np.ufunc) or inspect.ismodule(value):
            return value.__name__, {}
        if inspect.isbuiltin(value):
            return value.__name__, {"self": value.__self__} if _is_array(value.__self__) else {}
        if isinstance(value, State):
            return "a State", value.named_leaves()
        if collection := _collection(value):
            return collection
        if isinstance(value, MethodType):
            return f"the method {value.__name__}", {"self": value.__self__}
        if isinstance(value, functools.partial):
            return "a partial", {"func": value.func, "args": value.args, **value.keywords}
        if isinstance(function := _unwrapped(value), FunctionType):
            return function.__name__, self._function_parts(name, function)
        return type(value).__name__, self._members(value)

    def _members(self, value: Any) -> dict[str, Any]:
        cls, package = type(value), package_of(type(value))
        if package in ("numpy", "scipy"):
            if hasattr(value, "tocoo"):  # a sparse matrix
                return {"entries": (entries := value.tocoo()).data, "places": entries.nonzero()}
            known = {key: getattr(value, key, None) for key in _DATA + _KNOTS}
            return {key: part for key, part in known.items() if not inspect.isroutine(part)}
        if package in _FOREIGN - {"mcframe"}:
            return vars(value) if isinstance(value, SimpleNamespace | argparse.Namespace) else {}
        # What is derived from other fields may have other last bits on another processor.
        derived = [name for name, _ in inspect.getmembers_static(cls, _is_cached_property)]
        if package == "mcframe" and attrs.has(cls):
            derived += [field.name for field in attrs.fields(cls) if not field.init]
        slots = [key for key, _ in inspect.getmembers_static(cls, inspect.ismemberdescriptor)]
        fields = {key: getattr(value, key, None) for key in slots if key[:2] != "__"}
        fields |= fields_of(value)
        return self._class_members(cls) | {k: v for k, v in fields.items() if k not in derived}

    def _class_members(self, cls: type) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for base in reversed(cls.__mro__) if self.code else ():
            if package_of(base) not in _FOREIGN:
                members |= {k: v for k, v in vars(base).items() if k[:2] != "__" or k == "__call__"}
        members.pop("_abc_impl", None)
        return members

    def _function_parts(self, name: str, function: FunctionType) -> dict[str, Any]:
        if package_of(function) in _FOREIGN or function in self.functions:
            return {}
        self.functions.add(function)
        parts: dict[str, Any] = {}
        for word, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with contextlib.suppress(ValueError):  # it isn't assigned yet
                parts[word] = cell.cell_contents
        parts.pop("__class__", None)
        parts |= {"defaults": function.__defaults__, "keywords": function.__kwdefaults__}
        if not self.code:
            return parts
        codes = list(_nested(function.__code__))
        words = [word for code in codes for word in code.co_names]
        listing = repr([words, list(map(_constants, codes)), [code.co_code for code in codes]])
        self.facts[name + _BYTECODE] = f"code #{_digest(listing.encode())}"
        steps = (step for code in codes for step in dis.get_instructions(code))
        read = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
        parts |= {word: function.__globals__[word] for word in read if word in function.__globals__}
        return dict(_with_module_contents(parts, words, ()))


def _collection(value: Any) -> tuple[str, Mapping[Any, Any]] | None:
    if isinstance(value, np.ma.MaskedArray):
        return "a masked array", {"data": value.data, "mask": np.ma.getmaskarray(value)}
    if (array := _as_numbers(value)) is not None:
        return _array_fact(array), {}
    if isinstance(value, Mapping):
        items = enumerate(list(value.items()))
        return f"a dict of {len(value)}", {i if _ADDRESS in str(k) else k: v for i, (k, v) in items}
    if isinstance(value, Set):
        return f"a set of {len(value)}", dict(enumerate(list(value)))
    if isinstance(value, bytes | bytearray):
        return f"bytes #{_digest(value)}", {}
    if isinstance(value, Sequence):
        return f"{len(value)} items", dict(enumerate(value))
    if hasattr(type(value), "iloc") and value.ndim == 2:
        return "a table", dict(value.items())
    if not _is_array(value):
        return None
    if _ADDRESS in (text := repr(np.asarray(value).tolist())):
        return "objects", dict(enumerate(np.ravel(value)))
    return f"text or objects #{_digest(text.encode())}", {}


def _unwrapped(value: Any) -> Any:
    """The function behind a property, a cache, or a decorator of NumPy's or numba's."""
    if isinstance(value, FunctionType) or package_of(type(value)) not in _FOREIGN:
        return value
    if _is_cached_property(value):
        return value.func
    return next((getattr(value, key) for key in _WRAPPED if hasattr(value, key)), value)


def _with_module_contents(
    parts: dict[str, Any], words: list[str], within: tuple[Any, ...]
) -> Iterator[tuple[str, Any]]:
    """Of a user's module, only what the code names counts."""
    for name, part in parts.items():
        yield name, part
        if is_users_module(part) and part not in within:
            named = {f"{name}.{word}": vars(part)[word] for word in words if word in vars(part)}
            yield from _with_module_contents(named, words, (*within, part))


def _is_cached_property(member: Any) -> bool:
    return isinstance(member, functools.cached_property)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _constants(code: CodeType) -> list[Any]:
    sets = [sorted(map(repr, c)) for c in code.co_consts if isinstance(c, frozenset)]
    return [c for c in code.co_consts if isinstance(c, _LITERALS)] + sets


def _is_array(value: Any) -> bool:
    return hasattr(type(value), "__array__")


def _as_numbers(value: Any) -> np.ndarray | None:
    if not (isinstance(value, list | tuple) or _is_array(value)):
        return None
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        return None
    return array if array.dtype.kind in "fiub" else None


def _array_fact(array: np.ndarray) -> str:
    """The same for the same numbers, whatever their type."""
    if array.size <= 8 and (np.abs(array) < 2**53).all():
        return repr(array.astype(float).tolist())
    words = np.ascontiguousarray(array, "<f8")
    return f"an array shaped {array.shape} #{_digest(words.reshape(-1).data)}"


def _digest(contents: Any) -> str:
    return hashlib.sha256(contents).hexdigest()[:12]
