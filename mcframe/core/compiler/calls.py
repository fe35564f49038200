"""Finds the code that Python would run for a call, and stages it in place."""

from __future__ import annotations

import functools
import inspect
import random
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import ahead, attributes, complexes, frame, ir, records, series
from mcframe.core.compiler.ir import Unsupported, builder
from mcframe.core.compiler.recipe import package_of
from mcframe.core.compiler.table import implementation_of
from mcframe.core.compiler.values import Closure, Held, Items, OneShot, Partial

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_ITERATORS = (zip, enumerate, reversed, map, filter)


class ForeignRandomness(Exception):
    """A method draws from a generator other than the one that the run gives it."""

    def __init__(self) -> None:
        self.location = builder().location


def refuse_generator(value: Any) -> None:
    if isinstance(value.value if isinstance(value, Held) else value, _GENERATORS):
        raise ForeignRandomness


def constant(value: Any) -> Any:
    """A library's global, which never changes, as a staged value."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) or package_of(type(value)) == "scipy":
        inputs = builder().inputs
        return inputs.read(inputs.slot_of(value), "itself", lambda found: found)
    return value


def with_fields(owner: Any, /, **fields: Any) -> Any:
    """The staged form of `components.replaced`."""
    for name in fields:
        attributes.attribute(owner, name)
    if isinstance(owner, Held):
        return attrs.evolve(owner, changes=owner.changes | fields)
    return records.filled(type(owner), records.record_fields(owner) | fields)


def _constructed(cls: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Held:
    """A blank instance, with what its `__init__` assigns outside any branch or loop."""
    program = builder()
    blank = program.inputs.read(program.inputs.slot_of(cls), "blank", object.__new__)
    instance = attrs.evolve(blank, changes={})
    with ir.setting(unfinished=program.unfinished | {instance: program.region}):
        call(attributes.class_member(instance, "__init__"), *args, **kwargs)
    return instance


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Stage `function(*args, **kwargs)`."""
    if isinstance(function, Partial):
        for arg in function.args:
            refuse_generator(arg)
        return call(function.function, *function.args, *args, **function.kwargs | kwargs)
    if series.is_dispatched(function, *args, *kwargs.values()):
        return series.dispatched(call, function, *args, **kwargs)
    if implementation := complexes.implementation_for(function, *args, *kwargs.values()):
        return implementation(*args, **kwargs)
    if implementation := implementation_of(function):
        result = implementation(*args, **kwargs)
        is_iterator = isinstance(result, Items) and any(function is f for f in _ITERATORS)
        return OneShot.of(result) if is_iterator else result
    if isinstance(function, Closure):
        parent, code = function.parent, function.code
        variables = _bound(code, args, kwargs, function.defaults, function.keyword_defaults)
        return frame.Frame(code, variables, parent.global_named, parent.named).result()
    if isinstance(function, Held):
        if ahead.is_foreign(function) or package_of(function.value) in ("scipy", "pandas"):
            return implementation_of(call)(function, *args, **kwargs)
        if isinstance(function.value, FunctionType):
            return _call_held(function, args, kwargs)
        if type(function.value).__name__ == "cython_function_or_method":
            if str(function.value.__module__).startswith("numpy.random"):
                raise ForeignRandomness
            raise Unsupported(f"{function.value.__qualname__} is not compiled")
        cls = type(function.value)
        if package_of(cls) in attributes.FOREIGN or not isinstance(cls.__call__, FunctionType):
            name = getattr(function.value, "__name__", ir.kind_name(function))
            raise Unsupported(f"calling {name} is not compiled")
        return call(attributes.class_member(function, "__call__"), *args, **kwargs)
    refuse_generator(getattr(function, "__self__", None))
    if isinstance(function, type) and records.is_record(function):
        return records.new_record(function, args, kwargs)
    if records.is_plain_class(function):
        return _constructed(function, args, kwargs)
    if _is_staging_helper(function):
        return function(*args, **kwargs)
    if isinstance(function, FunctionType) and package_of(function) == "mcframe":
        return _call_own(function, args, kwargs)
    if records.is_record(type(function)):
        return call(attributes.attribute(function, "__call__"), *args, **kwargs)
    return implementation_of(call)(function, *args, **kwargs)


def _is_staging_helper(function: Any) -> bool:
    """Whether `attribute` made this, to work on staged values."""
    if isinstance(function, FunctionType):
        return function.__module__ == attributes.__name__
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
    is_own = (held.value.__globals__.get("__package__") or "").partition(".")[0] == "mcframe"

    def global_named(name: str) -> Any:
        if is_own:
            return constant(_global(held.value, name))
        return inputs.read(held.slot, ("global", name), lambda function: _global(function, name))

    def free_named(name: str) -> Any:
        i = code.co_freevars.index(name)
        return inputs.read(held.slot, ("cell", i), lambda f: f.__closure__[i].cell_contents)

    defaults = keyword_defaults = None
    if len(args) < code.co_argcount + code.co_kwonlyargcount or code.co_kwonlyargcount:
        defaults = inputs.attribute(held.slot, "__defaults__")
        keyword_defaults = inputs.attribute(held.slot, "__kwdefaults__")
    variables = _bound(code, args, kwargs, defaults or (), keyword_defaults or {})
    return frame.Frame(code, variables, global_named, free_named).result()


def _global(function: Any, name: str) -> Any:
    for names in (function.__globals__, function.__builtins__):
        if name in names:
            return names[name]
    raise NameError(f"name {name!r} is not defined")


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
    cells = tuple(CellType() for _ in code.co_freevars)
    shell: Callable[..., Any] = FunctionType(code, {}, None, tuple(defaults), cells)
    shell.__kwdefaults__ = dict(keyword_defaults)
    try:
        arguments = inspect.signature(shell).bind(*args, **kwargs)
    except TypeError as error:
        names = ", ".join(code.co_varnames[: code.co_argcount])
        given = len(args) + len(kwargs)
        raise TypeError(
            f"{code.co_qualname}({names}) is called with {given} arguments: {error}"
        ) from None
    arguments.apply_defaults()
    return dict(arguments.arguments)
