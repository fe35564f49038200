"""A Python function, compiled together with everything that it calls."""

from __future__ import annotations

import ctypes
import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from mcframe.core.compiler.callback import Callback
from mcframe.core.compiler.ir import COUNTERS
from mcframe.core.compiler.machine import ENTRY
from mcframe.core.compiler.planning import Plan, planned, quoted
from mcframe.core.errors import CompileError, InterpreterWarning, warn

REMEMBERED_PLANS = 64  # for each function
STAGING = threading.RLock()


class _Visit(ctypes.Structure):
    """The call that a host makes of its guest."""

    _fields_ = (
        ("entry", ENTRY),
        ("words", ctypes.c_char_p),
        ("callback_and_counters", ctypes.c_int64 * (1 + COUNTERS)),
        ("status", ctypes.c_int64),
    )


_plans: dict[Any, list[Plan]] = defaultdict(list)


class Program:
    """`Program(function, *args, counters=2)(i, j)` runs `function(*args, i, j)` without the GIL.

    The arguments are ordinary objects. Results come back through those that are States. Any
    number of threads may call one program, as long as they write to different entries.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *args: Any,
        counters: int = 0,
        hasty_below: float = 0,
        host: Program | None = None,
    ) -> None:
        """A hasty program compiles much sooner and runs much slower: for a few evaluations.

        It is hasty if a turn of its outermost loop has fewer operations than `hasty_below`.
        A program with a `host` may `ask` it questions, and suits States of all lengths.
        """
        options = counters, hasty_below, host is not None
        with STAGING:
            plans = _plans[function, len(args), options]
            for plan in plans:
                if bound := plan.recipe.follow(args):
                    plans.remove(plan)
                    break
            else:
                plan = planned(function, args, *options)
                bound = plan.recipe.follow(args)
            plans[:] = [plan, *plans[: REMEMBERED_PLANS - 1]]
        if bound is None:
            raise CompileError(
                "A field or a global gave something else when it was read again. "
                "Store it in a plain attribute."
            )
        self._plan, (values, self._words) = plan, bound
        self._values = values  # keeps the arrays alive
        self._host = host
        self._callbacks: dict[int, Callback] = {}  # by thread
        self._stops: list[BaseException] = host._stops if host else []

    @property
    def is_interpreted(self) -> bool:
        """Whether any of the user's methods runs in the interpreter."""
        return (self._host or self)._plan.is_interpreted

    @property
    def is_hasty(self) -> bool:
        return (self._host or self)._plan.is_hasty

    def warn_if_interpreted(self) -> None:
        if warning := (self._host or self)._plan.warning:
            warn(warning, InterpreterWarning)

    def cancel(self, reason: BaseException) -> None:
        """Make all calls raise this, at their end or their next visit to the interpreter."""
        self._stops.append(reason)

    def __call__(self, first: int = 0, second: int = 0, third: int = 0) -> None:
        if (callback := self._callbacks.get(thread := threading.get_ident())) is None:
            callback = Callback(self._plan.callbacks, self._values, self._stops)
            self._callbacks[thread] = callback
        call = self._words, callback.address, first, second, third
        status = self._hosted(self._host, *call) if self._host else self._plan.entry(*call, 0, 0)
        if callback.raised or self._stops:
            raise callback.raised.pop() if callback.raised else self._stops[0]
        if status < 0:
            raise MemoryError("A compiled method asked for an array that doesn't fit in memory.")
        if status:
            failure = self._plan.failures[status - 1]
            raise failure.error(f"In compiled code, {failure.message}.{quoted(failure.location)}")

    def _hosted(self, host: Program, *call: Any) -> int:
        visit = _Visit(self._plan.entry, call[0], call[1:])
        host(ctypes.addressof(visit))
        return visit.status
