"""Numbers that differ between lanes, as vectors."""

from __future__ import annotations

from typing import Any

from llvmlite import ir as llvm

from mcframe.core.compiler import primitives
from mcframe.core.compiler.ir import Op
from mcframe.core.compiler.lowering import Lowering
from mcframe.core.compiler.primitives import BIT, DOUBLE, WORD
from mcframe.core.compiler.scalars import Scalar


class Vectors(Lowering):
    """`mask` holds the lanes that are running."""

    plan: Any = None  # of the loop that is being written
    is_apart = is_wide = False  # whether the statement is not vectorised, and whether it varies
    running: Any
    failed: Any  # the lanes that failed the last guard
    cells: dict[Scalar, Any]  # for values whose code may have been skipped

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

    def op_pack(self, op: Op, *calls: Op) -> None:
        width, args = 1 << (len(calls) - 1).bit_length(), []
        for column in zip(*(call.args for call in calls), strict=True):
            args.append(llvm.VectorType(DOUBLE, width)(1.5))  # on which no function is slow
            for lane, operand in enumerate(column):
                args[-1] = self.code.insert_element(args[-1], self.value(operand), WORD(lane))
        results = primitives.emit(self.code, calls[0].name, args)
        for lane, call in enumerate(calls):
            self.values[call.result] = self.code.extract_element(results, WORD(lane))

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
