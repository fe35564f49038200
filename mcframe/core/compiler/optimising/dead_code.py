"""Drops the statements that no result depends on."""

from __future__ import annotations

from typing import Any

from mcframe.core.compiler.ir import EFFECTS, Branch, Loop, Op, Statement, operands, walk


def without_dead_code(body: list[Statement]) -> list[Statement]:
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
