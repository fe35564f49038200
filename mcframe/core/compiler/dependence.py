"""Which entries of its argument a function's entries depend on, read from its staged code."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mcframe.core.compiler import calls, ir
from mcframe.core.compiler.ir import Buffer, Op
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.table import implements

NOTHING, OWN_ENTRY, ANYTHING = "nothing", "own entry", "anything"


def dependence(function: Callable[[Any], Any], x: Any) -> str:
    """What each entry of `function(x)` may depend on. Both are vectors, of one length.

    The answer is certain for all x. In the interpreter it is always ANYTHING.
    """
    return ANYTHING


@implements(dependence)
def _staged_dependence(function: Any, x: Any) -> str:
    body: list[ir.Statement] = []
    with ir.setting(body=[], region=object()):
        x = x.copy()
        with ir.setting(body=body):
            result = calls.call(function, x).copy()
    steps = ir.walk(body)
    # A scalar maps to the position of the one entry that it depends on, or to ANYTHING.
    found: dict[Any, Any] = {x.buffer: OWN_ENTRY}
    before = None
    while before != found:
        before = dict(found)
        for step in steps:
            if isinstance(step, Op):
                _follow(step, found)
    if any(ir.operands(step)[0] in found for step in steps if _steers(step)):
        return ANYTHING
    return found.get(result.buffer, NOTHING)


def _steers(step: ir.Statement) -> bool:
    """Whether it is a loop, or a branch that does more than end the run."""
    return not isinstance(step, Op) and [getattr(s, "name", "") for s in step.body] != ["abort"]


def _follow(op: Op, found: dict[Any, Any]) -> None:
    sources = {found[arg] for arg in op.args if isinstance(arg, Scalar | Buffer) and arg in found}
    if not sources:
        return
    if op.name == "call":
        found |= {
            arg: ANYTHING for arg in (*op.args, op.result) if isinstance(arg, Scalar | Buffer)
        }
    elif op.name == "store":
        buffer, position, _ = op.args
        is_own = position not in found and sources <= {OWN_ENTRY, position}
        found[buffer] = OWN_ENTRY if is_own else ANYTHING
    elif op.name == "load":
        found[op.result] = op.args[1] if sources == {OWN_ENTRY} else ANYTHING
    elif op.result is not None:
        found[op.result] = sources.pop() if len(sources) == 1 else ANYTHING
