"""Reverse mode: the function, then its statements backwards, passing on adjoints.

See Hascoët and Pascual (2013), "The Tapenade automatic differentiation tool". Each active buffer
has a shadow for its adjoints. A loop whose turns are independent is reversed by one that runs
forwards too. That vectorises, and the compiler fuses the two into one pass where it can.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from mcframe.autodiff.adjoints import Adjoint
from mcframe.autodiff.outline import Outline, Scope
from mcframe.autodiff.recall import Block, Recall
from mcframe.autodiff.rules import chained, moving_operands, partial
from mcframe.autodiff.tape import Tape
from mcframe.autodiff.tidying import tidied
from mcframe.autodiff.trace import Trace, early_sizes, shadows_of
from mcframe.core.compiler import arrays, ir, scalars
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.ir import Branch, Buffer, Loop, Op, Statement, builder
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.statements import operations

NOTHING = -0.0  # adding it changes no number, so the addition is dropped; 0.0 would change -0.0


class Entry(NamedTuple):
    buffer: Buffer
    offset: Any


def emit_with_gradient(trace: Trace) -> Array:
    """Emit the function, and return the gradient of its value."""
    trace, handlers = tidied(trace)
    outline, tape = Outline(trace), Tape()
    way_back: list[Statement] = []
    # Cleared first: a load that straddles fresh stores waits for all that comes before them.
    gradient = arrays.tabulate(trace.x.shape, lambda _: 0.0)
    with ir.setting(body=way_back):
        if outline.active:
            shadows = _cleared_shadows(trace, outline, tape) | {trace.x.buffer: gradient.buffer}
            scalars.store(shadows[trace.value.buffer], 0, 1.0)
            _Sweep(Recall(trace.body, outline, tape), shadows).reverse(trace.body)
    builder().body += tape.woven(trace.body) + way_back
    if handlers:  # out here they don't keep loops apart
        ir.emit("jump", done := ir.Label())
        builder().body += handlers
        ir.emit("label", done)
    return gradient


def _cleared_shadows(trace: Trace, outline: Outline, tape: Tape) -> dict[Buffer, Buffer]:
    shadows, early = shadows_of(outline.active - {trace.x.buffer}, trace.body), early_sizes()
    allocations = operations(trace.body, "allocate")
    for buffer, shadow in shadows.items():
        size = early.get(buffer, buffer.capacity)
        if size is None:
            own = [op for op in allocations if op.args[0] is buffer]
            size = scalars.load(tape.largest_size(own))
        if shadow.capacity is None:
            ir.emit("allocate", shadow, size)
        for i in scalars.loop(size):
            scalars.store(shadow, i, NOTHING)
    return shadows


def _add_to(buffer: Buffer, offset: Any, change: Any) -> None:
    scalars.store(buffer, offset, scalars.load(buffer, offset) + change)


class _Sweep:
    def __init__(self, recall: Recall, shadows: dict[Buffer, Buffer]) -> None:
        self.recall, self.outline, self.tape = recall, recall.outline, recall.tape
        self.shadows = shadows
        self.of_entries: set[Any] = set()  # the adjoints of sums that are entries of arrays
        self.scattered: dict[Op, Buffer | None] = {}  # loads of the present loop; see `_scatter`

    def reverse(self, body: list[Statement]) -> None:
        for step in filter(self.outline.has_derivative, reversed(body)):
            if isinstance(step, Loop):
                self._loop(self.outline.scope_of[step.index])
            elif isinstance(step, Branch):
                self._branch(step)
            elif step.name == "store":
                self._store(step)
            elif (change := self._take(step.result)) is not None:
                (self._load if step.name == "load" else self._arithmetic)(step, change)

    def _give(self, receiver: Any, change: Adjoint) -> None:
        adjoints = self.recall.blocks[-1].adjoints
        adjoints[receiver] = adjoints[receiver].plus(change) if receiver in adjoints else change

    def _take(self, scalar: Scalar) -> Adjoint | None:
        parts = [b.adjoints.pop(scalar) for b in self.recall.blocks if scalar in b.adjoints]
        return functools.reduce(Adjoint.plus, parts) if parts else None

    # Operations

    def _arithmetic(self, op: Op, change: Adjoint) -> None:
        if change.untested_from is None and op.name in ("add", "sub", "mul"):
            change = Adjoint(change.value, op, is_exact=True)
        for i, operand in moving_operands(op):
            if operand in self.outline.active:
                slope = partial(op, i, self.recall.value)
                if self._needs_no_test(op, i, change):
                    is_exact = change.is_exact and op.name in ("add", "sub", "neg")
                    self._give(
                        operand, Adjoint(change.value * slope, change.untested_from, is_exact)
                    )
                else:
                    self._give(operand, Adjoint(chained(change.tested(), slope)))

    def _needs_no_test(self, op: Op, position: int, change: Adjoint) -> bool:
        if change.value in self.of_entries:  # the inner loop of `X @ beta` has no time for it
            return op.name == "mul" and self.outline.is_data(op.args[1 - position])
        if op.name == "div" and position == 1:  # an infinite divisor leaves the sum finite
            is_plain = not self.outline.is_inside(op.args[1], self.outline.scope_of[op])
        else:
            is_plain = op.name in ("add", "sub", "neg", "mul", "div")
        return is_plain and change.untested_from is not None

    def _store(self, op: Op) -> None:
        buffer, offset, value = op.args[0], self.recall.value(op.args[1]), op.args[2]
        scope, is_sum = self.outline.scope_of[op], op in self.outline.sums
        if op in self.outline.undone:
            scalars.store(buffer, offset, self.recall.read(self.tape.overwritten(op, scope), scope))
        change = scalars.load(self.shadows[buffer], offset)
        if value in self.outline.active:
            is_total = is_sum and buffer.capacity == 1 and scope in self.outline.independent
            self._give(value, Adjoint(change, op if is_total else None))
        if not is_sum:
            scalars.store(self.shadows[buffer], offset, NOTHING)
        elif buffer.capacity != 1:
            self.of_entries.add(change)

    def _load(self, op: Op, change: Adjoint) -> None:
        (buffer, offset), (*around, block) = op.args, self.recall.blocks
        is_turn = around and around[-1].scope is not block.scope
        if op in self.outline.carries:
            return
        if op in self.scattered:
            self.scattered[op] = column = self.tape.column(block.scope, float)
            scalars.store(column, self.recall.turn(block.scope), change.tested())
        elif is_turn and self._is_steady(op, block.scope):
            self._give(Entry(buffer, offset), change)
        else:
            _add_to(self.shadows[buffer], self.recall.value(offset), change.tested())

    def _is_steady(self, load: Op, scope: Scope) -> bool:
        buffer, offset = load.args
        return buffer not in scope.written and not self.outline.is_inside(offset, scope)

    # Control

    def _branch(self, branch: Branch) -> None:
        scope = self.outline.scope_of[branch]
        block = Block(scope, [], {})
        with self.recall.inside(block):
            self.reverse(branch.body)
        was_taken = self.recall.read(self.tape.visits(branch, scope), scope)
        for receiver, total in self._emit(Branch(was_taken, block.body), block):
            self._give(receiver, Adjoint(total))

    def _loop(self, scope: Scope) -> None:
        if scope.breaks:
            count = self.recall.read(self.tape.turns_begun(scope), scope.parent)
        else:
            count = self.recall.value(scope.loop.count)
        independent = scope in self.outline.independent
        scope.loop.elementwise |= independent
        if independent and scope.depth == 1:
            self.scattered = dict.fromkeys(self._irregular_loads(scope))
        loop, block = self._new_loop(scope, count, forwards=independent)
        loop.elementwise = independent
        with self.recall.inside(block):
            self.reverse(scope.loop.body)
        for receiver, total in self._emit(loop, block):
            if isinstance(receiver, Entry):  # a loop of no turns vouches for no offset
                offset = self.recall.value(receiver.offset)
                if isinstance(offset, Scalar) or offset >= (receiver.buffer.capacity or 1):
                    offset = scalars.select(scalars.greater(count, 0), offset, 0)
                _add_to(self.shadows[receiver.buffer], offset, total)
            else:
                self._give(receiver, Adjoint(total))
        self._scatter(scope, count)

    def _new_loop(self, scope: Scope, count: Any, forwards: bool) -> tuple[Loop, Block]:
        loop = Loop(Scalar(int), count, [])
        with ir.setting(body=loop.body):
            index = loop.index if forwards else (count - 1) - loop.index
        return loop, Block(scope, loop.body, {scope.loop.index: index})

    def _emit(self, statement: Loop | Branch, block: Block) -> list[tuple[Any, Any]]:
        """Emit a block, and return what it has summed for values that were made outside it."""
        totals = {receiver: scalars.Variable(NOTHING) for receiver in block.adjoints}
        with ir.setting(body=block.body):
            for receiver, total in totals.items():
                block.adjoints[receiver] = block.adjoints[receiver].for_all_turns()
                total.value += block.adjoints[receiver].value
        builder().body.append(statement)
        return [
            (receiver, Adjoint(total.value, block.adjoints[receiver].untested_from).tested())
            for receiver, total in totals.items()
        ]

    def _irregular_loads(self, scope: Scope) -> list[Op]:
        """Those whose entries other turns may read too, as in `a[group]` or `x[1:] - x[:-1]`."""
        found = []
        places: dict[Buffer, Any] = {}
        for op in scope.loop.body:
            read_only = op.name == "load" and op.args[0] not in scope.written
            if read_only and op.result in self.outline.active and not self._is_steady(op, scope):
                buffer, offset = op.args
                strided = self.outline.is_strided(offset, scope)
                if not strided or places.setdefault(buffer, offset) is not offset:
                    found.append(op)
        return found

    def _scatter(self, scope: Scope, count: Any) -> None:
        """Add up the adjoints of irregular loads apart, so that the main loop vectorises."""
        for op, column in self.scattered.items():
            if column is not None:
                loop, block = self._new_loop(scope, count, forwards=True)
                with self.recall.inside(block):
                    offset = self.recall.value(op.args[1])
                    _add_to(self.shadows[op.args[0]], offset, self.recall.read(column, scope))
                builder().body.append(loop)
        self.scattered = {}
