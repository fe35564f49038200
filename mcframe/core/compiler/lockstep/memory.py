"""Loads and stores of vectors."""

from __future__ import annotations

from typing import Any

from mcframe.core.compiler.ir import Buffer, Op
from mcframe.core.compiler.lockstep.vectors import Vectors
from mcframe.core.compiler.lowering import stored_type
from mcframe.core.compiler.primitives import BIT, BYTE, WORD
from mcframe.core.compiler.scalars import Scalar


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
            super().op_store(op, buffer, offset, operand)
            return
        lanes = self.wide(operand)
        lanes = self.code.zext(lanes, self.vector(BYTE)) if buffer.dtype is bool else lanes
        if not self.is_contiguous(buffer, offset):
            for lane, address in self.scattered(buffer, offset):
                entry = self.code.extract_element(lanes, lane)
                self.tagged(self.code.store(entry, address), buffer)
            return
        address = self.entry_at(buffer, self.held(offset), WORD(0))
        if op in self.plan.masked or buffer not in self.widths:
            lanes = self.code.select(self.mask, lanes, self.whole(buffer, address))
        self.tagged(self.code.store(lanes, address, align=1), buffer)
