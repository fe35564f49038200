"""The small imperative language that methods are staged into.

A program is a list of statements on scalars and flat buffers. Each scalar is assigned once;
whatever changes lives in a buffer. Loops are counted and nested, and jumps only go forwards.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

if TYPE_CHECKING:
    from mcframe.core.compiler.inputs import Inputs

FOREVER = 2**63 - 1
# A program takes its words, and then these arguments: its callback, its counters, and for a guest,
# the function that answers it and that function's surroundings.
COUNTERS = 3  # integers that change from call to call
ANSWERER, SURROUNDINGS = 1 + COUNTERS, 2 + COUNTERS
PLAIN_NAMES = {
    **dict.fromkeys(("Scalar", "int", "float", "bool"), "number"),
    **dict.fromkeys(("Partial", "Closure"), "function"),
    **{"Array": "array", "List": "list", "Dict": "dict", "Held": "object"},
    **{"Items": "sequence", "OneShot": "iterator", "Complex": "complex value"},
}
next_serial = itertools.count().__next__  # tells which of two buffers is the older


class Location(NamedTuple):
    file: str
    line: int
    function: str


class Unsupported(Exception):
    """The code is outside the subset that compiles, or is simply wrong."""

    location: Location | None = None


def kind_name(value: Any) -> str:
    """What the user would call a staged value, for messages."""
    name = type(value).__name__
    if name == "Held":
        name = type(value.value).__name__
    name = PLAIN_NAMES.get(name, name)
    return "None" if value is None else f"{'an' if name[0] in 'aeiouAEIO' else 'a'} {name}"


@attrs.define(eq=False)
class Buffer:
    """Flat memory that overlaps no other buffer.

    Where control flow joins, arrays are copied though Python would share them. A copy and its
    originals are each other's `aliases`, and a write to a buffer makes its aliases stale.
    """

    dtype: type
    capacity: int | None = None  # None: passed in, or sized by an "allocate"
    is_input: bool = False
    writable: bool = True
    span: Any = None  # of the entries, as for a Scalar
    aliases: set[Buffer] = attrs.field(factory=set, repr=False)
    writes: int = 0  # counts the assignments into it that Python would make
    version: int = 0  # counts every statement that may change it, the library's own included
    origin: Any = attrs.field(default=None, repr=False)  # see `origins`
    settled: bool = False  # written once in a call of the program, ahead of every read
    serial: int = attrs.Factory(next_serial)


class Label:
    """A place that later statements can be jumped to."""


@attrs.define(eq=False)
class Op:
    """`result = name(*args)`: arithmetic, or one of `EFFECTS`, or load(buffer, offset)."""

    name: str
    args: tuple[Any, ...]
    result: Any = None


# store(buffer, offset, value)      allocate(buffer, size), which keeps the contents
# label(label)   jump(label)        guard(condition, failure, label or None)   abort()
# call(address, *arguments)
# These have no effect: input(position) and argument(position), for what the caller passed;
# and in a host, guest(call), which counts the questions, and asked(turn, part), which gives one.
EFFECTS = {"store", "allocate", "label", "jump", "guard", "abort", "call"}


@attrs.define(eq=False)
class Loop:
    """`for index in range(count): body`. An elementwise body is straight-line code."""

    index: Any
    count: Any
    body: list[Statement]
    elementwise: bool = False


@attrs.define(eq=False)
class Branch:
    """`if condition: body`."""

    condition: Any
    body: list[Statement]
    runs_once: bool = False  # in a call of the program, however often it is reached


Statement = Op | Loop | Branch


class Failure(NamedTuple):
    """What to raise when a guard fails."""

    error: type[Exception]
    message: str
    location: Location | None


@attrs.define(eq=False)
class Builder:
    """A program while it is being staged."""

    inputs: Inputs = None  # type: ignore[assignment]
    prologue: list[Statement] = attrs.Factory(list)  # all that depends on the inputs alone
    body: list[Statement] = attrs.Factory(list)
    invariants: dict[Any, Any] = attrs.Factory(dict)
    hoists_loads: bool = True  # whether entries of inputs may be read in the prologue
    stale: frozenset[Buffer] = frozenset()  # on this path, Python may hold something else there
    generators: list[Buffer] = attrs.Factory(list)  # a token for each, to mark it as stale
    failures: list[Failure] = attrs.Factory(list)
    handler: Label | None = None  # where a failed guard goes
    callbacks: list[Callable[..., None]] = attrs.Factory(list)
    first_callback: Any = 0  # the number that it has in the program that calls this one
    interpreted: dict[str, Unsupported] = attrs.Factory(dict)
    shortfalls: dict[str, Unsupported] = attrs.Factory(dict)  # other things to warn of, with why
    location: Location | None = None  # the innermost line of the user's code
    instruction: Any = None  # the code and the position in it that are being staged
    region: object = None  # equal for statements that always run together
    unfinished: dict[Any, object] = attrs.Factory(dict)  # objects in `__init__`, and its region
    unrolled: int = 1  # how many times the present statement is being repeated
    depth: int = 0
    growable: dict[Any, type] = attrs.Factory(dict)  # lists whose length varies, by birthplace


_builders: list[Builder] = []


def builder() -> Builder:
    return _builders[-1]


@contextmanager
def building(program: Builder) -> Iterator[Builder]:
    _builders.append(program)
    try:
        yield program
    finally:
        _builders.pop()


@contextmanager
def setting(**changes: Any) -> Iterator[None]:
    """Change attributes of the builder for a while; `body=` redirects what is emitted."""
    program = builder()
    before = {name: getattr(program, name) for name in changes}
    for name, value in changes.items():
        setattr(program, name, value)
    try:
        yield
    finally:
        for name, value in before.items():
            setattr(program, name, value)


def emit(name: str, *args: Any, result: Any = None) -> Any:
    builder().body.append(Op(name, args, result))
    for arg in args if name in EFFECTS else ():
        if isinstance(arg, Buffer):
            arg.version += 1
    return result


@contextmanager
def when(condition: Any) -> Iterator[None]:
    branch = Branch(condition, [])
    builder().body.append(branch)
    with setting(body=branch.body, region=object()):
        yield


def guard(condition: Any, error: type[Exception], message: str) -> None:
    """Stop the program, with an error that names the user's line, unless `condition` holds."""
    if condition is not True:
        program = builder()
        program.failures.append(Failure(error, message, program.location))
        emit("guard", condition, len(program.failures), program.handler)


def note_change(age: int = -1) -> None:
    """Generators run early, so those that may have read what is now changed become stale."""
    program = builder()
    program.stale |= {token for token in program.generators if token.serial > age}


def walk(body: list[Statement]) -> list[Statement]:
    """Every statement, however deeply it is nested, in order."""
    steps = []
    for statement in body:
        steps.append(statement)
        if not isinstance(statement, Op):
            steps += walk(statement.body)
    return steps


def operands(statement: Statement) -> tuple[Any, ...]:
    if isinstance(statement, Op):
        return statement.args
    return (statement.count,) if isinstance(statement, Loop) else (statement.condition,)
