"""Keeps a path functional's memo for each lane of a block."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import as_numbers, call_user, name_of
from mcframe.core.components import cleaned
from mcframe.core.running.mapping import example_result
from mcframe.core.state import State
from mcframe.sde.coefficients import Coefficients
from mcframe.sde.functionals.base import PathFunctional, Step


@attrs.frozen(eq=False)
class Tracker:
    """Evaluates f, which is a functional or a function of the final state."""

    f: Any
    like_value: Any
    like_memo: Any = None  # None for a function
    stops: bool = False

    @classmethod
    def of(cls, f: Any, sde: Coefficients, t: float, x: Any, dt: float) -> Tracker:
        """Try f in the interpreter, where a mistake gives an ordinary traceback."""
        if isinstance(f, type) and issubclass(f, PathFunctional):
            raise TypeError(f"f must be an instance, not a class. Write {f.__name__}(...).")
        if not isinstance(f, PathFunctional):
            return cls(f, _example_value(f, x))
        f, t, still = cleaned(f), np.float64(t), np.zeros(sde.noise_shape(x))[()]
        with np.errstate(all="ignore"):
            memo = _floats(f.start(t, x.copy()), name_of(f.start))
            step = Step(t, dt, x.copy(), x.copy(), sde, (still,), ((0.5, 0.5),))
            memo = call_user(f.update, memo, step, like=memo)
            return cls(f, _example_value(f.value, memo, x), memo, f.stops)

    @property
    def follows_path(self) -> bool:
        return self.like_memo is not None

    @property
    def weak_order(self) -> float:
        return (self.f if self.follows_path else PathFunctional).weak_order

    @property
    def if_not_finite(self) -> str:
        return (self.f if self.follows_path else PathFunctional).if_not_finite

    def new_state(self, lanes: int) -> State:
        return State(memo=_storage(self.like_memo, lanes), done=np.zeros(lanes))

    def begin(self, state: State, lane: int, t: float, x: Any) -> None:
        self._keep(state, lane, call_user(self.f.start, t, x, like=self.like_memo))

    def update(self, state: State, lane: int, step: Step) -> None:
        memo = _loaded(state.memo, self.like_memo, lane)
        self._keep(state, lane, call_user(self.f.update, memo, step, like=self.like_memo))

    def value(self, block: State, lane: int) -> Any:
        if not self.follows_path:
            return call_user(self.f, block.x.T[lane], like=self.like_value)
        memo = _loaded(block.tracked.memo, self.like_memo, lane)
        return call_user(self.f.value, memo, block.x.T[lane], like=self.like_value)

    def _keep(self, state: State, lane: int, memo: Any) -> None:
        _store(state.memo, memo, lane)
        if self.stops:
            state.done[lane] = call_user(self.f.done, memo, like=0.0)


def _example_value(f: Callable[..., Any], *args: Any) -> Any:
    try:
        return example_result(f, *args)
    except (ArithmeticError, ValueError):  # such as log(x) at a start of 0, where no path ends
        return example_result(f, *args[:-1], args[-1] + 0.5)


def _floats(memo: Any, name: str) -> Any:
    if isinstance(memo, tuple):
        return tuple(_floats(part, name) for part in memo)
    return as_numbers(memo, name).astype(float)[()]


def _storage(like: Any, lanes: int) -> State:
    if isinstance(like, tuple):
        return State(parts=[_storage(part, lanes) for part in like])
    return State(values=np.zeros((*np.shape(like)[::-1], lanes)))


def _loaded(storage: State, like: Any, lane: int) -> Any:
    if isinstance(like, tuple):
        return tuple([_loaded(storage.parts[i], like[i], lane) for i in range(len(like))])
    return storage.values.T[lane].copy()


def _store(storage: State, memo: Any, lane: int) -> None:
    if isinstance(memo, tuple):
        for i in range(len(memo)):
            _store(storage.parts[i], memo[i], lane)
    else:
        storage.values.T[lane] = memo
