"""Functions that are compiled on their own, for all lengths, so that many programs share them."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

from mcframe.core.compiler import arrays, calls, ir, scalars
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.ir import Buffer, Op, builder
from mcframe.core.compiler.machine import machine_code
from mcframe.core.compiler.optimising import whole_program
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.table import implements
from mcframe.core.state import State


def apart(function: Callable[..., None], *args: State | bool) -> None:
    """`function(*args)`, which changes States and seldom runs. It may read no other data."""
    function(*args)


@implements(apart)
def _staged_apart(function: Any, *args: Any) -> None:
    caller = builder()
    given = _Arguments()
    first_callback = given.number(len(caller.callbacks))
    callee = ir.Builder(caller.inputs, given.prologue, first_callback=first_callback)
    words = len(caller.inputs.recipe.words)
    with ir.building(callee):
        own = [arg.map(given.array) if isinstance(arg, State) else arg for arg in args]
        calls.call(function, *own)
    if len(caller.inputs.recipe.words) > words:
        raise ir.Unsupported("a function that is compiled apart may read only its arguments")
    caller.callbacks += callee.callbacks
    address = ctypes.cast(machine_code(whole_program(callee)), ctypes.c_void_p).value

    # A variable goes by a copy. If its own address were passed, it could never be a register.
    for variable, copy in given.variables:
        scalars.store(copy, 0, variable.at())
    entry = caller.inputs.word(lambda _: address, Scalar(int, True))
    callback = ir.emit("argument", 0, result=Scalar(int))
    status = ir.emit("call", entry, 0, callback, *given.values, result=Scalar(int))
    ir.guard(scalars.less_equal(0, status), MemoryError, "an array doesn't fit in memory")
    for number, failure in enumerate(callee.failures, 1):
        with ir.setting(location=failure.location):
            ir.guard(scalars.not_equal(status, number), failure.error, failure.message)
    for variable, copy in given.variables:
        variable.put((), scalars.load(copy))


class _Arguments:
    """What the caller passes, and the statements by which the callee takes it."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self.prologue: list[ir.Statement] = []
        self.variables: list[tuple[Array, Buffer]] = []
        self._lengths: dict[Any, Any] = {0: 0}

    def _passed(self, value: Any, result: Any) -> Any:
        self.values.append(value)
        self.prologue.append(Op("argument", (len(self.values),), result))
        return result

    def number(self, value: Any) -> Scalar:
        return self._passed(value, Scalar(int, True))

    def array(self, leaf: Array) -> Array:
        arrays.note_write(leaf.buffer)
        own = Buffer(leaf.dtype, is_input=True)
        if not leaf.ndim:
            self.variables.append((leaf, copy := Buffer(leaf.dtype, 1)))
            return arrays.contiguous(self._passed(copy, own), ())
        for length in leaf.shape:
            if length not in self._lengths:
                self._lengths[length] = self.number(length)
        shape = tuple(self._lengths[length] for length in leaf.shape)
        return arrays.contiguous(self._passed(leaf.buffer, own), shape, self.number(leaf.offset))
