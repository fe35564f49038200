"""exp, log and their relatives, written without branches or calls so that loops vectorise.

Each definition is staged once, on scalars, and its arithmetic is kept exactly as written. An
operation that has no definition here is a call of the C library's function of that name.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mcframe.core.compiler.scalars import Scalar, cast, operation

DEFINITIONS: dict[str, Callable[..., Scalar]] = {}


def apply(name: str, *args: Any) -> Scalar:
    """The operation of that name, on floats."""
    return operation(name, float, *(cast(arg, float) for arg in args))


def bits(x: Any) -> Scalar:
    return operation("bits", int, x)


def from_bits(word: Any) -> Scalar:
    return operation("from_bits", float, word)
