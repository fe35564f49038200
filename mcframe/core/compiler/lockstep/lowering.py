"""Writes the loops that run side by side as vector code, and all else as usual."""

from __future__ import annotations

from typing import Any

from llvmlite import ir as llvm

from mcframe.core.compiler import elementary, ir
from mcframe.core.compiler.ir import Branch, Label, Loop, Op, Statement
from mcframe.core.compiler.lockstep.divergence import Divergence, accesses
from mcframe.core.compiler.lockstep.memory import WideMemory
from mcframe.core.compiler.lockstep.packing import packed
from mcframe.core.compiler.primitives import BIT, WORD
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.statements import is_op, operations


class LockstepLowering(WideMemory):
    """Lanes that jump wait at the label. Code that could do harm is skipped if none is running."""

    def __init__(self, function: llvm.Function, body: list[Statement]) -> None:
        marks = {op.result: op.args[1] for op in operations(body, "side_by_side")}
        loops = [s for s in ir.walk(body) if isinstance(s, Loop) and s.count in marks]
        everywhere = accesses(body if loops else [])
        found = (Divergence(loop, marks[loop.count], everywhere) for loop in loops)
        self.plans = {plan.loop: plan for plan in found if plan.is_possible}
        self.widths = {
            buffer: plan.width
            for plan in self.plans.values()
            for buffer in plan.private & plan.varying
        }
        self.may_be_idle = False
        self.waiting: dict[Label, Any] = {}
        self.recent: list[Scalar] = []  # made since lanes last met
        self.cells = {}
        super().__init__(function, body)

    def loop(self, loop: Loop) -> None:
        if plan := self.plans.get(loop):
            count, group = Scalar(int), Scalar(int)
            padded = self.code.add(self.value(loop.count), WORD(plan.width - 1))
            self.values[count] = self.code.sdiv(padded, WORD(plan.width))
            self.turns(Loop(group, count, [Op("group", (group, plan))]))
        elif self.is_together and self.plan.is_left_early(loop):
            after = Label()
            self.turns(Loop(loop.index, loop.count, [Op("unless_idle", (after,)), *loop.body]))
            super().op_label(Op("label", ()), after)
            self.may_be_idle = True
        elif not self.plan and any(isinstance(step, Loop) for step in ir.walk(loop.body)):
            self.turns(Loop(loop.index, loop.count, packed(loop.body)))  # it can't be vectorised
        else:
            (self.turns if self.plan else super().loop)(loop)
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
            super().statements(body)
            return
        onward = Label()  # the next place where lanes may be waiting
        for step in body:
            if self.may_be_idle and self.needs_a_lane(step):
                self.leave_if_idle(self.block(onward))
            if step in self.plan.apart:
                if isinstance(step, Branch) and step.runs_once:  # its guards fail for all lanes
                    self.code.store(self.mask, self.failed)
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
            super().op_guard(op, condition, failure, handler)
            return
        failed = self.where(self.code.not_(self.wide(condition)))
        self.code.store(failed, self.failed)
        self.require(self.is_empty(failed), failure, handler)

    def leave_if_idle(self, block: llvm.Block) -> None:
        with self.code.if_then(self.is_empty(self.mask)):
            self.code.branch(block)
        self.may_be_idle = False
