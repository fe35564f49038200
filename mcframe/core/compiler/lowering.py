"""Writes a staged program in LLVM's language."""

from __future__ import annotations

import hashlib
from typing import Any

import attrs
from llvmlite import ir as llvm

from mcframe.core.compiler import ir, outlining, primitives
from mcframe.core.compiler.elementary import DEFINITIONS
from mcframe.core.compiler.heap import CACHE_LINE, Heap
from mcframe.core.compiler.ir import Branch, Buffer, Label, Loop, Op, Statement
from mcframe.core.compiler.primitives import BYTE, POINTER, TYPES, WORD
from mcframe.core.compiler.scalars import COMPILED_IN, UNROLLED, Scalar, dtype_of
from mcframe.core.compiler.statements import listing, operations, running_sum, sources_in, uses_in

OUT_OF_MEMORY, ABORTED = -1, -2
INTERLEAVED = 4  # vectors at a time
DATA_OFFSET = object.__basicsize__  # in NumPy's C interface, an array's first field is its data


def lower(body: list[Statement], name: str, writer: type[Lowering]) -> llvm.Module:
    """`name(words, callback, *arguments)` returns 0, or the number of a guard that failed."""
    module = llvm.Module(name)
    count = max((1 + op.args[0] for op in operations(body, "argument")), default=0)
    signature = llvm.FunctionType(WORD, [POINTER] + [WORD] * count)
    writer(llvm.Function(module, signature, name), body).finish()
    return module


class Lowering:
    def __init__(self, function: llvm.Function, body: list[Statement], given: Any = ()) -> None:
        """For a loop that is a function of its own, `given` is what the parameters stand for."""
        self.module, self.arguments = function.module, function.args[1:]
        self.begin(function)
        self.status = self.variable(WORD(0))
        self.values: dict[Any, Any] = dict(zip(given, function.args, strict=False))
        self.idle = set() if given else outlining.idle_loops(body)
        self.heap = Heap(self.entry, [] if given else body, self.tagged)
        self.tags: dict[Any, Any] = {}
        self.sources, self.uses = sources_in(body), uses_in(body)
        loops = [step for step in ir.walk(body) if isinstance(step, Loop)]
        self.sums = {term for loop in loops for term in self.running_sums(loop)}
        self.statements(body)

    def begin(self, function: llvm.Function) -> None:
        self.function, self.entry = function, llvm.IRBuilder(function.append_basic_block())
        self.start, self.exit = function.append_basic_block(), function.append_basic_block()
        self.code = llvm.IRBuilder(self.start)
        self.blocks: dict[Label | None, llvm.Block] = {None: self.exit}

    def finish(self) -> None:
        self.entry.branch(self.start)
        self.code.branch(self.exit)
        self.code.position_at_end(self.exit)
        self.heap.release(self.code)
        self.code.ret(self.code.load(self.status))

    def running_sums(self, loop: Loop) -> list[Scalar]:
        """The additions in a loop's `total += ...`. Their order is free, so that they vectorise."""
        ops = (step for step in loop.body if isinstance(step, Op))
        terms = (term for op in ops for term in running_sum(op, self.sources, self.uses))
        return [term for term in terms if term.dtype is float]

    def variable(self, initial: llvm.Constant) -> Any:
        slot = self.entry.alloca(initial.type)
        self.entry.store(initial, slot)
        return slot

    def value(self, operand: Any) -> Any:
        if isinstance(operand, Scalar):
            return self.values[operand]
        if isinstance(operand, Buffer):
            return self.pointer(operand)
        return TYPES[dtype_of(operand)](operand)

    def block(self, label: Label | None) -> llvm.Block:
        if label not in self.blocks:
            self.blocks[label] = self.function.append_basic_block()
        return self.blocks[label]

    def leave_for(self, block: llvm.Block) -> None:
        self.code.branch(block)
        self.code.position_at_end(self.function.append_basic_block())

    def statements(self, body: list[Statement]) -> None:
        for step in body:
            if isinstance(step, Loop):
                (self.call_loop if step in self.idle else self.loop)(step)
            elif isinstance(step, Branch) and step.condition is True:
                self.statements(step.body)
            elif isinstance(step, Branch):
                with self.code.if_then(self.value(step.condition)):
                    self.statements(step.body)
            elif handler := getattr(self, f"op_{step.name}", None):
                self.values[step.result] = handler(step, *step.args)
            else:
                self.values[step.result] = self.arithmetic(step)

    def loop(self, loop: Loop) -> None:
        """A short one is cut into whole vectors. LLVM would choose narrow ones that divide it."""
        count, first = loop.count, 0
        is_straight = all(isinstance(step, Op) and step.name != "label" for step in loop.body)
        if isinstance(count, Scalar) or not (UNROLLED < count <= COMPILED_IN and is_straight):
            self.turns(loop)
            return
        for width in (UNROLLED, UNROLLED, UNROLLED // 2):
            if first + width <= count:
                self.turns(attrs.evolve(loop, count=first + width), first)
                first += width
        for index in range(first, count):
            self.values[loop.index] = WORD(index)
            self.statements(loop.body)

    def turns(self, loop: Loop, first: int = 0) -> None:
        code, before = self.code, self.code.block
        test, body, after = (self.function.append_basic_block() for _ in range(3))
        code.branch(test)
        code.position_at_end(test)
        index = self.values[loop.index] = code.phi(WORD)
        index.add_incoming(WORD(first), before)
        code.cbranch(code.icmp_signed("<", index, self.value(loop.count)), body, after)
        code.position_at_end(body)
        self.statements(loop.body)
        index.add_incoming(code.add(index, WORD(1), flags=["nsw"]), code.block)
        # Short loops are already written out. For long ones that costs seconds and gains nothing.
        # Only a sum of unknown length gains from several vectors at a time.
        interleaved = isinstance(loop.count, Scalar) and self.running_sums(loop)
        hint = "runtime.disable" if interleaved else "disable"
        hints: list[Any] = [[f"llvm.loop.unroll.{hint}"]]
        if interleaved and _waits_on_a_function(loop):
            hints.append(["llvm.loop.interleave.count", llvm.IntType(32)(INTERLEAVED)])
        code.branch(test).set_metadata("llvm.loop", self.loop_hints(hints))
        code.position_at_end(after)

    def call_loop(self, loop: Loop) -> None:
        """Run a loop as a function, which all loops of its form share."""
        free = outlining.free_values(loop)
        # A variable goes by a copy. If its own address were passed, it could never be a register.
        variables = (value for value in free if isinstance(value, Buffer) and value.capacity == 1)
        copies: dict[Any, Any] = {variable: Buffer(variable.dtype, 1) for variable in variables}
        for variable, copy in copies.items():
            self.copy_variable(variable, copy)
        args = [self.value(copies.get(value, value)) for value in free]
        name = "loop." + hashlib.sha256(listing([loop], {}).encode()).hexdigest()[:32]
        function = primitives.declared(self.module, name, WORD, *(arg.type for arg in args))
        if not function.blocks:
            function.linkage = "internal"
            function.attributes.add("noinline")
            Lowering(function, [loop], free).finish()
        self.code.call(function, args)
        for variable, copy in copies.items():
            self.copy_variable(copy, variable)

    def copy_variable(self, source: Buffer, target: Buffer) -> None:
        value = self.tagged(self.code.load(self.pointer(source), typ=stored_type(source)), source)
        self.tagged(self.code.store(value, self.pointer(target)), target)

    def loop_hints(self, hints: list[Any]) -> Any:
        node = self.module.add_metadata([str(len(self.module.metadata))])
        node.operands = node, *map(self.module.add_metadata, hints)  # LLVM wants it to name itself
        return node

    def arithmetic(self, op: Op) -> Any:
        flags = ("reassoc", "nsz") if op.result in self.sums else ()
        if op.name in ("add", "sub") and op.result.dtype is float:
            # Products are fused here, by a fixed rule, so that every copy of a loop rounds alike.
            for side, arg in enumerate(op.args):
                product = self.sources.get(arg)
                if product and product.name == "mul" and self.uses[arg] == 1 and not arg.invariant:
                    terms = [*map(self.value, product.args), self.value(op.args[1 - side])]
                    if op.name == "sub":
                        terms[0 if side else 2] = self.code.fneg(terms[0 if side else 2])
                    return primitives.intrinsic(self.code, "fmuladd", *terms, fastmath=flags)
        return primitives.emit(self.code, op.name, [*map(self.value, op.args)], flags)

    # Memory

    def pointer(self, buffer: Buffer) -> Any:
        if buffer in self.heap.rows:
            return self.heap.pointer(self.code, buffer)
        if buffer not in self.values:
            entries = self.room_for(buffer)
            slot = self.values[buffer] = self.entry.alloca(stored_type(buffer), entries)
            slot.type, slot.align = POINTER, CACHE_LINE if entries > 8 else None
        return self.values[buffer]

    def room_for(self, buffer: Buffer) -> int:
        return buffer.capacity or 1

    def address(self, buffer: Buffer, offset: Any) -> Any:
        start = self.pointer(buffer)
        if offset == 0:
            return start
        return self.code.gep(start, [self.value(offset)], True, source_etype=stored_type(buffer))

    def tagged(self, access: Any, buffer: Any) -> Any:
        """Give each buffer a type of its own, which tells the optimiser that none overlap."""
        if buffer not in self.tags:
            add = self.module.add_metadata
            kind = add([f"buffer {len(self.tags)}", add(["mcframe"]), WORD(0)])
            self.tags[buffer] = add([kind, kind, WORD(0)])
        access.set_metadata("tbaa", self.tags[buffer])
        return access

    def op_load(self, op: Op, buffer: Buffer, offset: Any) -> Any:
        value = self.code.load(self.address(buffer, offset), typ=stored_type(buffer))
        self.tagged(value, buffer)
        return self.code.icmp_unsigned("!=", value, BYTE(0)) if buffer.dtype is bool else value

    def op_store(self, op: Op, buffer: Buffer, offset: Any, operand: Any) -> None:
        value = self.value(operand)
        value = self.code.zext(value, BYTE) if buffer.dtype is bool else value
        self.tagged(self.code.store(value, self.address(buffer, offset)), buffer)

    def op_allocate(self, op: Op, buffer: Buffer, size: Any) -> None:
        self.require(self.heap.reserve(self.code, buffer, self.value(size)), OUT_OF_MEMORY)

    def op_input(self, op: Op, position: int) -> Any:
        address = self.code.gep(self.function.args[0], [WORD(position)], source_etype=WORD)
        if not isinstance(op.result, Buffer):
            return self.code.load(address, typ=TYPES[op.result.dtype])
        array = self.code.load(address, typ=POINTER)
        field = self.code.gep(array, [WORD(DATA_OFFSET)], source_etype=BYTE)
        return self.code.load(field, typ=POINTER)

    def op_argument(self, op: Op, position: int) -> Any:
        word = self.arguments[position]
        return self.code.inttoptr(word, POINTER) if isinstance(op.result, Buffer) else word

    # Control

    def op_label(self, op: Op, label: Label) -> None:
        self.code.branch(self.block(label))
        self.code.position_at_end(self.block(label))

    def op_jump(self, op: Op, label: Label) -> None:
        self.leave_for(self.block(label))

    def op_abort(self, op: Op) -> None:
        status = self.code.load(self.status, typ=WORD)
        is_set = self.code.icmp_signed("!=", status, WORD(0))
        self.code.store(self.code.select(is_set, status, WORD(ABORTED)), self.status)
        self.leave_for(self.exit)

    def op_guard(self, op: Op, condition: Any, failure: int, handler: Label | None) -> None:
        self.require(self.value(condition), failure, handler)

    def require(self, condition: Any, status: int, handler: Label | None = None) -> None:
        with self.code.if_then(self.code.not_(condition), likely=False):
            self.code.store(WORD(status), self.status)
            self.code.branch(self.block(handler))

    def op_call(self, op: Op, *args: Any) -> Any:
        return primitives.call_address(self.code, *map(self.value, args))


def _waits_on_a_function(loop: Loop) -> bool:
    """LLVM would spare the registers, but waiting costs more. A longer body is slow to compile."""
    names = [step.name for step in loop.body if isinstance(step, Op)]
    return len(names) == len(loop.body) and 1 <= sum(name in DEFINITIONS for name in names) <= 2


def stored_type(buffer: Buffer) -> Any:
    return BYTE if buffer.dtype is bool else TYPES[buffer.dtype]
