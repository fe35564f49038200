"""Writes the loops that run side by side as vector code, and all else as usual."""

from __future__ import annotations

from typing import Any

from llvmlite import ir as llvm

from mcframe.core.compiler import elementary, ir, primitives
from mcframe.core.compiler.ir import Branch, Buffer, Label, Loop, Op, Statement
from mcframe.core.compiler.lockstep.divergence import Divergence, accesses, is_op
from mcframe.core.compiler.lowering import Lowering, stored_type
from mcframe.core.compiler.primitives import BIT, BYTE, POINTER, WORD
from mcframe.core.compiler.scalars import Scalar

ALIGNMENT = 64  # bytes in a cache line


class LockstepLowering(Lowering):
    """`mask` holds the lanes that are running. Code that could do harm is skipped if none is."""

    def __init__(self, function: llvm.Function, body: list[Statement]) -> None:
        marks = {op.result: op.args[1] for op in ir.walk(body) if is_op(op, "side_by_side")}
        loops = [s for s in ir.walk(body) if isinstance(s, Loop) and s.count in marks]
        everywhere = accesses(body)
        found = (Divergence(loop, marks[loop.count], everywhere) for loop in loops)
        self.plans = {plan.loop: plan for plan in found if plan.is_possible}
        self.widths = {
            buffer: plan.width
            for plan in self.plans.values()
            for buffer in plan.private & plan.varying
        }
        self.plan: Any = None  # of the loop that is being written
        self.is_apart = self.is_wide = self.may_be_idle = False
        self.waiting: dict[Label, Any] = {}
        self.recent: list[Scalar] = []
        self.cells: dict[Scalar, Any] = {}  # for values whose code may have been skipped
        super().__init__(function, body)

    # Values

    def vector(self, kind: Any) -> Any:
        return llvm.VectorType(kind, self.plan.width)

    def value(self, operand: Any) -> Any:
        """As a vector in a varying operation; and in a guard's handler, for a lane that failed."""
        if self.is_wide or (self.is_apart and self.plan.is_varying(operand)):
            lanes = self.wide(operand)
            return lanes if self.is_wide else self.code.extract_element(lanes, self.failed_lane())
        return self.held(operand)

    def held(self, operand: Any) -> Any:
        """A scalar, unless it varies. Of consecutive numbers, the first."""
        value = super().value(operand)
        if not isinstance(value, llvm.Instruction) or operand not in self.cells:
            return value
        if self.cells[operand] is None:
            self.cells[operand] = self.variable(value.type(None))
            keeper = llvm.IRBuilder()
            keeper.position_after(value)
            keeper.store(value, self.cells[operand])
            self.code.position_at_end(self.code.block)
        return self.code.load(self.cells[operand])

    def wide(self, operand: Any) -> Any:
        value = self.held(operand)
        if isinstance(value.type, llvm.VectorType):
            return value
        value = self.spread(value)
        if isinstance(operand, Scalar) and operand in self.plan.consecutive:
            return self.code.add(value, self.lane_numbers())
        return value

    def spread(self, value: Any) -> Any:
        kind = self.vector(value.type)
        if isinstance(value, llvm.Constant):
            return kind([value] * kind.count)
        first = self.code.insert_element(kind(None), value, WORD(0))
        return self.code.shuffle_vector(first, first, self.vector(llvm.IntType(32))(None))

    def lane_numbers(self) -> Any:
        return self.vector(WORD)(list(range(self.plan.width)))

    def arithmetic(self, op: Op) -> Any:
        if not self.is_together or op.result not in self.plan.varying:
            return super().arithmetic(op)
        if op.result in self.plan.consecutive:
            return self.code.add(*map(self.held, op.args))
        self.sums.discard(op.result)  # each lane adds its terms in order
        self.is_wide = True
        value = super().arithmetic(op)
        self.is_wide = False
        return value

    def op_side_by_side(self, op: Op, count: Any, width: int) -> Any:
        return self.value(count)

    # Masks

    @property
    def is_together(self) -> bool:
        return self.plan is not None and not self.is_apart

    @property
    def mask(self) -> Any:
        return self.code.load(self.running)

    @mask.setter
    def mask(self, lanes: Any) -> None:
        self.code.store(lanes, self.running)

    def where(self, condition: Any) -> Any:
        """The running lanes in which it holds. In the others it may be undefined."""
        return self.code.select(self.mask, condition, self.vector(BIT)(None))

    def is_empty(self, lanes: Any) -> Any:
        return self.code.not_(primitives.in_any_lane(self.code, lanes))

    def first_of(self, lanes: Any) -> Any:
        bits = self.code.zext(self.code.bitcast(lanes, llvm.IntType(self.plan.width)), WORD)
        return self.code.cttz(bits, BIT(False))

    def failed_lane(self) -> Any:
        return self.first_of(self.code.load(self.failed))

    def leave_if_idle(self, block: llvm.Block) -> None:
        with self.code.if_then(self.is_empty(self.mask)):
            self.code.branch(block)
        self.may_be_idle = False

    # Control

    def loop(self, loop: Loop) -> None:
        if plan := self.plans.get(loop):
            count, group = Scalar(int), Scalar(int)
            padded = self.code.add(self.value(loop.count), WORD(plan.width - 1))
            self.values[count] = self.code.sdiv(padded, WORD(plan.width))
            super().loop(Loop(group, count, [Op("group", (group, plan))]))
        elif self.is_together and self.plan.is_left_early(loop):
            after = Label()
            super().loop(Loop(loop.index, loop.count, [Op("unless_idle", (after,)), *loop.body]))
            super().op_label(Op("label", ()), after)
            self.may_be_idle = True
        else:
            super().loop(loop)
            self.may_be_idle = False

    def call_loop(self, loop: Loop) -> None:
        (self.loop if self.plan or loop in self.plans else super().call_loop)(loop)

    def op_group(self, op: Op, group: Scalar, plan: Divergence) -> None:
        self.plan, self.may_be_idle = plan, False
        self.values[plan.loop.index] = self.code.mul(self.value(group), WORD(plan.width))
        self.running, self.failed = (self.variable(self.vector(BIT)(None)) for _ in range(2))
        self.mask = self.code.icmp_signed("<", *map(self.wide, (plan.loop.index, plan.loop.count)))
        self.statements(plan.loop.body)
        self.plan = None

    def op_unless_idle(self, op: Op, after: Label) -> None:
        self.leave_if_idle(self.block(after))

    def statements(self, body: list[Statement]) -> None:
        if not self.is_together:
            return super().statements(body)
        onward = Label()  # the next place where lanes may be waiting
        for step in body:
            if self.may_be_idle and self.needs_a_lane(step):
                self.leave_if_idle(self.block(onward))
            if step in self.plan.apart:
                self.is_apart = True
                super().statements([step])
                self.is_apart = False
            elif isinstance(step, Branch) and self.plan.is_varying(step.condition):
                self.split(step)
            elif self.is_divergent(step, "jump"):
                self.wait_at(*ir.operands(step))
                self.leave_for(self.block(onward))
            elif self.is_divergent(step, "label"):
                super().op_label(Op("label", ()), onward)
                self.resume_at(*ir.operands(step))
                onward = Label()
            else:
                super().statements([step])
                if isinstance(step, Op) and step.result is not None:
                    self.recent.append(step.result)
        super().op_label(Op("label", ()), onward)
        self.may_be_idle |= bool(self.waiting)

    def is_divergent(self, step: Statement, name: str) -> bool:
        return is_op(step, name) and ir.operands(step)[0] in self.plan.divergent

    def needs_a_lane(self, step: Statement) -> bool:
        """Whether a statement is unsafe or slow if no lane is running."""
        if step in self.plan.apart or not isinstance(step, Op):
            return not isinstance(step, Branch) or step in self.plan.apart
        if step.name in ("load", "store"):
            buffer, offset = step.args[:2]
            return not (buffer in self.plan.private and buffer.capacity and type(offset) is int)
        if step.name in ("label", "jump"):
            return step.name == "jump" and step.args[0] not in self.plan.divergent
        return step.name in ir.EFFECTS or step.name in elementary.DEFINITIONS

    def split(self, branch: Branch) -> None:
        inside, was_idle = self.where(self.wide(branch.condition)), self.may_be_idle
        outside = self.code.xor(self.mask, inside)
        self.mask, self.may_be_idle = inside, True
        self.statements(branch.body)
        self.mask = self.code.or_(self.mask, outside)
        self.may_be_idle = was_idle or bool(self.waiting)

    def wait_at(self, label: Label) -> None:
        none = self.vector(BIT)(None)
        if label not in self.waiting:
            self.waiting[label] = self.variable(none)
        waiting = self.waiting[label]
        self.code.store(self.code.or_(self.code.load(waiting), self.mask), waiting)
        self.mask = none

    def resume_at(self, label: Label) -> None:
        waiting = self.waiting.pop(label)
        self.mask = self.code.or_(self.mask, self.code.load(waiting))
        self.code.store(self.vector(BIT)(None), waiting)
        self.cells |= dict.fromkeys(self.recent)
        self.recent, self.may_be_idle = [], True

    def op_guard(self, op: Op, condition: Any, failure: int, handler: Label | None) -> None:
        if not self.is_together:
            return super().op_guard(op, condition, failure, handler)
        failed = self.where(self.code.not_(self.wide(condition)))
        self.code.store(failed, self.failed)
        self.require(self.is_empty(failed), failure, handler)

    # Memory. The lanes' copies of an entry lie side by side.

    def pointer(self, buffer: Buffer) -> Any:
        if buffer not in self.widths:
            return super().pointer(buffer)
        if buffer.capacity is None:
            start = super().pointer(buffer)
            if buffer not in self.heap.settled:  # it may move, and must keep its contents
                return start
            gap = self.code.and_(
                self.code.neg(self.code.ptrtoint(start, WORD)), WORD(ALIGNMENT - 1)
            )
            return self.code.gep(start, [gap], source_etype=BYTE)
        if buffer not in self.values:
            size = (buffer.capacity or 1) * self.widths[buffer]
            slot = self.values[buffer] = self.entry.alloca(stored_type(buffer), size)
            slot.type, slot.align = POINTER, ALIGNMENT
        return self.values[buffer]

    def op_allocate(self, op: Op, buffer: Buffer, size: Any) -> None:
        if buffer in self.widths:
            entries, size = self.value(size), Scalar(int)
            is_sane = self.code.icmp_unsigned("<", entries, WORD(2**56))
            wide = self.code.add(self.code.mul(entries, WORD(self.widths[buffer])), WORD(8))
            self.values[size] = self.code.select(is_sane, wide, entries)
        super().op_allocate(op, buffer, size)

    def entry_at(self, buffer: Buffer, offset: Any, lane: Any) -> Any:
        if buffer in self.widths:
            offset = self.code.add(self.code.mul(offset, WORD(self.plan.width)), lane)
        return self.code.gep(self.pointer(buffer), [offset], source_etype=stored_type(buffer))

    def address(self, buffer: Buffer, offset: Any) -> Any:
        if buffer in self.widths:
            return self.entry_at(buffer, self.value(offset), self.failed_lane())
        return super().address(buffer, offset)

    def is_contiguous(self, buffer: Buffer, offset: Any) -> bool:
        if buffer in self.widths:
            return not self.plan.is_varying(offset)
        return offset in self.plan.consecutive

    def scattered(self, buffer: Buffer, offset: Any) -> list[tuple[Any, Any]]:
        """A lane and its address, for each lane. The first that is running stands in for others."""
        stand_in, offsets = self.spread(self.first_of(self.mask)), self.wide(offset)
        lanes = self.code.select(self.mask, self.lane_numbers(), stand_in)
        found = []
        for i in map(WORD, range(self.plan.width)):
            lane = self.code.extract_element(lanes, i)
            found.append(
                (lane, self.entry_at(buffer, self.code.extract_element(offsets, lane), lane))
            )
        return found

    def whole(self, buffer: Buffer, address: Any) -> Any:
        kind = self.vector(stored_type(buffer))
        return self.tagged(self.code.load(address, typ=kind, align=1), buffer)

    def op_load(self, op: Op, buffer: Buffer, offset: Any) -> Any:
        if not self.is_together or op.result not in self.plan.varying:
            return super().op_load(op, buffer, offset)
        if self.is_contiguous(buffer, offset):
            lanes = self.whole(buffer, self.entry_at(buffer, self.held(offset), WORD(0)))
        else:
            lanes = self.vector(stored_type(buffer))(None)
            for i, (_, address) in enumerate(self.scattered(buffer, offset)):
                entry = self.tagged(self.code.load(address, typ=stored_type(buffer)), buffer)
                lanes = self.code.insert_element(lanes, entry, WORD(i))
        return self.code.trunc(lanes, self.vector(BIT)) if buffer.dtype is bool else lanes

    def op_store(self, op: Op, buffer: Buffer, offset: Any, operand: Any) -> None:
        if not self.is_together or not (buffer in self.widths or self.plan.is_varying(offset)):
            return super().op_store(op, buffer, offset, operand)
        lanes = self.wide(operand)
        lanes = self.code.zext(lanes, self.vector(BYTE)) if buffer.dtype is bool else lanes
        if not self.is_contiguous(buffer, offset):
            for lane, address in self.scattered(buffer, offset):
                self.tagged(
                    self.code.store(self.code.extract_element(lanes, lane), address), buffer
                )
            return None
        address = self.entry_at(buffer, self.held(offset), WORD(0))
        if op in self.plan.masked or buffer not in self.widths:
            lanes = self.code.select(self.mask, lanes, self.whole(buffer, address))
        self.tagged(self.code.store(lanes, address, align=1), buffer)
