"""Ways for an algorithm to choose what is compiled in, and what is left to the interpreter."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from mcframe.core.compiler import boundary, calls, implements, scalars
from mcframe.core.compiler.ir import Unsupported
from mcframe.core.compiler.library import objects
from mcframe.core.compiler.table import F
from mcframe.core.errors import CompileError


class interpreted_property(property):
    """A property that is never compiled: each run reads it afresh, as if it were a field."""


def is_short(length: int) -> bool:
    """Whether loops of this length are written out. A branch on it is taken before the run."""
    return length <= scalars.UNROLLED


implements(is_short)(lambda length: scalars.proved(operator.le, length, scalars.UNROLLED))


def is_exactly(length: int, value: int) -> bool:
    """`length == value`. A branch on it is taken before the run."""
    return length == value


implements(is_exactly)(functools.partial(scalars.proved, operator.eq))


def fixed_if_short(length: int) -> int:
    """The length. A short one is compiled in, so that loops over it need no tests."""
    return length


@implements(fixed_if_short)
def _staged_fixed_if_short(length: Any) -> Any:
    is_fixed = scalars.proved(operator.le, length, scalars.COMPILED_IN)
    return scalars.specialise(length) if is_fixed else length


def from_interpreter(function: Callable[..., Any], *args: Any, like: Any) -> Any:
    """`function(*args)`, shaped like `like`. For rare work that would take long to compile."""
    return function(*args)


implements(from_interpreter)(lambda f, *args, like: boundary.call_interpreter(f, args, like))


def compiles_as(public: Callable[..., Any]) -> Callable[[Any], Any]:
    """Declare that compiled code calls the decorated function wherever it names `public`."""

    def register(function: Any) -> Any:
        implements(public)(functools.partial(calls.call, function))
        return function

    return register


def stands_for_scipys(law: F) -> F:
    """Declare that compiled code calls this to freeze the `scipy.stats` family of its name."""
    objects.LAWS[law.__name__] = law
    return law


def times_written(array: Any) -> int:
    """How many of the statements staged so far may write into an array."""
    return 0


implements(times_written)(lambda array: array.buffer.writes)


def refuse(reason: str) -> None:
    """Stop compiling, if this call can be reached."""
    raise CompileError(reason)


@implements(refuse)
def _staged_refuse(reason: str) -> None:
    raise Unsupported(reason)
