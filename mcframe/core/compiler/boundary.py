"""Calls of users' methods: compiled where they can be, and interpreted where they can't."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, calls, ir
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.ir import Unsupported, builder
from mcframe.core.compiler.messages import call_interpreter
from mcframe.core.compiler.results import conformed, name_of, staged_conformed
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.table import implements


def call_user(function: Callable[..., Any], *args: Any, like: Any, interpret: Any = False) -> Any:
    """Call a user's function, and return its result with the type and shape of `like`.

    The function gets copies of any arrays. In a program, it is run by the interpreter if it
    can't be compiled, or if `interpret` gives a reason to. A compiled call that fails a guard
    is repeated in the interpreter, so that the user sees an ordinary traceback.
    """
    result = function(*(arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args))
    return conformed(result, like, name_of(function))


def in_interpreter(function: Callable[..., None], *args: Any) -> None:
    """Leave compiled code for a call, for instance to raise an error that shows values."""
    function(*args)


@implements(call_user)
def _staged_call_user(function: Any, *args: Any, like: Any, interpret: Any = False) -> Any:
    program, name = builder(), name_of(function)
    try:
        if interpret:
            raise Unsupported(interpret)
        return _compiled_call(function, args, like)
    except Unsupported as problem:
        program.interpreted.setdefault(name, problem)
    return call_interpreter(function, args, like)


def _compiled_call(function: Any, args: tuple[Any, ...], like: Any) -> Any:
    program, handler, done = builder(), ir.Label(), ir.Label()
    for private in (True, False):  # without copies too, if the function writes into none
        body: list[ir.Statement] = []
        failures = len(program.failures)
        with ir.setting(body=body, handler=handler, region=program.region):
            given = [arg.copy() if private and isinstance(arg, Array) else arg for arg in args]
            result = staged_conformed(calls.call(function, *given), like)
        written = any(arg.buffer.writes for arg in given if isinstance(arg, Array))
        if written or all(map(_is_small, args)):
            break
    may_fail = len(program.failures) > failures
    if may_fail:  # it keeps the other guards behind the arguments, which the handler reads
        ir.emit("guard", True, failures + 1, handler)
    program.body += body
    if may_fail:
        ir.emit("jump", done)
        ir.emit("label", handler)
        call_interpreter(function, args, like)
        ir.emit("abort")
        ir.emit("label", done)
    return result


def _is_small(value: Any) -> bool:
    return not any(isinstance(length, Scalar) for length in arrays.shape_of(value))


@implements(in_interpreter)
def _staged_in_interpreter(function: Any, *args: Any) -> None:
    call_interpreter(function, args, None)
