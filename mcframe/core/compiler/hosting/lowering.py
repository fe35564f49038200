"""Writes the loop over a guest's questions as a function, and all else as usual."""

from __future__ import annotations

from typing import Any

from llvmlite import ir as llvm

from mcframe.core.compiler import primitives
from mcframe.core.compiler.ir import COUNTERS, Buffer, Loop, Op
from mcframe.core.compiler.lockstep.lowering import LockstepLowering
from mcframe.core.compiler.lockstep.packing import packed
from mcframe.core.compiler.primitives import POINTER, WORD
from mcframe.core.compiler.statements import uses_in

_ANSWERER = llvm.FunctionType(WORD, [POINTER, WORD, POINTER, POINTER, POINTER])


class HostLowering(LockstepLowering):
    """`answer(surroundings, question, given, number, vector)` returns whether it failed."""

    def op_guest(self, op: Op, call: Any) -> Any:
        return self.code.inttoptr(self.value(call), POINTER)

    def op_asked(self, op: Op, turn: Any, place: int) -> Any:
        return self.function.args[1 + place]

    def loop(self, loop: Loop) -> None:
        source = self.sources.get(loop.count)
        if source is None or source.name != "guest":
            super().loop(loop)
            return
        used = uses_in(loop.body)
        for buffer in used:
            if isinstance(buffer, Buffer) and buffer.settled and buffer not in self.heap.rows:
                self.pointer(buffer)  # it must outlast an answer
        values = {name: value for name, value in self.values.items() if name in used}
        shared = [self.status, self.heap.table, *self.arguments, *self.heap.unmoving.values()]
        shared = [*filter(_is_made_here, dict.fromkeys([*shared, *values.values()]))]
        surroundings = self.entry.alloca(WORD, len(shared))
        surroundings.type = POINTER
        for place, value in enumerate(shared):
            self.code.store(value, _word(self.code, surroundings, place))
        answerer = self.answerer(loop, shared, values)

        # The guest's call is its entry, words, callback and counters, and then room for its status.
        code, call = self.code, self.value(loop.count)
        words = [code.load(_word(code, call, i), typ=WORD) for i in range(3 + COUNTERS)]
        words += [code.ptrtoint(pointer, WORD) for pointer in (answerer, surroundings)]
        status = primitives.call_address(code, *words)
        code.store(status, _word(code, call, 3 + COUNTERS))

    def answerer(self, loop: Loop, shared: list[Any], values: dict[Any, Any]) -> llvm.Function:
        function = llvm.Function(self.module, _ANSWERER, "answer")
        function.linkage = "internal"
        host, heap = vars(self).copy(), vars(self.heap).copy()
        self.begin(function)
        here = {
            value: self.entry.load(_word(self.entry, function.args[0], place), typ=value.type)
            for place, value in enumerate(shared)
        }
        self.status, self.heap.table = here[self.status], here[self.heap.table]
        self.arguments = [here[argument] for argument in self.arguments]
        self.heap.unmoving = {buffer: here[start] for buffer, start in heap["unmoving"].items()}
        self.values = {name: here.get(value, value) for name, value in values.items()}
        self.statements(packed(loop.body))
        self.entry.branch(self.start)
        self.code.ret(WORD(0))
        llvm.IRBuilder(self.exit).ret(WORD(1))
        vars(self).update(host)
        vars(self.heap).update(heap)
        return function


def _is_made_here(value: Any) -> bool:
    return not isinstance(value, llvm.Constant)


def _word(code: llvm.IRBuilder, start: Any, place: int) -> Any:
    return code.gep(start, [WORD(place)], source_etype=WORD)
