"""Offsets as polynomials in loop indices and lengths, to tell which entries a loop touches."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from mcframe.core.compiler.ir import Op
from mcframe.core.compiler.scalars import Scalar

Polynomial = dict[tuple[Scalar, ...], int]  # a coefficient for each product of scalars
DEEPEST, MOST_TERMS = 8, 12  # beyond these, a scalar stands for itself


def expanded(value: Any, sources: Mapping[Any, Op], depth: int = DEEPEST) -> Polynomial:
    if not isinstance(value, Scalar):
        return {(): value} if value else {}
    op = sources.get(value)
    if op is not None and depth and op.name in ("add", "sub", "mul"):
        a, b = (expanded(arg, sources, depth - 1) for arg in op.args)
        found = product(a, b) if op.name == "mul" else plus(a, b, 1 if op.name == "add" else -1)
        if len(found) <= MOST_TERMS:
            return found
    return {(value,): 1}


def plus(a: Polynomial, b: Polynomial, factor: int = 1) -> Polynomial:
    """a + factor b."""
    return {term: c for term in a | b if (c := a.get(term, 0) + factor * b.get(term, 0))}


def product(a: Polynomial, b: Polynomial) -> Polynomial:
    total: Polynomial = {}
    for left, factor in a.items():
        terms = {tuple(sorted(left + right, key=id)): c for right, c in b.items()}
        total = plus(total, terms, factor)
    return total


def by_index(offset: Polynomial, index: Scalar) -> tuple[Polynomial, Polynomial]:
    """The stride and the rest, where `offset` is stride * index + rest."""
    stride, rest = {}, {}
    for term, factor in offset.items():
        if index in term:
            place = term.index(index)
            stride[term[:place] + term[place + 1 :]] = factor
        else:
            rest[term] = factor
    return stride, rest


def scalars_in(*polynomials: Polynomial) -> set[Scalar]:
    return {scalar for polynomial in polynomials for term in polynomial for scalar in term}


def is_at_least(stride: Polynomial, extent: Polynomial) -> bool:
    """Whether a stride certainly steps over a block, whose extent is positive."""
    excess = plus(stride, extent, -1)
    return excess.keys() <= {()} and excess.get((), 0) >= 0
