"""A Python function, compiled together with everything that it calls."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import linecache
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import attrs

from mcframe.core.compiler import calls, ir
from mcframe.core.compiler.callback import Callback
from mcframe.core.compiler.inputs import Inputs
from mcframe.core.compiler.ir import Failure, Location, Unsupported
from mcframe.core.compiler.machine import ENTRY, machine_code
from mcframe.core.compiler.optimising import whole_program
from mcframe.core.compiler.recipe import Recipe
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.statements import operations
from mcframe.core.compiler.values import Restage, gives_up_rows
from mcframe.core.compiler.workload import workload
from mcframe.core.errors import CompileError, InterpreterWarning, warn

REMEMBERED_PLANS = 64  # for each function
STAGING = threading.RLock()


@attrs.frozen(eq=False)
class Plan:
    recipe: Recipe
    entry: Any
    failures: list[Failure]
    callbacks: list[Callable[..., None]]
    is_interpreted: bool
    is_hasty: bool
    warning: str


class _Visit(ctypes.Structure):
    """The call that a host makes of its guest."""

    _fields_ = (
        ("entry", ENTRY),
        ("words", ctypes.c_char_p),
        ("callback_and_counters", ctypes.c_int64 * 4),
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
                plan = _planned(function, args, *options)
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


def quoted(location: Location | None) -> str:
    """A line of the user's code, as a traceback would show it."""
    if location is None:
        return ""
    text = linecache.getline(location.file, location.line).strip()
    where = f'\n  File "{location.file}", line {location.line}, in {location.function}'
    return f"{where}\n    {text}" if text else where


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """Compiling makes many objects that stay alive, and the collector would search them in vain."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_collection()
def _planned(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    counters: int,
    hasty_below: float,
    is_guest: bool,
) -> Plan:
    try:
        staged = stage(function, args, counters, is_guest)
    except Unsupported as problem:
        message = f"This must compile, and can't: {problem}.{quoted(problem.location)}"
        raise CompileError(message) from problem.__cause__
    except calls.ForeignRandomness as problem:
        raise CompileError(
            "A method draws random numbers of its own, which the seed would not fix and the "
            "algorithm doesn't allow for. Draw them from the `rng` argument, in a method that "
            f"has one.{quoted(problem.location)}"
        ) from None
    body = whole_program(staged)
    staged.inputs.recipe.keep_words({op.args[0] for op in operations(body, "input")})
    work = workload(body)
    is_hasty = hasty_below > 0 and staged.inputs.observe(lambda at: work.total(at) < hasty_below)
    entry = machine_code(body, is_hasty)
    parts = staged.inputs.recipe, entry, staged.failures, staged.callbacks
    return Plan(*parts, bool(staged.interpreted), is_hasty, _warning(staged))


def _warning(staged: ir.Builder) -> str:
    """One message for all that is not compiled, with the line of the first cause."""
    causes = [*staged.interpreted.values(), *staged.shortfalls.values()]
    if not causes:
        return ""
    facts = list(staged.shortfalls)
    if names := " and ".join(staged.interpreted):
        facts.insert(0, f"{names} can't be compiled, and runs much more slowly in the interpreter")
    return f"{'. '.join(facts)}: {causes[0]}.{quoted(causes[0].location)}"


def stage(
    function: Callable[..., Any], args: tuple[Any, ...], counters: int, is_guest: bool = False
) -> ir.Builder:
    growable: dict[Any, type] = {}
    while True:
        with ir.building(ir.Builder(Inputs(args, is_guest), growable=growable)) as staged:
            try:
                numbers = [ir.emit("argument", 1 + i, result=Scalar(int)) for i in range(counters)]
                callee = staged.inputs.read(0, "function", lambda _: function)
                calls.call(callee, *staged.inputs.arguments(), *numbers)
            except Restage:
                continue
            except Unsupported:
                if gives_up_rows(growable):
                    continue
                raise
            if not (staged.interpreted and gives_up_rows(growable)):
                return staged
