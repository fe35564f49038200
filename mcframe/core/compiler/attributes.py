"""Attributes of staged values, found as Python would find them."""

from __future__ import annotations

import functools
import inspect
import random
from enum import Enum
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.core.compiler import ahead, calls, complexes, ir, records, scalars, series
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.ir import Unsupported, builder
from mcframe.core.compiler.recipe import LIBRARIES, package_of
from mcframe.core.compiler.table import ARRAY_METHODS, implementation_of
from mcframe.core.compiler.values import Closure, Dict, Held, Items, List, Partial, constant_key
from mcframe.core.state import State

FOREIGN = LIBRARIES - {"mcframe"}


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


def attribute(owner: Any, name: str) -> Any:
    inputs = builder().inputs
    if isinstance(owner, Held):
        return _held_attribute(owner, name)
    if owner is np.random or owner is random:
        raise calls.ForeignRandomness
    if isinstance(owner, Super):
        return class_member(owner.receiver, name, after=owner.cls)
    if isinstance(owner, Enum):
        return inputs.attribute(inputs.slot_of(owner), name)
    if isinstance(owner, type | ModuleType | np.ufunc):
        if isinstance(owner, np.ufunc) or package_of(owner) in FOREIGN:
            return calls.constant(getattr(owner, name))
        if isinstance(owner, ModuleType) and package_of(owner) == "mcframe":
            return calls.constant(getattr(owner, name))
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
        return class_member(owner, name)
    raise Unsupported(f".{name} of {ir.kind_name(owner)} is not compiled")


def _held_attribute(owner: Held, name: str) -> Any:
    cls = type(owner.value)
    calls.refuse_generator(owner)
    if name in owner.changes:
        return owner.changes[name]
    if ahead.is_foreign(owner):
        return implementation_of(attribute)(owner, name)
    member = inspect.getattr_static(cls, name, None)
    if type(member) is property:
        return class_member(owner, name)
    if owner.changes and _is_computed(owner.value, name, member):
        return class_member(owner, name)
    # A class's own integer, such as `dim = 2`, is code; an instance's is data.
    fixed = type(member) is int and name not in getattr(owner.value, "__dict__", ())
    return builder().inputs.attribute(owner.slot, name, fixed)


def _is_computed(value: Any, name: str, member: Any) -> bool:
    """Whether an attribute is a method or a cached property, and so may depend on the fields."""
    if isinstance(member, FunctionType):
        return name not in getattr(value, "__dict__", ())
    if isinstance(member, MemberDescriptorType):  # attrs keeps a cached property in a slot
        return attrs.has(type(value)) and name not in records.field_names(type(value))
    return isinstance(member, property | functools.cached_property)


def class_member(receiver: Any, name: str, after: type | None = None) -> Any:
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
        return calls.call(inputs.attribute(value.slot, "fget"), receiver)
    if isinstance(member, functools.cached_property):
        return calls.call(inputs.attribute(value.slot, "func"), receiver)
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
        return calls.call(getattr(np, name), owner)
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
