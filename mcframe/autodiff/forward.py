"""Forward mode: each statement is followed by its tangent. See Griewank and Walther (2008),
"Evaluating Derivatives", chapter 3. Loops and branches stay as they are, so what vectorised does.
"""

from __future__ import annotations

import functools
from typing import Any

import attrs

from mcframe.autodiff.rules import chained, moving_operands, partial
from mcframe.autodiff.trace import Trace, active_values, early_sizes, shadows_of
from mcframe.core.compiler import arrays, ir, scalars
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.ir import Op, Statement, builder


def emit_with_tangent(trace: Trace, direction: Array) -> Array:
    """Emit the function, and return the rate at which its value changes along `direction`."""
    active = active_values(trace)
    if not active:
        builder().body += trace.body
        return arrays.tabulate(trace.value.shape, lambda *_: 0.0)
    shadows = shadows_of(active, trace.body)
    shadows[trace.x.buffer] = arrays.tabulate(trace.x.shape, direction.at, float).buffer
    for buffer, size in early_sizes().items():
        if buffer in shadows:
            builder().prologue.append(Op("allocate", (shadows[buffer], size)))
    _Tangents(active, shadows).emit(trace.body)
    return attrs.evolve(trace.value, buffer=shadows[trace.value.buffer])


@attrs.frozen
class _Tangents:
    active: set[Any]
    of: dict[Any, Any]  # scalars and buffers alike

    def emit(self, body: list[Statement]) -> None:
        for step in body:
            if isinstance(step, Op):
                builder().body.append(step)
                self._follow(step)
            else:
                builder().body.append(twin := attrs.evolve(step, body=[]))
                with ir.setting(body=twin.body):
                    self.emit(step.body)

    def _follow(self, op: Op) -> None:
        if op.name == "store" and op.args[0] in self.active:
            scalars.store(self.of[op.args[0]], op.args[1], self.of.get(op.args[2], 0.0))
        elif op.name == "allocate" and op.args[0] in self.active:
            ir.emit("allocate", self.of[op.args[0]], op.args[1])
        elif op.name == "load" and op.result in self.active:
            self.of[op.result] = scalars.load(self.of[op.args[0]], op.args[1])
        elif op.result in self.active:
            moving = [(i, arg) for i, arg in moving_operands(op) if arg in self.active]
            terms = [chained(self.of[arg], partial(op, i)) for i, arg in moving]
            self.of[op.result] = functools.reduce(scalars.add, terms)
