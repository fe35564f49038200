"""The equation to simulate."""

from __future__ import annotations

import inspect
from abc import abstractmethod
from collections.abc import Iterator
from types import CodeType
from typing import Any

from mcframe.core.components import Component, defined_later

# What a class may know of its own coefficients, and a subclass that changes them doesn't.
_RESTS_ON = {
    "exact_step": ("drift", "diffusion", "stratonovich"),
    "log_transition": ("drift", "diffusion", "stratonovich"),
    "noise_structure": ("diffusion",),
}


class SDE(Component):
    """dX = drift(t, X) dt + diffusion(t, X) dW, in Itô's sense unless `stratonovich = True`.

    `x` is a float where the start is one, and else a vector. Either method may return a number,
    a tuple or an array.

    A class may also have these. Each is None in a subclass that overrides what it rests on.

    - `exact_step(t, x, dt, dw)`: a state with the law of X(t + dt), made from the Brownian
      increments `dw`. The scheme `Exact` takes it.
    - `log_transition(t, x, dt, y)`: the log density of X(t + dt) at y, given X(t) = x.
    - `noise_structure`: "additive", "commutative" or "general". It is checked before a run.
    """

    __slots__ = ()
    stratonovich = False
    exact_step: Any = None
    log_transition: Any = None
    noise_structure: Any = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, coefficients in _RESTS_ON.items():
            if getattr(cls, name) is None:
                continue
            if any(defined_later(cls, part, name) for part in _with_helpers(cls, coefficients)):
                setattr(cls, name, None)

    @abstractmethod
    def drift(self, t: float, x: Any) -> Any:
        """One entry for each component, or a number for them all."""

    @abstractmethod
    def diffusion(self, t: float, x: Any) -> Any:
        """A number or a vector gives each component a Brownian motion of its own.

        A d × m matrix, or a tuple of d rows, mixes m of them.
        """

    def check(self, x: Any) -> None:
        """Refuse, before a run, fields that make no sense or don't suit a state shaped like x."""


def _with_helpers(cls: type, names: tuple[str, ...]) -> set[str]:
    """The members named, and the methods and properties that they use, however indirectly."""
    found, waiting = set(names), list(names)
    while waiting:
        for name in set(_names_in(_code_of(cls, waiting.pop()))) - found:
            if _code_of(cls, name):
                found.add(name)
                waiting.append(name)
    return found


def _code_of(cls: type, name: str) -> CodeType | None:
    member = inspect.getattr_static(cls, name, None)
    for wrapped in ("fget", "func", "__func__"):  # properties, and static and class methods
        member = getattr(member, wrapped, member)
    return getattr(member, "__code__", None)


def _names_in(code: Any) -> Iterator[str]:
    if isinstance(code, CodeType):
        yield from code.co_names
        for constant in code.co_consts:
            yield from _names_in(constant)
