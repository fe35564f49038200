"""Counts roughly how much arithmetic a program does, which decides how it is worth compiling."""

from __future__ import annotations

from typing import Any, NamedTuple

from mcframe.core.compiler.elementary import DEFINITIONS
from mcframe.core.compiler.ir import FOREVER, Loop, Op, Statement
from mcframe.core.compiler.scalars import span_of
from mcframe.core.compiler.spans import Span

FUNCTION = 20  # operations in an exponential or a logarithm
GUESSED_TURNS = 8  # of a loop whose count the inputs don't bound


class Workload(NamedTuple):
    operations: int
    loops: list[tuple[Span | None, Workload]]  # with the spans of their counts

    def total(self, values: list[Any]) -> int:
        return self.operations + sum(
            (max(count(values)[1], 0) if count else GUESSED_TURNS) * body.total(values)
            for count, body in self.loops
        )


def workload(body: list[Statement], is_outermost: bool = True) -> Workload:
    """Of one turn of the outermost loop, with every branch that can be taken more than once."""
    operations, loops = 0, []
    for step in body:
        if isinstance(step, Op):
            operations += 0 if is_outermost else FUNCTION if step.name in DEFINITIONS else 1
        elif isinstance(step, Loop) and not is_outermost:
            count = None if step.count == FOREVER else span_of(step.count)
            loops.append((count, workload(step.body, False)))
        elif isinstance(step, Loop) or not step.runs_once:
            inner = workload(step.body, is_outermost and not isinstance(step, Loop))
            operations, loops = operations + inner.operations, loops + inner.loops
    return Workload(operations, loops)
