"""Attributes and calls: finds the code that Python would run, and stages it in place."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import random
from collections.abc import Callable
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.core.compiler import frame, scalars
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.inputs import LIBRARIES, package_of
from mcframe.core.compiler.ir import Location, Unsupported, builder
from mcframe.core.compiler.table import ARRAY_METHODS, implementation_of
from mcframe.core.compiler.values import Closure, Dict, Held, List, Partial, constant_key
from mcframe.core.state import State

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class ForeignRandomness(Exception):
    """A method draws from a generator other than the one that the run gives it."""

    def __init__(self, location: Location | None) -> None:
        self.location = location


class Super(NamedTuple):
    cls: type
    receiver: Any


def type_of(value: Any) -> type:
    """The type that a staged value would have in the interpreter."""
    if isinstance(value, Held):
        return type(value.value)
    if scalars.is_number(value):
        return scalars.dtype_of(value)
    return {Array: np.ndarray, List: list, Dict: dict}.get(type(value), type(value))


def constant(value: Any) -> Any:
    """A library's global, which never changes, as a staged value."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        inputs = builder().inputs
        return inputs.read(inputs.slot_of(value), "itself", lambda array: array)
    return value


def attribute(owner: Any, name: str) -> Any:
    inputs = builder().inputs
    if isinstance(owner, Held):
        return _held_attribute(owner, name)
    if owner is np.random or owner is random:
        raise ForeignRandomness(builder().location)
    if isinstance(owner, Super):
        bases = type_of(owner.receiver).__mro__
        defining = next(c for c in bases[bases.index(owner.cls) + 1 :] if name in vars(c))
        return _class_attribute(defining, name, owner.receiver)
    if isinstance(owner, type | ModuleType | np.ufunc):
        if isinstance(owner, np.ufunc) or package_of(owner) in LIBRARIES - {"mcframe"}:
            return constant(getattr(owner, name))
        if isinstance(owner, ModuleType) and package_of(owner) == "mcframe":
            return constant(getattr(owner, name))
        return inputs.attribute(inputs.slot_of(owner), name, fixed=isinstance(owner, type))
    if isinstance(owner, Array) or scalars.is_number(owner):
        return _array_attribute(owner, name)
    if isinstance(owner, List) and name in ("append", "extend"):
        return getattr(owner, name)
    if isinstance(owner, dict) and name in ("keys", "values", "items"):
        return lambda: tuple(getattr(owner, name)())
    if isinstance(owner, dict) and name == "get":
        return lambda key, default=None: owner.get(constant_key(key), default)
    if isinstance(owner, State) and (name == "copy" or not hasattr(type(owner), name)):
        return getattr(owner, name)
    if _is_record(type(owner)) and name in _field_names(type(owner)):
        return getattr(owner, name)
    if isinstance(owner, State) or _is_record(type(owner)):
        return _class_attribute(type(owner), name, owner)
    raise Unsupported(f"{type_of(owner).__name__}.{name} is not compiled")


def _held_attribute(owner: Held, name: str) -> Any:
    cls = type(owner.value)
    if isinstance(owner.value, _GENERATORS):
        raise ForeignRandomness(builder().location)
    member = inspect.getattr_static(cls, name, None)
    if isinstance(member, property):
        return _class_attribute(cls, name, owner)
    # A class's own integer, such as `dim = 2`, is code; an instance's is data.
    fixed = type(member) is int and name not in getattr(owner.value, "__dict__", ())
    return builder().inputs.attribute(owner.slot, name, fixed)


def _class_attribute(cls: type, name: str, receiver: Any) -> Any:
    inputs, member = builder().inputs, inspect.getattr_static(cls, name)
    value = inputs.attribute(inputs.slot_of(cls), name, fixed=True)
    if isinstance(member, property):
        return call(inputs.attribute(value.slot, "fget"), receiver)
    return Partial(value, (receiver,)) if isinstance(member, FunctionType) else value


def _array_attribute(owner: Any, name: str) -> Any:
    if name in ARRAY_METHODS:
        return functools.partial(ARRAY_METHODS[name], owner)
    if name == "dtype":
        return np.dtype(owner.dtype if isinstance(owner, Array) else scalars.dtype_of(owner))
    plain = {"shape": (), "ndim": 0, "size": 1, "T": owner}
    if name in plain:
        return getattr(owner, name) if isinstance(owner, Array) else plain[name]
    if name in ("sort", "partition", "put", "resize") or not callable(getattr(np, name, None)):
        raise Unsupported(f"an array's .{name} is not compiled")
    return Partial(getattr(np, name), (owner,))


def set_attribute(owner: Any, name: str, value: Any) -> None:
    if not isinstance(owner, State):
        raise Unsupported(f"it assigns to .{name}; only a State can be changed during a run")
    setattr(owner, name, value.as_array() if isinstance(value, List) else value)


def _is_record(cls: type) -> bool:
    return bool(_field_names(cls))


@functools.lru_cache(maxsize=256)
def _field_names(cls: Any) -> tuple[str, ...]:
    """The fields of a class whose constructor does nothing but store its arguments."""
    if issubclass(cls, tuple):
        return getattr(cls, "_fields", ())
    if hasattr(cls, "__attrs_post_init__") or hasattr(cls, "__post_init__"):
        return ()
    if attrs.has(cls):
        fields = attrs.fields(cls)
        return () if any(f.converter or f.validator for f in fields) else [f.name for f in fields]
    return tuple(f.name for f in dataclasses.fields(cls)) if dataclasses.is_dataclass(cls) else ()


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Stage `function(*args, **kwargs)`."""
    if isinstance(function, Partial):
        return call(function.function, *function.args, *args, **function.kwargs | kwargs)
    if implementation := implementation_of(function):
        return implementation(*args, **kwargs)
    if isinstance(function, Closure):
        parent, code = function.parent, function.code
        variables = _bound(code, args, kwargs, function.defaults, function.keyword_defaults)
        return frame.Frame(code, variables, parent.global_named, parent.named).result()
    if isinstance(function, Held):
        if isinstance(function.value, FunctionType):
            return _call_held(function, args, kwargs)
        if package_of(type(function.value)) in LIBRARIES - {"mcframe"}:
            raise Unsupported(f"calling a {type(function.value).__name__} is not compiled")
        return call(attribute(function, "__call__"), *args, **kwargs)
    if isinstance(getattr(function, "__self__", None), _GENERATORS):
        raise ForeignRandomness(builder().location)
    if isinstance(function, type) and _is_record(function):
        return function(*args, **kwargs)
    if _is_staging_helper(function):
        return function(*args, **kwargs)
    if isinstance(function, FunctionType) and package_of(function) == "mcframe":
        return _call_own(function, args, kwargs)
    if _is_record(type(function)):
        return call(attribute(function, "__call__"), *args, **kwargs)
    return implementation_of(call)(function, *args, **kwargs)


def _is_staging_helper(function: Any) -> bool:
    """Whether `attribute` made this, to work on staged values."""
    if isinstance(function, FunctionType):
        return function.__module__ == __name__
    return isinstance(function, MethodType | functools.partial)


def _call_own(function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def global_named(name: str) -> Any:
        return constant(_global(function, name))

    code, defaults = function.__code__, function.__defaults__ or ()
    variables = _bound(code, args, kwargs, defaults, function.__kwdefaults__ or {})
    return frame.Frame(code, variables, global_named, global_named).result()


def _call_held(held: Held, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call a function of the user's, whose globals, cells and defaults are inputs."""
    inputs, code = builder().inputs, held.value.__code__
    is_own = held.value.__globals__.get("__package__", None) or ""

    def global_named(name: str) -> Any:
        if is_own.partition(".")[0] == "mcframe":
            return constant(_global(held.value, name))
        return inputs.read(held.slot, ("global", name), lambda function: _global(function, name))

    def free_named(name: str) -> Any:
        i = code.co_freevars.index(name)
        return inputs.read(held.slot, ("cell", i), lambda f: f.__closure__[i].cell_contents)

    defaults, keyword_defaults = (), {}
    if len(args) < code.co_argcount + code.co_kwonlyargcount or code.co_kwonlyargcount:
        defaults = inputs.attribute(held.slot, "__defaults__") or ()
        keyword_defaults = inputs.attribute(held.slot, "__kwdefaults__") or {}
    variables = _bound(code, args, kwargs, defaults, keyword_defaults)
    return frame.Frame(code, variables, global_named, free_named).result()


def _global(function: Any, name: str) -> Any:
    found = function.__globals__
    return found[name] if name in found else function.__builtins__[name]


def _bound(
    code: CodeType,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    defaults: tuple[Any, ...],
    keyword_defaults: dict[str, Any],
) -> dict[str, Any]:
    """A call's arguments by name."""
    plain = not code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    if plain and not kwargs and len(args) == code.co_argcount and not code.co_kwonlyargcount:
        return dict(zip(code.co_varnames, args, strict=False))
    cells = tuple((lambda: code).__closure__[0] for _ in code.co_freevars)  # type: ignore[index]
    shell: Callable[..., Any] = FunctionType(code, {}, None, tuple(defaults), cells)
    shell.__kwdefaults__ = dict(keyword_defaults)
    arguments = inspect.signature(shell).bind(*args, **kwargs)
    arguments.apply_defaults()
    return dict(arguments.arguments)
