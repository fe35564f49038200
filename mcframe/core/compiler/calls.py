"""Attributes and calls: finds the code that Python would run, and stages it in place."""

from __future__ import annotations

import functools
import inspect
import random
from collections.abc import Callable
from enum import Enum
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.core.compiler import complexes, frame, ir, records, scalars, series
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.inputs import LIBRARIES, package_of
from mcframe.core.compiler.ir import Location, Unsupported, builder
from mcframe.core.compiler.table import ARRAY_METHODS, implementation_of
from mcframe.core.compiler.values import (
    Closure,
    Dict,
    Held,
    Items,
    List,
    OneShot,
    Partial,
    constant_key,
    is_pandas,
)
from mcframe.core.state import State

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_FOREIGN = LIBRARIES - {"mcframe"}
_ITERATORS = (zip, enumerate, reversed, map, filter)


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
    if isinstance(value, Items | Partial | complexes.Complex | series.Series):
        raise Unsupported(f"asking for the type of {ir.kind_name(value)} is not compiled")
    types = {Array: np.ndarray, List: list, Dict: dict, Closure: FunctionType}
    return types.get(type(value), type(value))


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
        return _member(owner.receiver, name, after=owner.cls)
    if isinstance(owner, Enum):
        return inputs.attribute(inputs.slot_of(owner), name)
    if isinstance(owner, type | ModuleType | np.ufunc):
        if isinstance(owner, np.ufunc) or package_of(owner) in _FOREIGN:
            return constant(getattr(owner, name))
        if isinstance(owner, ModuleType) and package_of(owner) == "mcframe":
            return constant(getattr(owner, name))
        return inputs.attribute(inputs.slot_of(owner), name, fixed=isinstance(owner, type))
    if isinstance(owner, Array) or scalars.is_number(owner):
        return _array_attribute(owner, name)
    if isinstance(owner, series.Series):
        return series.attribute(owner, name)
    if complexes.is_complex(owner):
        return complexes.attribute(owner, name)
    if isinstance(owner, List) and name in ("append", "extend"):
        ir.note_change()
        return getattr(owner, name)
    if isinstance(owner, dict) and name in ("keys", "values", "items"):
        return lambda: tuple(getattr(owner, name)())
    if isinstance(owner, dict) and name == "get":
        return lambda key, default=None: owner.get(constant_key(key), default)
    if isinstance(owner, State) and (name == "copy" or not hasattr(type(owner), name)):
        return getattr(owner, name)
    if records.is_record(type(owner)) and name in records.field_names(type(owner)):
        return getattr(owner, name)
    if isinstance(owner, State) or records.is_record(type(owner)):
        return _member(owner, name)
    raise Unsupported(f".{name} of {ir.kind_name(owner)} is not compiled")


def _held_attribute(owner: Held, name: str) -> Any:
    cls = type(owner.value)
    if isinstance(owner.value, _GENERATORS):
        raise ForeignRandomness(builder().location)
    if name in owner.changes:
        return owner.changes[name]
    if is_pandas(owner) and name in ("values", "shape", "size"):
        return builder().inputs.attribute(owner.slot, name)
    if is_pandas(owner) and name == "to_numpy":
        return functools.partial(_to_numpy, owner)
    if is_pandas(owner) and name in ("sum", "mean"):
        return series.attribute(owner, name)
    member = inspect.getattr_static(cls, name, None)
    if type(member) is property:
        return _member(owner, name)
    if owner.changes and _is_computed(owner.value, name, member):
        return _member(owner, name)
    # A class's own integer, such as `dim = 2`, is code; an instance's is data.
    fixed = type(member) is int and name not in getattr(owner.value, "__dict__", ())
    return builder().inputs.attribute(owner.slot, name, fixed)


def _to_numpy(table: Held, dtype: Any = None) -> Any:
    key = "to_numpy", constant_key(dtype)
    return builder().inputs.read(table.slot, key, lambda value: value.to_numpy(dtype))


def _is_computed(value: Any, name: str, member: Any) -> bool:
    """Whether an attribute is a method or a cached property, and so may depend on the fields."""
    if isinstance(member, FunctionType):
        return name not in getattr(value, "__dict__", ())
    if isinstance(member, MemberDescriptorType):  # attrs keeps a cached property in a slot
        return attrs.has(type(value)) and name not in records.field_names(type(value))
    return isinstance(member, property | functools.cached_property)


def with_fields(owner: Any, /, **fields: Any) -> Any:
    """The staged form of `components.replaced`."""
    for name in fields:
        attribute(owner, name)
    if isinstance(owner, Held):
        return attrs.evolve(owner, changes=owner.changes | fields)
    return records.filled(type(owner), records.record_fields(owner) | fields)


def _member(receiver: Any, name: str, after: type | None = None) -> Any:
    """An attribute that the receiver's class gives it; with `after`, as `super()` finds it."""

    def declared(cls: type) -> Any:
        bases = cls.__mro__
        for base in bases[bases.index(after) + 1 :] if after else bases:
            if name in vars(base):
                return vars(base)[name]
        raise AttributeError(f"{cls.__name__} has no attribute {name!r}")

    inputs, cls = builder().inputs, receiver if isinstance(receiver, type) else type_of(receiver)
    member = declared(cls)
    value = inputs.read(inputs.slot_of(cls), ("member", name, after), declared, fixed=True)
    if member is object.__init__:
        return lambda: None
    if type(member) is property:
        return call(inputs.attribute(value.slot, "fget"), receiver)
    if isinstance(member, functools.cached_property):
        return call(inputs.attribute(value.slot, "func"), receiver)
    if isinstance(member, staticmethod | classmethod):
        function = inputs.attribute(value.slot, "__func__")
        return Partial(function, (cls,)) if isinstance(member, classmethod) else function
    if isinstance(member, FunctionType):
        return value if receiver is cls else Partial(value, (receiver,))
    if hasattr(type(member), "__get__"):
        raise Unsupported(f".{name} is {ir.kind_name(member)}, which is not compiled here")
    return value


def _array_attribute(owner: Any, name: str) -> Any:
    if name in ("real", "imag"):
        return call(getattr(np, name), owner)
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
    program = builder()
    if isinstance(owner, Held) and program.unfinished.get(owner) is program.region:
        if isinstance(inspect.getattr_static(type(owner.value), name, None), property):
            raise Unsupported(f"assigning to the property .{name} is not compiled")
        owner.changes[name] = value
        return
    if not isinstance(owner, State):
        raise Unsupported(f"it assigns to .{name}; only a State can be changed during a run")
    setattr(owner, name, value.as_array() if isinstance(value, List) else value)


def _constructed(cls: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Held:
    """A blank instance, with what its `__init__` assigns outside any branch or loop."""
    program = builder()
    blank = program.inputs.read(program.inputs.slot_of(cls), "blank", object.__new__)
    instance = attrs.evolve(blank, changes={})
    with ir.setting(unfinished=program.unfinished | {instance: program.region}):
        call(_member(instance, "__init__"), *args, **kwargs)
    return instance


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Stage `function(*args, **kwargs)`."""
    if isinstance(function, Partial):
        if any(isinstance(a, Held) and isinstance(a.value, _GENERATORS) for a in function.args):
            raise ForeignRandomness(builder().location)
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
        if isinstance(function.value, FunctionType):
            return _call_held(function, args, kwargs)
        if type(function.value).__name__ == "cython_function_or_method":
            if str(function.value.__module__).startswith("numpy.random"):
                raise ForeignRandomness(builder().location)
            raise Unsupported(f"{function.value.__qualname__} is not compiled")
        cls = type(function.value)
        if package_of(cls) in _FOREIGN or not isinstance(cls.__call__, FunctionType):
            name = getattr(function.value, "__name__", ir.kind_name(function))
            raise Unsupported(f"calling {name} is not compiled")
        return call(_member(function, "__call__"), *args, **kwargs)
    if isinstance(getattr(function, "__self__", None), _GENERATORS):
        raise ForeignRandomness(builder().location)
    if isinstance(function, type) and records.is_record(function):
        return records.new_record(function, args, kwargs)
    if records.is_plain_class(function):
        return _constructed(function, args, kwargs)
    if _is_staging_helper(function):
        return function(*args, **kwargs)
    if isinstance(function, FunctionType) and package_of(function) == "mcframe":
        return _call_own(function, args, kwargs)
    if records.is_record(type(function)):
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
