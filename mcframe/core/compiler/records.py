"""Objects that are no more than their fields, and so can hold staged values."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Sequence
from types import MemberDescriptorType
from typing import Any

import attrs

from mcframe.core.compiler.ir import Unsupported
from mcframe.core.compiler.recipe import LIBRARIES, package_of
from mcframe.core.compiler.values import is_constant


def record_fields(value: Any) -> dict[str, Any]:
    """Of a record that staged code made; there are none for any other value."""
    return {name: getattr(value, name) for name in field_names(type(value))}


def filled(cls: Any, fields: dict[str, Any]) -> Any:
    """An instance with these attributes, made without its constructor."""
    if issubclass(cls, tuple):
        return cls(**fields)
    instance = object.__new__(cls)
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    return instance


def stored(value: Any) -> dict[str, Any]:
    """An object's attributes, without what its cached properties have remembered."""
    cls = type(value)
    members = (member for base in cls.__mro__ for member in vars(base).values())
    slots = (member.__name__ for member in members if isinstance(member, MemberDescriptorType))
    names = [*(field_names(cls) or slots), *getattr(value, "__dict__", ())]
    return {
        name: getattr(value, name)
        for name in names
        if not isinstance(inspect.getattr_static(cls, name, None), functools.cached_property)
        and hasattr(value, name)
    }


def is_record(cls: type) -> bool:
    return bool(field_names(cls))


def field_names(cls: Any) -> Sequence[str]:
    if issubclass(cls, tuple):
        return getattr(cls, "_fields", ())
    if cls.__module__.startswith(__package__):  # staged values are attrs classes too
        return ()
    if attrs.has(cls):
        return [field.name for field in attrs.fields(cls)]
    return [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else ()


def new_record(cls: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """An instance of a named tuple, a dataclass or an attrs class, holding staged values."""
    if not _only_stores(cls):
        raise Unsupported(f"making a {cls.__name__} is not compiled")
    arguments = inspect.signature(cls).bind(*args, **kwargs)
    for name, parameter in arguments.signature.parameters.items():
        default = None if name in arguments.arguments else parameter.default
        if default is attrs.NOTHING or not is_constant(default):  # NOTHING stands for a factory
            raise Unsupported(f"the default of {cls.__name__}.{name} is not compiled")
    return cls(*args, **kwargs)


def is_plain_class(cls: Any) -> bool:
    if not isinstance(cls, type) or package_of(cls) in LIBRARIES:
        return False
    hooks = "__new__", "__setattr__", "__getattribute__"
    return all(getattr(cls, hook) is getattr(object, hook) for hook in hooks)


def _only_stores(cls: Any) -> bool:
    """Whether the constructor is a generated one that runs none of the user's code."""
    if issubclass(cls, tuple):
        return cls.__new__.__code__.co_name == "<lambda>"
    if any(hasattr(cls, f"__{hook}_init__") for hook in ("post", "attrs_post", "attrs_pre")):
        return False
    code = cls.__init__.__code__
    if attrs.has(cls):
        plain = all(f.init and not f.converter and not f.validator for f in attrs.fields(cls))
        return plain and code.co_filename.startswith("<attrs")
    plain = all(field.init for field in dataclasses.fields(cls))
    return plain and code.co_qualname.startswith("__create_fn__")
