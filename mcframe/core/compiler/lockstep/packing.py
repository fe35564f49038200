"""Gathers calls of one elementary function that don't wait on each other, to share a vector."""

from __future__ import annotations

import itertools
from typing import Any

from mcframe.core.compiler import elementary
from mcframe.core.compiler.ir import EFFECTS, Buffer, Op, Statement
from mcframe.core.compiler.scalars import Scalar

FEWEST, MOST = 3, 8  # calls in a pack; with fewer, moving them in and out costs what it saves


def packed(body: list[Statement]) -> list[Statement]:
    """The same statements, with `pack(*calls)` in place of some calls."""
    runs = itertools.groupby(body, _is_movable)
    return [step for movable, run in runs for step in (_packed([*run]) if movable else run)]


def _is_movable(step: Statement) -> bool:
    return isinstance(step, Op) and (step.name == "store" or step.name not in EFFECTS)


def _packed(ops: list[Any]) -> list[Op]:
    done: list[Op] = []
    while sum(op.name in elementary.DEFINITIONS for op in ops) >= FEWEST:
        calls: dict[str, list[Op]] = {}
        later: list[Op] = []
        awaited: set[Any] = set()  # the calls' results, and all that must come after them
        for op in ops:
            if awaited.intersection(arg for arg in op.args if isinstance(arg, Scalar | Buffer)):
                later.append(op)
                awaited.update(arg for arg in op.args if isinstance(arg, Buffer) and arg.writable)
            elif op.name in elementary.DEFINITIONS:
                calls.setdefault(op.name, []).append(op)
            else:
                done.append(op)
                continue
            awaited.add(op.result)
        for alike in calls.values():
            for start in range(0, len(alike), MOST):
                some = alike[start : start + MOST]
                done += [Op("pack", tuple(some))] if len(some) >= FEWEST else some
        ops = later
    return done + ops
