"""What a host and its guest say to each other: a vector, answered by a number and a vector."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mcframe.core.compiler import arrays, calls, ir, scalars
from mcframe.core.compiler.ir import ANSWERER, SURROUNDINGS, Buffer
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.table import direct


@direct
def serve(guest: int, length: int, *answers: Callable[[Any], tuple[float, Any]]) -> None:
    """All that a host does: run the guest, and answer its questions about vectors of a length."""
    count = ir.emit("guest", guest, result=Scalar(int))
    for turn in scalars.loop(count):
        question, done = ir.emit("asked", turn, 0, result=Scalar(int)), ir.Label()
        given, number, vector = (
            ir.emit("asked", turn, place, result=Buffer(float, is_input=True))
            for place in (1, 2, 3)
        )
        for own, answer in enumerate(answers):
            with ir.when(scalars.not_equal(question, own)):
                ir.emit("jump", other := ir.Label())
            with ir.setting(region=object()):
                value, values = calls.call(answer, arrays.contiguous(given, (length,)))
                scalars.store(number, 0, value)
                for (i,) in arrays.indices(values.shape):
                    scalars.store(vector, i, values.at(i))
            ir.emit("jump", done)
            ir.emit("label", other)
        ir.emit("label", done)


@direct
def ask(question: int, x: Any, length: int) -> tuple[Any, Any]:
    """In a guest, what the host's answer of that number gives for x. Its vector has this length."""
    if x.dtype is not float:
        raise ir.Unsupported("a host answers questions about floats only")
    given = x if (x.offset, x.strides) == (0, (1,)) else x.copy()
    number, vector = arrays.empty(()), arrays.empty((length,))
    callee = (ir.emit("argument", i, result=Scalar(int)) for i in (ANSWERER, SURROUNDINGS))
    buffers = given.buffer, number.buffer, vector.buffer
    failed = ir.emit("call", *callee, question, *buffers, result=Scalar(int))
    with ir.when(scalars.not_equal(failed, 0)):
        ir.emit("abort")
    return number.at(), vector
