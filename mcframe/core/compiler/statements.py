"""Questions about statements, and copies of them, for the stages that follow staging."""

from __future__ import annotations

from collections import Counter
from typing import Any

from mcframe.core.compiler.ir import Branch, Buffer, Label, Loop, Op, Statement, operands, walk
from mcframe.core.compiler.scalars import Scalar

CHEAP = {  # operations that cost less in a fused loop than reading their results back would
    *("load", "store", "allocate", "guard", "copy", "select", "to_float", "to_int"),
    *("add", "sub", "mul", "neg", "fabs", "and", "or", "xor", "<", "<=", ">", ">=", "==", "!="),
}
BARRIERS = {"label", "jump", "abort", "call"}  # nothing is moved past these
_NAMED = Scalar | Buffer


def is_op(step: Statement, *names: str) -> bool:
    return isinstance(step, Op) and step.name in names


def operations(body: list[Statement], *names: str) -> list[Op]:
    """All of them, or those with one of the names."""
    return [op for op in walk(body) if isinstance(op, Op) and (not names or op.name in names)]


def sources_in(body: list[Statement]) -> dict[Any, Op]:
    """The operation that makes each scalar."""
    return {op.result: op for op in operations(body) if op.result is not None}


def uses_in(body: list[Statement]) -> Counter[Any]:
    """How often each scalar and buffer is an operand, in the order of their first uses."""
    used = [arg for step in walk(body) for arg in operands(step) if isinstance(arg, _NAMED)]
    return Counter(used)


def written(op: Op) -> list[Buffer]:
    is_change = op.name in ("store", "allocate", "call")
    return [arg for arg in op.args if isinstance(arg, Buffer)] if is_change else []


def is_straight(loop: Loop) -> bool:
    return all(isinstance(step, Op) and step.name not in BARRIERS for step in loop.body)


class Footprint:
    """The scalars and buffers that a statement mentions, and those that it makes or changes."""

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.reads: set[Any] = set()
        self.writes: set[Any] = set()
        self.has_guard = False
        for step in walk([statement]):
            self.reads.update([arg for arg in operands(step) if isinstance(arg, _NAMED)])
            if isinstance(step, Op):
                self.writes.update(written(step), [step.result])
                self.has_guard |= step.name == "guard"
            elif isinstance(step, Loop):
                self.writes.add(step.index)
        self.writes.discard(None)

    def shared_with(self, other: Footprint) -> set[Any]:
        """What one of the two changes, and both touch."""
        return self.writes & other.reads | self.writes & other.writes | other.writes & self.reads

    def clashes(self, other: Footprint) -> bool:
        """Whether the two must keep their order. Nothing may pass a guard."""
        return self.has_guard or other.has_guard or bool(self.shared_with(other))


def running_sum(store: Op, sources: dict[Any, Op], uses: Counter[Any]) -> list[Scalar]:
    """The additions in `total += a - b`, if the store ends that and nothing else sees its terms."""

    def additions(value: Any) -> list[Scalar] | None:
        op = sources.get(value)
        if op is None or uses[value] != 1:
            return None
        if op.name == "load":
            return [] if op.args == store.args[:2] else None
        for term in {"add": op.args, "sub": op.args[:1]}.get(op.name, ()):
            if (chain := additions(term)) is not None:
                return [*chain, value]
        return None

    is_variable = is_op(store, "store") and store.args[0].capacity == 1
    return (is_variable and additions(store.args[2])) or []


def substituted(args: tuple[Any, ...], names: dict[Any, Any]) -> tuple[Any, ...]:
    return tuple([names.get(arg, arg) if isinstance(arg, Scalar) else arg for arg in args])


def renamed(body: list[Statement], names: dict[Any, Any]) -> list[Statement]:
    """A copy, with other values in place of some scalars."""

    def copied(step: Statement) -> Statement:
        if isinstance(step, Op):
            return Op(step.name, substituted(step.args, names), names.get(step.result, step.result))
        return rebuilt(step, substituted(operands(step), names)[0], renamed(step.body, names))

    return list(map(copied, body))


def rebuilt(step: Loop | Branch, operand: Any, body: list[Statement]) -> Statement:
    """A copy with another count or condition, and another body."""
    if isinstance(step, Loop):
        return Loop(step.index, operand, body, step.elementwise)
    return Branch(operand, body, step.runs_once)


def listing(body: list[Statement], names: dict[Any, str]) -> str:
    """The program as text that is the same in every process."""

    def named(value: Any) -> str:
        if not isinstance(value, (Scalar, Buffer, Label)):
            return repr(value)
        if value not in names:
            traits = [getattr(value, n, "") for n in ("dtype", "capacity", "is_input", "invariant")]
            names[value] = f"%{len(names)}{type(value).__name__}{traits}"
        return names[value]

    lines = []
    for step in body:
        head = " ".join(map(named, operands(step)))
        if isinstance(step, Op):
            lines.append(f"{named(step.result)} = {step.name} {head}")
        else:
            index = named(getattr(step, "index", None))
            lines.append(f"{index} {head} {{\n{listing(step.body, names)}\n}}")
    return "\n".join(lines)
