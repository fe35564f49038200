"""A function as statements, and which of their values carry a derivative."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import attrs

from mcframe.autodiff.rules import RULES, moving_operands
from mcframe.core.compiler import arrays, calls, ir
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.ir import Buffer, Op, Statement, Unsupported, builder
from mcframe.core.compiler.statements import operations


@attrs.frozen
class Trace:
    """`body` reads `x` and writes `value` and `extra`. No other statements know these arrays."""

    body: list[Statement]
    x: Array
    value: Array
    extra: tuple[Array, ...]

    def is_local(self, buffer: Buffer) -> bool:
        """Whether the function made this memory, or was given it for its own."""
        return not buffer.is_input and buffer.serial >= self.x.buffer.serial


def traced(function: Any, x: Any, has_extra: bool = False) -> Trace:
    """Stage `function(x)` aside. It gets a copy, since it may also know `x` as a constant."""
    own = float_copy(x)
    body: list[Statement] = []
    with ir.setting(body=body):
        result = calls.call(function, own if own.ndim else own.at())
        value, extra = result if has_extra else (result, ())
        return Trace(body, own, float_copy(value), tuple(arrays.as_array(e).copy() for e in extra))


def float_copy(value: Any) -> Array:
    array = arrays.as_array(value)
    return arrays.tabulate(array.shape, array.at, float)


def written(op: Op) -> list[Buffer]:
    """The buffers whose entries an operation may change."""
    return [arg for arg in op.args if isinstance(arg, Buffer) and op.name in ("store", "call")]


def active_values(trace: Trace) -> set[Any]:
    """The scalars and buffers that both depend on `x` and bear on the value."""
    flows = [flow for op in operations(trace.body) for flow in _flows(op)]
    varied = _reached(trace.x.buffer, flows)
    return varied & _reached(trace.value.buffer, (flow[::-1] for flow in flows))


def _flows(op: Op) -> Iterable[tuple[Any, Any]]:
    if op.name == "load":
        return [(op.args[0], op.result)]
    if op.name == "store":
        return [(op.args[2], op.args[0])]
    if op.name == "call":
        floats = [buffer for buffer in written(op) if buffer.dtype is float]
        return [flow for buffer in floats for flow in ((buffer, op), (op, buffer))]
    return [] if op.name in ir.EFFECTS else [(arg, op.result) for _, arg in moving_operands(op)]


def _reached(start: Any, flows: Iterable[tuple[Any, Any]]) -> set[Any]:
    onward = defaultdict(list)
    for source, destination in flows:
        onward[source].append(destination)
    seen, waiting = {start}, [start]
    while waiting:
        new = set(onward[waiting.pop()]) - seen
        seen |= new
        waiting += new
    return seen


def obstacle(trace: Trace) -> Unsupported | None:
    """Why the function has no exact derivative, if it has none."""
    active, steps = active_values(trace), operations(trace.body)
    for i, op in enumerate(steps):
        if op.name == "call" and op in active:
            return _opaque_call(op, steps[:i], steps[i:])
        if op.result in active and op.name != "load" and op.name not in RULES:
            return _problem(f"the operation {op.name!r} has no derivative", builder().location)
        if op.name == "store" and op.args[0] in active and not trace.is_local(op.args[0]):
            return _problem("it keeps values in an array that outlives it", builder().location)
    return None


def _opaque_call(call: Op, before: list[Op], after: list[Op]) -> Unsupported:
    program = builder()
    if any(op.name == "argument" and op.result is call.args[0] for op in before):
        reasons = list(program.interpreted.values())
        return _problem("it runs in the interpreter", reasons[-1].location if reasons else None)
    # Statements don't know their lines, but the guard that follows a library's routine does.
    failure = program.failures[next(op for op in after if op.name == "guard").args[1] - 1]
    return _problem(f"{failure.message.split()[0]} has no derivative", failure.location)


def _problem(message: str, location: ir.Location | None) -> Unsupported:
    problem = Unsupported(f"{message}, so central differences stand in for the exact derivative")
    problem.location = location
    return problem


def shadows_of(active: set[Any], body: list[Statement]) -> dict[Buffer, Buffer]:
    """A buffer for the derivatives of each active one, in an order that never varies."""
    touched = (op.args[0] for op in operations(body) if op.args and op.args[0] in active)
    return {b: Buffer(float, b.capacity) for b in touched if isinstance(b, Buffer)}


def early_sizes() -> dict[Buffer, Any]:
    """Of the buffers that are allocated ahead of everything."""
    return {op.args[0]: op.args[1] for op in operations(builder().prologue, "allocate")}
