"""What the reverse mode needs to know about a function's loops and its use of memory."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

import attrs

from mcframe.autodiff.tidying import exits
from mcframe.autodiff.trace import Trace, active_values, written
from mcframe.core.compiler import ir
from mcframe.core.compiler.ir import Buffer, Loop, Op, Statement
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.statements import operations


@attrs.define(eq=False)
class Scope:
    """The body of a loop, or of the whole function if `loop` is None."""

    loop: Any = None
    parent: Any = None
    depth: int = 0
    start: int = 0  # the position of the outermost loop that it is in
    breaks: bool = False
    written: set[Buffer] = attrs.Factory(set)


class Outline:
    """Of a tidied function.

    A `sum` is a store that only adds to its entry, and its `carry` is the load of that entry:
    neither changes the entry's adjoint. A load is `repeatable` if the way back can read the same
    value again, because nothing overwrites it or because those stores are `undone` by then.
    """

    def __init__(self, trace: Trace) -> None:
        self.active = active_values(trace)
        self.top = Scope()
        self.scope_of: dict[Any, Scope] = {}  # of each statement, and of each scalar made here
        self.source: dict[Any, Op] = {}
        self._position: dict[Statement, int] = {}
        self._writes: dict[Buffer, list[Op]] = defaultdict(list)
        self._survey(trace.body, self.top)
        self._uses = Counter(arg for step in ir.walk(trace.body) for arg in ir.operands(step))
        self.sums: set[Op] = set()
        self.carries: set[Op] = set()
        self.repeatable: set[Op] = set()
        self.undone: set[Op] = set()
        for op in operations(trace.body):
            if op.name == "load" and self.scope_of[op].depth:
                self._plan_load(op)
            elif op.name == "store" and (carry := self._carry(op.args[2], op)):
                self.sums.add(op)
                self.carries.add(carry)
        loops = (step for step in ir.walk(trace.body) if isinstance(step, Loop))
        scopes = (self.scope_of[loop.index] for loop in loops)
        self.independent = set(filter(self._is_independent, scopes))

    def _survey(self, body: list[Statement], scope: Scope) -> None:
        for step in body:
            self.scope_of[step], self._position[step] = scope, len(self._position)
            if isinstance(step, Op):
                if step.result is not None:
                    self.scope_of[step.result], self.source[step.result] = scope, step
                for buffer in written(step):
                    self._writes[buffer].append(step)
                    scope.written.add(buffer)
            elif isinstance(step, Loop):
                start = scope.start if scope.depth else self._position[step]
                inner = Scope(step, scope, scope.depth + 1, start, bool(exits(step)))
                self.scope_of[step.index] = inner
                self._survey(step.body, inner)
                scope.written |= inner.written
            else:
                self._survey(step.body, scope)

    def _plan_load(self, load: Op) -> None:
        buffer, scope = load.args[0], self.scope_of[load]
        later = [op for op in self._writes[buffer] if self._position[op] > scope.start]
        # Keep what is overwritten, if that is less than what is read: n² against n³ in a Cholesky.
        fewer = all(self.scope_of[op].depth < scope.depth for op in later)
        if not later or (fewer and buffer in self.active):
            self.repeatable.add(load)
            self.undone.update(later)

    def _carry(self, value: Any, store: Op) -> Op | None:
        """The load that `value` adds to, if `store` puts the sum in the same place."""
        waiting = [value]
        while waiting:
            op = self.source.get(waiting.pop())
            if op is None or self._uses[op.result] > 1 or self.scope_of[op] != self.scope_of[store]:
                continue
            if op.name == "load" and op.args == store.args[:2]:
                between = range(self._position[op], self._position[store])
                if not any(self._position[other] in between for other in self._writes[op.args[0]]):
                    return op
            waiting += {"add": op.args, "sub": op.args[:1]}.get(op.name, ())
        return None

    def has_derivative(self, step: Statement) -> bool:
        return any(
            (op.args[0] if op.name == "store" else op.result) in self.active
            for op in operations([step])
        )

    def is_data(self, value: Any) -> bool:
        op = self.source.get(value)
        return op is not None and op.name == "load" and op.args[0].is_input

    def is_inside(self, value: Any, scope: Scope) -> bool:
        return isinstance(value, Scalar) and self.scope_of.get(value) is scope

    def is_strided(self, offset: Any, scope: Scope) -> bool:
        """Whether an offset moves by one fixed amount, not zero, from turn to turn."""
        if offset is scope.loop.index:
            return True
        op = self.source.get(offset)
        if op is None or not self.is_inside(offset, scope):
            return False
        moving = [arg for arg in op.args if self.is_inside(arg, scope)]
        scaled = op.name == "mul" and any(type(arg) is int and arg for arg in op.args)
        linear = len(moving) == 1 and (scaled or op.name in ("add", "sub"))
        return linear and self.is_strided(moving[0], scope)

    def _is_independent(self, scope: Scope) -> bool:
        """Whether a loop is straight-line code whose turns can be reversed in any order."""
        body = scope.loop.body
        if not all(isinstance(op, Op) and op.name not in ("label", "jump") for op in body):
            return False
        for buffer in scope.written & self.active:
            accesses = {op for op in body if op.name in ("load", "store") and op.args[0] is buffer}
            only_sums = all(op in self.sums or op in self.carries for op in accesses)
            offset, *others = {op.args[1] for op in accesses}
            own_entry = not others and self.is_strided(offset, scope)
            if not (own_entry or (only_sums and accesses.isdisjoint(self.undone))):
                return False
        return True
