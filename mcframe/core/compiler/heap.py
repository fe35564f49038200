"""The memory of buffers whose size is known only at run time. It lasts for one call."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable
from typing import Any

from llvmlite import ir as llvm

from mcframe.core.compiler import primitives
from mcframe.core.compiler.ir import Buffer, Op, Statement
from mcframe.core.compiler.primitives import BIT, BYTE, POINTER, WORD
from mcframe.core.compiler.statements import operations, uses_in

CACHE_LINE = 64  # bytes; a vector that straddles two takes twice as long to load or store


class Heap:
    """A table with a pointer and a capacity for each buffer.

    The table stays in memory. As variables, its entries would be live through every loop, and
    large programs would take twice as long to compile.
    """

    def __init__(self, entry: llvm.IRBuilder, body: list[Statement], tagged: Callable[..., Any]):
        buffers = (value for value in uses_in(body) if isinstance(value, Buffer))
        on_heap = [b for b in buffers if b.capacity is None and not b.is_input]
        self.rows = {buffer: row for row, buffer in enumerate(on_heap)}
        self.table = entry.alloca(WORD, 2 * len(on_heap) + 1)
        self.table.type = POINTER
        zeros = self.table, BYTE(0), WORD(16 * len(on_heap)), BIT(False)
        primitives.call(entry, "llvm.memset.p0.i64", llvm.VoidType(), *zeros)
        self.tagged = lambda access: tagged(access, self)

        # A buffer that is sized once, before any branch, never moves.
        times = Counter(op.args[0] for op in operations(body, "allocate"))
        opening: Any = itertools.takewhile(lambda step: isinstance(step, Op), body)
        opening = itertools.takewhile(lambda op: op.name not in ("jump", "guard"), opening)
        once = [op.args[0] for op in opening if op.name == "allocate" and times[op.args[0]] == 1]
        self.unmoving: dict[Buffer, Any] = dict.fromkeys(once)

    def _cell(self, code: llvm.IRBuilder, position: Any) -> Any:
        return code.gep(self.table, [position], source_etype=WORD)

    def pointer(self, code: llvm.IRBuilder, buffer: Buffer) -> Any:
        cell = WORD(2 * self.rows[buffer])
        return self.unmoving.get(buffer) or self.tagged(
            code.load(self._cell(code, cell), typ=POINTER)
        )

    def reserve(self, code: llvm.IRBuilder, buffer: Buffer, size: Any) -> Any:
        """Make room for `size` entries, keeping the contents. Returns whether there was memory."""
        row, before = 2 * self.rows[buffer], code.block
        if buffer in self.unmoving:
            size = code.add(size, WORD(CACHE_LINE // 8))
            grown = code.call(_grow(code.module), [self._cell(code, WORD(row)), size])
            start = self.pointer(code, buffer)
            gap = code.and_(code.neg(code.ptrtoint(start, WORD)), WORD(CACHE_LINE - 1))
            self.unmoving[buffer] = code.gep(start, [gap], source_etype=BYTE)
            return grown
        capacity = self.tagged(code.load(self._cell(code, WORD(row + 1)), typ=WORD))
        with code.if_then(code.icmp_unsigned(">=", size, capacity), likely=False):
            grown = code.call(_grow(code.module), [self._cell(code, WORD(row)), size])
        enough = code.phi(BIT)
        enough.add_incoming(BIT(True), before)
        enough.add_incoming(grown, grown.parent)
        return enough

    def release(self, code: llvm.IRBuilder) -> None:
        if not self.rows:
            return
        before, freeing, after = code.block, code.append_basic_block(), code.append_basic_block()
        code.branch(freeing)
        code.position_at_end(freeing)
        cell = code.phi(WORD)
        pointer = code.load(self._cell(code, cell), typ=POINTER)
        primitives.call(code, "free", llvm.VoidType(), pointer)
        cell.add_incoming(WORD(0), before)
        cell.add_incoming(following := code.add(cell, WORD(2)), freeing)
        code.cbranch(code.icmp_signed("<", following, WORD(2 * len(self.rows))), freeing, after)
        code.position_at_end(after)


def _grow(module: llvm.Module) -> llvm.Function:
    """`grow(row, size)`, which at least doubles a buffer, so that appending takes linear time."""
    function = primitives.declared(module, "grow", BIT, POINTER, WORD)
    if function.blocks:
        return function
    function.linkage = "internal"
    function.attributes.add("noinline")
    (row, size), code = function.args, llvm.IRBuilder(function.append_basic_block())
    with code.if_then(code.icmp_unsigned(">=", size, WORD(2**56))):
        code.ret(BIT(False))
    capacity = code.gep(row, [WORD(1)], source_etype=WORD)
    entries = code.add(code.add(size, code.load(capacity, typ=WORD)), WORD(1))
    old, length = code.load(row, typ=POINTER), code.mul(entries, WORD(8))
    new = primitives.call(code, "realloc", POINTER, old, length)
    with code.if_then(code.icmp_unsigned("==", new, POINTER(None))):
        code.ret(BIT(False))
    code.store(new, row)
    code.store(entries, capacity)
    code.ret(BIT(True))
    return function
