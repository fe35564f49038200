"""The function's values as the way back sees them: at hand, computed again, or read from tape."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import attrs

from mcframe.autodiff.outline import Outline, Scope
from mcframe.autodiff.tape import Tape
from mcframe.core.compiler import ir, scalars
from mcframe.core.compiler.ir import Buffer, Op, Statement, builder
from mcframe.core.compiler.scalars import Scalar

LONGEST_REPEAT = 12  # of a chain of operations that is computed again
_CHEAP = {"add", "sub", "mul", "neg", "fabs", "select", "copy", "to_float", "and", "or", "xor"}
_COMPARISONS = {"<", "<=", ">", ">=", "==", "!="}


@attrs.define(eq=False)
class Block:
    """A block of the way back, while it is being written."""

    scope: Scope
    body: list[Statement]
    values: dict[Any, Any]
    adjoints: dict[Any, Any] = attrs.Factory(dict)  # collected here, and not yet passed on


class Recall:
    def __init__(self, body: list[Statement], outline: Outline, tape: Tape) -> None:
        self.outline, self.tape = outline, tape
        at_hand = {op.result: op.result for op in body if isinstance(op, Op)}
        self.blocks = [Block(outline.top, builder().body, at_hand)]

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        """The caller emits the block afterwards, so what it asks of outer ones comes before it."""
        self.blocks.append(block)
        with ir.setting(body=block.body):
            yield
        self.blocks.pop()

    def value(self, value: Any, depth: int = 0) -> Any:
        scope = self.outline.scope_of.get(value) if isinstance(value, Scalar) else None
        if scope is None:
            return value
        blocks = [block for block in self.blocks if block.scope is scope]
        for block in blocks:
            if value in block.values:
                return block.values[value]
        op = self.outline.source[value]
        with ir.setting(body=blocks[-1].body):
            if scope.depth and depth < LONGEST_REPEAT and self._is_worth_repeating(op):
                args = [self.value(arg, depth + 1) for arg in op.args]
                found = ir.emit(op.name, *args, result=type(value)(value.dtype))
            else:
                found = self.read(self.tape.results(op, scope), scope)
        blocks[-1].values[value] = found
        return found

    def _is_worth_repeating(self, op: Op) -> bool:
        if op.name in _COMPARISONS:  # a float may round otherwise the second time
            return scalars.dtype_of(op.args[0]) is not float
        return op.name in _CHEAP or op in self.outline.repeatable

    def read(self, column: Buffer, scope: Scope) -> Any:
        return scalars.load(column, self.turn(scope))

    def turn(self, scope: Scope) -> Any:
        """The number of the turn that is being reversed, as the tape counts."""
        if scope.loop is None:
            return 0
        block = next(block for block in self.blocks if block.scope is scope)
        if scope not in block.values:
            firsts = self.tape.numbering(scope).firsts
            around = self.blocks[self.blocks.index(block) - 1]
            with ir.setting(body=around.body):
                outer = self.turn(scope.parent)
                first = scalars.load(firsts, outer) if firsts else outer * scope.loop.count
            with ir.setting(body=block.body):
                block.values[scope] = first + block.values[scope.loop.index]
        return block.values[scope]
