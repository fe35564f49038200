"""Takes out of a loop the work on data alone, such as `log(t[i])`, and keeps it in tables.

`once` moves whole statements. This pass splits the loops that are left, after fusion.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from mcframe.core.compiler import ir, scalars
from mcframe.core.compiler.ir import EFFECTS, Buffer, Loop, Op, Statement
from mcframe.core.compiler.optimising.once import behind_flag
from mcframe.core.compiler.scalars import Scalar, is_invariant
from mcframe.core.compiler.statements import CHEAP, is_straight, renamed, sources_in

WORTH_A_TABLE = 6  # cheap operations; any other is worth one by itself


def with_tables(body: list[Statement], repeated: bool) -> list[Statement]:
    return _rewritten(body, repeated, set())


def _is_steady(operand: Any, steady: Any) -> bool:
    if isinstance(operand, Buffer):
        return operand.settled or (operand.is_input and not operand.writable)
    return is_invariant(operand) or operand in steady


def _is_pure_and_steady(op: Op, steady: Any) -> bool:
    is_pure = op.name not in EFFECTS and op.name not in ("argument", "input")
    return is_pure and all(_is_steady(arg, steady) for arg in op.args)


def _rewritten(block: list[Statement], repeated: bool, steady: set[Any]) -> list[Statement]:
    result: list[Statement] = []
    for step in block:
        if isinstance(step, Op):
            if _is_pure_and_steady(step, steady):
                steady.add(step.result)
        elif isinstance(step, Loop) and is_straight(step):
            if repeated and _is_steady(step.count, steady):
                result += _split(step, steady)
        elif isinstance(step, Loop) or not step.runs_once:
            step.body = _rewritten(step.body, repeated or isinstance(step, Loop), steady)
        result.append(step)
    return result


def _split(loop: Loop, steady: set[Any]) -> list[Statement]:
    """Change the loop to read tables, and return the statements that fill them."""
    known = steady | {loop.index}
    costs: dict[Any, int] = {}  # of the steady values that are more than arithmetic on the index
    early: list[Op] = []
    late: list[Op] = []
    for op in _in_parts(loop.body, known):
        if op.name == "guard" and _is_steady(op.args[0], known):  # the loads may rely on it
            early.append(op)
        elif _is_pure_and_steady(op, known):
            early.append(op)
            known.add(op.result)
            cost = sum(costs.get(arg, 0) for arg in op.args if isinstance(arg, Scalar))
            is_dear = op.name not in CHEAP or (op.name == "load" and cost > 0)  # a gather is slow
            if op.name == "load" or cost or is_dear:
                costs[op.result] = cost + (WORTH_A_TABLE if is_dear else 1)
        else:
            late.append(op)
    kept = _worth_keeping(early, late, costs, loop.index)
    if not kept and not any(op.name == "guard" and op.args[0] in costs for op in early):
        return []
    tables = {value: Buffer(value.dtype) for value in kept}
    filling: list[Statement] = [
        *early,
        *(Op("store", (tables[value], loop.index, value)) for value in kept),
    ]
    fresh = {op.result: type(op.result)(op.result.dtype) for op in early if op.result is not None}
    fresh[loop.index] = Scalar(int)
    loop.body = [
        Op("load", (tables[op.result], loop.index), op.result) if op.result in tables else op
        for op in early
        if op.name != "guard"
    ] + late  # type: ignore[assignment]
    room: list[Statement] = []
    with ir.setting(body=room):
        size = scalars.larger(loop.count, 0)
    room += [Op("allocate", (table, size)) for table in tables.values()]
    return behind_flag([*room, Loop(fresh[loop.index], loop.count, renamed(filling, fresh), True)])


def _worth_keeping(early: list[Op], late: list[Op], costs: dict[Any, int], index: Any) -> list[Any]:
    """The costly values that the rest of the loop needs, and that differ from turn to turn."""
    needed = {arg for op in late for arg in op.args if isinstance(arg, Scalar)}
    moving = {index}
    for op in early:
        if any(isinstance(arg, Scalar) and arg in moving for arg in op.args):
            moving.add(op.result)
    wanted = needed & moving
    return [value for value, cost in costs.items() if value in wanted and cost >= WORTH_A_TABLE]


def _in_parts(body: list[Any], known: set[Any]) -> Iterator[Op]:
    """The operations, with the share of the data in a power or a logarithm as a step of its own."""
    sources = sources_in(body)
    for op in body:
        choice = sources.get(op.args[0]) if op.name == "log" else None
        if op.name == "pow" and op.args[0] in known and op.args[1] not in known:
            (x, y), head, tail = op.args, Scalar(float), Scalar(float)
            yield from (Op("log_head", (x,), head), Op("log_tail", (x,), tail))
            yield Op("pow_from_log", (y, head, tail, x), op.result)
        elif choice and choice.name == "select" and _is_fixed_or_data(choice.args[1:], known):
            logs = Scalar(float), Scalar(float)
            yield from map(Op, ["log"] * 2, zip(choice.args[1:]), logs)
            yield Op("select", (choice.args[0], *logs), op.result)
        else:
            yield op


def _is_fixed_or_data(values: tuple[Any, ...], known: set[Any]) -> bool:
    return all(not isinstance(value, Scalar) or value in known for value in values)
