"""Loads and stores of vectors."""

from __future__ import annotations

from typing import Any

from llvmlite import ir as llvm

from mcframe.core.compiler import primitives
from mcframe.core.compiler.ir import Buffer, Op
from mcframe.core.compiler.lockstep.vectors import Vectors
from mcframe.core.compiler.lowering import stored_type
from mcframe.core.compiler.primitives import BIT, BYTE, POINTER, WORD
from mcframe.core.compiler.scalars import Scalar

ALIGNED = llvm.IntType(32)(1)  # to one byte


class WideMemory(Vectors):
    """Where each lane has a buffer of its own, their copies of an entry lie side by side."""

    widths: dict[Buffer, int]  # of those buffers

    def room_for(self, buffer: Buffer) -> int:
        return super().room_for(buffer) * self.widths.get(buffer, 1)

    def op_allocate(self, op: Op, buffer: Buffer, size: Any) -> None:
        if buffer in self.widths:
            entries, size = self.value(size), Scalar(int)
            is_sane = self.code.icmp_unsigned("<", entries, WORD(2**56))
            wide = self.code.mul(entries, WORD(self.widths[buffer]))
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

    def scattered(self, buffer: Buffer, offset: Any) -> Any:
        """A vector of addresses."""
        offsets, start = self.wide(offset), self.code.ptrtoint(self.pointer(buffer), WORD)
        if buffer in self.widths:
            rows = self.code.mul(offsets, offsets.type(self.plan.width))
            offsets = self.code.add(rows, self.lane_numbers())
        offsets = self.code.mul(offsets, offsets.type(1 if buffer.dtype is bool else 8))
        return self.code.inttoptr(self.code.add(self.spread(start), offsets), self.vector(POINTER))

    def masked(self, name: str, buffer: Buffer, result: Any, *args: Any) -> Any:
        lanes, kind = f"v{self.plan.width}", stored_type(buffer).intrinsic_name
        name = f"llvm.masked.{name}.{lanes}{kind}.{lanes}p0"
        return self.tagged(primitives.call(self.code, name, result, *args), buffer)

    def whole(self, buffer: Buffer, address: Any) -> Any:
        kind = self.vector(stored_type(buffer))
        return self.tagged(self.code.load(address, typ=kind, align=1), buffer)

    def op_load(self, op: Op, buffer: Buffer, offset: Any) -> Any:
        if not self.is_together or op.result not in self.plan.varying:
            return super().op_load(op, buffer, offset)
        if self.is_contiguous(buffer, offset):
            lanes = self.whole(buffer, self.entry_at(buffer, self.held(offset), WORD(0)))
        else:
            zeros, places = self.vector(stored_type(buffer))(None), self.scattered(buffer, offset)
            lanes = self.masked("gather", buffer, zeros.type, places, ALIGNED, self.mask, zeros)
        return self.code.trunc(lanes, self.vector(BIT)) if buffer.dtype is bool else lanes

    def op_store(self, op: Op, buffer: Buffer, offset: Any, operand: Any) -> None:
        if not self.is_together or not (buffer in self.widths or self.plan.is_varying(offset)):
            super().op_store(op, buffer, offset, operand)
            return
        lanes = self.wide(operand)
        lanes = self.code.zext(lanes, self.vector(BYTE)) if buffer.dtype is bool else lanes
        if not self.is_contiguous(buffer, offset):
            places = self.scattered(buffer, offset)
            self.masked("scatter", buffer, llvm.VoidType(), lanes, places, ALIGNED, self.mask)
            return
        address = self.entry_at(buffer, self.held(offset), WORD(0))
        if op in self.plan.masked or buffer not in self.widths:
            lanes = self.code.select(self.mask, lanes, self.whole(buffer, address))
        self.tagged(self.code.store(lanes, address, align=1), buffer)
