"""A function of several functionals."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.core.arguments import instance_of
from mcframe.sde.functionals.base import PathFunctional, Step, by_name, is_function


@attrs.frozen(init=False)
class Payoff(PathFunctional):
    """`function(x, *values)`, of the final state and the values of some functionals.

    The path runs to the end, or with `stop=True` until one of them is done.
    """

    function: Callable[..., Any] = attrs.field(validator=is_function, repr=by_name)
    parts: tuple[PathFunctional, ...]
    stop: bool

    def __init__(self, function: Any, *parts: PathFunctional, stop: bool = False) -> None:
        for part in parts or [None]:
            instance_of("Each part of a Payoff", part, PathFunctional)
        self.__attrs_init__(function, parts, bool(stop))

    @property
    def stops(self) -> bool:
        return self.stop

    @property
    def weak_order(self) -> float:
        return min(part.weak_order for part in self.parts)

    @property
    def if_not_finite(self) -> str:
        return " ".join(dict.fromkeys(part.if_not_finite for part in self.parts))

    def start(self, t: float, x: Any) -> Any:
        return tuple([(part.start(t, x), x) for part in self.parts])

    def update(self, memo: Any, step: Step) -> Any:
        # A part that is done keeps its memo, and the state that it stopped at.
        return tuple(
            [
                _either(part.done(own), (own, x), (part.update(own, step), step.after))
                for part, (own, x) in zip(self.parts, memo, strict=True)
            ]
        )

    def value(self, memo: Any, x: Any) -> Any:
        values = [part.value(*kept) for part, kept in zip(self.parts, memo, strict=True)]
        return self.function(x, *values)

    def done(self, memo: Any) -> bool:
        parts = zip(self.parts, memo, strict=True)
        return self.stop and sum([part.done(own) for part, (own, _) in parts]) > 0


def _either(condition: bool, first: Any, second: Any) -> Any:
    """`first if condition else second`, for memos, with no branch."""
    if isinstance(first, tuple):
        return tuple([_either(condition, a, b) for a, b in zip(first, second, strict=True)])
    return np.where(condition, first, second)
