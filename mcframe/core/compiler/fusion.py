"""Merges the loops of array expressions, and drops the temporaries between them."""

from __future__ import annotations

from typing import Any

from mcframe.core.compiler.ir import EFFECTS, Branch, Buffer, Loop, Op, Statement, operands, walk
from mcframe.core.compiler.scalars import Scalar, key_of

_BARRIERS = {"label", "jump", "abort", "call"}


def optimised(body: list[Statement]) -> list[Statement]:
    return _without_dead_code(_fused(_without_dead_code(body)))


class _Footprint:
    """The scalars and buffers that a statement reads and writes."""

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.reads: set[Any] = set()
        self.writes: set[Any] = set()
        self.movable = isinstance(statement, Op) or getattr(statement, "elementwise", False)
        for step in walk([statement]) if self.movable else ():
            self.reads.update(arg for arg in operands(step) if isinstance(arg, Scalar | Buffer))
            if isinstance(step, Op):
                self.movable &= step.name not in _BARRIERS
                self.writes.add(step.args[0] if step.name in ("store", "allocate") else step.result)
                if step.name == "guard":  # nothing that follows a guard may pass it
                    self.writes.add("guard")
        self.writes.discard(None)
        self.reads.add("guard")

    def clashes(self, other: _Footprint) -> set[Any]:
        mine, theirs = self.reads | self.writes, other.reads | other.writes
        return (self.writes & theirs) | (other.writes & mine)


def _fused(body: list[Statement]) -> list[Statement]:
    done: list[Statement] = []
    window: list[_Footprint] = []  # the statements since the last one that can't be moved
    for statement in body:
        if not isinstance(statement, Op):
            straight = isinstance(statement, Loop) and statement.elementwise
            statement.body = _forwarded(statement.body) if straight else _fused(statement.body)
        footprint = _Footprint(statement)
        if not footprint.movable:
            done += [*(f.statement for f in window), statement]
            window = []
        elif not (isinstance(statement, Loop) and _absorb(window, footprint)):
            window.append(footprint)
    return done + [f.statement for f in window]


def _absorb(window: list[_Footprint], late: _Footprint) -> bool:
    """Merge a loop into the nearest earlier one of its length, if nothing between forbids it."""
    second: Any = late.statement
    for i in reversed(range(len(window))):
        first = window[i].statement
        if isinstance(first, Loop) and first.count == second.count:
            break
    else:
        return False
    before: list[_Footprint] = []
    after = [window[i]]
    for between in window[i + 1 :]:
        (after if any(between.clashes(other) for other in after) else before).append(between)
    if any(late.clashes(other) for other in after[1:]):
        return False
    body = first.body + _renamed(second.body, {second.index: first.index})
    if not _in_step(body, first.index, late.clashes(after[0]) - {"guard"}):
        return False
    first.body = _forwarded(body)
    window[i:] = [*before, _Footprint(first), *after[1:]]
    return True


def _in_step(body: list[Any], index: Scalar, shared: set[Any]) -> bool:
    """Whether each turn of the loop touches one entry of each shared buffer, its own."""
    forms: dict[Any, Any] = {index: "index"}  # scalars that differ in every turn, as expressions
    places: dict[Buffer, Any] = {}
    varying = {index}
    for op in body:
        inside = [arg for arg in op.args if isinstance(arg, Scalar) and arg in varying]
        scaled = op.name == "mul" and any(type(arg) is int for arg in op.args)
        if len(inside) == 1 and inside[0] in forms and (scaled or op.name in ("add", "sub")):
            forms[op.result] = (op.name, *(forms.get(arg, arg) for arg in op.args))
        varying.add(op.result)
        if op.name in ("load", "store", "allocate") and op.args[0] in shared:
            form = forms.get(op.args[1]) if op.name != "allocate" else None
            if form is None or places.setdefault(op.args[0], form) != form:
                return False
    return True


def _renamed(body: list[Any], names: dict[Any, Any]) -> list[Any]:
    return [Op(op.name, _substituted(op.args, names), op.result) for op in body]


def _substituted(args: tuple[Any, ...], names: dict[Any, Any]) -> tuple[Any, ...]:
    return tuple(names.get(arg, arg) if isinstance(arg, Scalar) else arg for arg in args)


def _forwarded(body: list[Any]) -> list[Statement]:
    """Straight-line code that computes nothing twice, and loads nothing that it has at hand."""
    known: dict[Any, Any] = {}
    names: dict[Any, Any] = {}
    kept: list[Statement] = []
    for op in body:
        args = _substituted(op.args, names)
        if op.name in ("store", "allocate", "call"):
            known = {key: v for key, v in known.items() if key[0] != "load" or key[1] not in args}
            if op.name == "store":
                known[key_of("load", args[:2])] = args[2]
        elif op.name not in EFFECTS:
            key = key_of(op.name, args)
            if key in known:
                names[op.result] = known[key]
                continue
            known[key] = op.result
        kept.append(Op(op.name, args, op.result))
    return kept


def _without_dead_code(body: list[Statement]) -> list[Statement]:
    sources: dict[Any, list[Op]] = {}
    needed: set[Any] = set()
    waiting: list[Any] = []
    for step in walk(body):
        if not isinstance(step, Op):
            waiting += operands(step)
        elif step.name in ("store", "allocate") and not step.args[0].is_input:
            sources.setdefault(step.args[0], []).append(step)
        elif step.name in EFFECTS:
            needed.add(step)
            waiting += step.args
        else:
            sources[step.result] = [step]
    while waiting:
        for op in sources.pop(waiting.pop(), ()):
            needed.add(op)
            waiting += op.args
    return _pruned(body, needed)


def _pruned(body: list[Statement], needed: set[Any]) -> list[Statement]:
    for step in body:
        if isinstance(step, Loop | Branch):
            step.body = _pruned(step.body, needed)
    return [step for step in body if (step in needed if isinstance(step, Op) else step.body)]
