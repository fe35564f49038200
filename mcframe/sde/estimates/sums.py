"""Moments that have the same bits however their samples were shared out.

Blocks of samples are the leaves of one binary tree, and two nodes are merged only if they are
siblings. Any range of blocks thus comes down to a few nodes: the "first" block of each, its number
of "blocks", and a "table" as in `Moments`. The formulas are in Pébay (2008), "Formulas for robust,
one-pass parallel computation of covariances and arbitrary-order statistical moments".
"""

from __future__ import annotations

import numpy as np

from mcframe.core.compiler import Program
from mcframe.core.running import Arrays, Output, Piece
from mcframe.core.state import State

TAIL = 1537  # of the largest samples are kept, under a control
_NODE = "first", "blocks", "table"


class Sums(Output):
    in_place = True

    def added(self, summary: Arrays, piece: Piece, results: Arrays) -> Arrays:
        return joined(summary, results)


def sums_of(samples: np.ndarray, first_block: int, lanes: int, with_tail: bool) -> Arrays:
    rows = np.ascontiguousarray(samples).reshape(len(samples), -1)
    count = -(-len(rows) // lanes)
    nodes = _empty_nodes(2 * count.bit_length() + 1, samples.shape[1:])
    sums = _folded(nodes, rows, first_block, count, lanes)
    if not with_tail:
        return sums
    sizes = abs(rows).max(axis=1)
    return sums | _tail(sizes[sizes > 0], int(np.count_nonzero(sizes)))


def joined(earlier: Arrays, later: Arrays) -> Arrays:
    """The sums of two ranges of blocks, one just after the other."""
    if not (earlier and later):
        return earlier or later
    nodes = {name: np.concatenate([earlier[name], later[name]]) for name in _NODE}
    sums = _folded(nodes, np.empty((0, 0)), 0, len(nodes["first"]), 0)
    return sums | joined_tails(earlier, later) if "hits" in later else sums


def joined_tails(*parts: Arrays) -> dict[str, np.ndarray]:
    sizes = np.concatenate([part["largest"] for part in parts if part])
    return _tail(sizes, sum(int(part["hits"]) for part in parts if part))


def _tail(sizes: np.ndarray, hits: int) -> dict[str, np.ndarray]:
    largest = sizes if len(sizes) <= TAIL else np.partition(sizes, -TAIL)[-TAIL:]
    return {"largest": np.sort(largest), "hits": np.array(hits)}


def _empty_nodes(count: int, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    first, blocks = np.empty((2, count), int)
    return {"first": first, "blocks": blocks, "table": np.empty((count, 7, *shape))}


def _folded(nodes: Arrays, rows: np.ndarray, *counters: int) -> dict[str, np.ndarray]:
    table = nodes["table"].reshape(len(nodes["table"]), 7, -1)
    stack = State.wrapping({**nodes, "table": table, "rows": rows, "size": np.array(0)}, 3)
    Program(_fold, stack, counters=3)(*counters)
    return {name: nodes[name][: stack.size] for name in _NODE}


def _fold(stack: State, first_block: int, count: int, lanes: int) -> None:
    """Push blocks of `lanes` rows; or, with no lanes, the nodes that are in the stack's arrays."""
    first, blocks, table, top = stack.first, stack.blocks, stack.table, -1
    for i in range(count):
        top += 1
        if lanes:
            first[top], blocks[top] = first_block + i, 1
            _measure(stack.rows[i * lanes : (i + 1) * lanes], table[top])
        else:
            first[top], blocks[top] = first[i], blocks[i]
            table[top] = table[i]
        while top > 0 and blocks[top - 1] == blocks[top] and first[top] & blocks[top]:
            top -= 1
            blocks[top] *= 2
            _merge(table[top], table[top + 1])
    stack.size = top + 1


def _measure(rows: np.ndarray, table: np.ndarray) -> None:
    for j in range(table.shape[1]):
        column = rows[:, j]
        mean = np.mean(column)
        m2 = m3 = m4 = 0.0
        for value in column:
            square = (value - mean) ** 2
            m2, m3, m4 = m2 + square, m3 + square * (value - mean), m4 + square**2
        for k, entry in enumerate((len(rows), mean, m2, m3, m4, column.min(), column.max())):
            table[k, j] = entry


def _merge(a: np.ndarray, b: np.ndarray) -> None:
    """Add the table b to a."""
    n = a[0, 0] + b[0, 0]
    p, q = a[0, 0] / n, b[0, 0] / n
    for j in range(a.shape[1]):
        gap = b[1, j] - a[1, j]
        between = gap**2 * n * p * q
        a[4, j] += b[4, j] + gap * (
            4 * (p * b[3, j] - q * a[3, j])
            + gap * (6 * (p * p * b[2, j] + q * q * a[2, j]) + between * (1 - 3 * p * q))
        )
        a[3, j] += b[3, j] + gap * (3 * (p * b[2, j] - q * a[2, j]) + between * (p - q))
        a[2, j] += b[2, j] + between
        a[0, j], a[1, j] = n, a[1, j] + q * gap
        a[5, j], a[6, j] = min(a[5, j], b[5, j]), max(a[6, j], b[6, j])
