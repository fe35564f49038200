"""From a function and its arguments to machine code, and the recipe that binds it to others."""

from __future__ import annotations

import contextlib
import gc
import linecache
from collections.abc import Callable, Iterator
from typing import Any

import attrs

from mcframe.core.compiler import calls, ir
from mcframe.core.compiler.inputs import Inputs
from mcframe.core.compiler.ir import Failure, Location, Unsupported
from mcframe.core.compiler.machine import machine_code
from mcframe.core.compiler.optimising import whole_program
from mcframe.core.compiler.recipe import Recipe
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.statements import operations
from mcframe.core.compiler.values import Restage, gives_up_rows
from mcframe.core.compiler.workload import workload
from mcframe.core.errors import CompileError


@attrs.frozen(eq=False)
class Plan:
    recipe: Recipe
    entry: Any
    failures: list[Failure]
    callbacks: list[Callable[..., None]]
    is_interpreted: bool
    is_hasty: bool
    warning: str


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
def planned(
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
    is_hasty = False
    if hasty_below:
        work = workload(body)
        is_hasty = staged.inputs.observe(lambda values: work.total(values) < hasty_below)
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
