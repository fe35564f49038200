"""The table of functions that have a staged implementation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_implementations: dict[int, tuple[Any, Callable[..., Any]]] = {}
ARRAY_METHODS: dict[str, Callable[..., Any]] = {}


def implements(*functions: Any, method: str | None = None) -> Callable[[F], F]:
    """Declare that compiled calls of the functions, or of an array's method, run this instead.

    It is called while staging, with staged arguments, and emits what it computes.
    """

    def register(implementation: F) -> F:
        for function in functions:
            _implementations[id(function)] = function, implementation
        if method:
            ARRAY_METHODS[method] = implementation
        return implementation

    return register


def direct(function: F) -> F:
    """Declare that a function works on staged values as it stands."""
    return implements(function)(function)


def implementation_of(function: Any) -> Any:
    return _implementations.get(id(function), (None, None))[1]
