"""Factorisations, and what they solve.

Where NumPy would raise LinAlgError these give NaN, so that a sampler rejects the point and goes on.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from mcframe.core.compiler import arrays, ir, scalars
from mcframe.core.compiler.arrays import Array, as_array, same_length, tabulate
from mcframe.core.compiler.elementary import apply
from mcframe.core.compiler.library.by_name import implements_named
from mcframe.core.compiler.library.creation import eye
from mcframe.core.compiler.library.products import inner_product, matmul, rolled
from mcframe.core.compiler.library.reductions import every, product, total
from mcframe.core.compiler.library.views import diagonal, flip, window
from mcframe.core.compiler.scalars import Variable, is_short, loop, select
from mcframe.core.compiler.table import implements

LARGEST_WRITTEN_OUT = 4  # of the matrices whose cubic algorithms are staged without loops


class SignAndLog(NamedTuple):
    sign: Any
    logabsdet: Any


def _square(a: Any) -> Array:
    matrix = as_array(a)
    if matrix.ndim != 2:
        raise ir.Unsupported("linear algebra compiles for one matrix at a time")
    size = same_length(*matrix.shape)
    return window(window(matrix, 0, size), 0, size, 1)


def _steps(size: Any) -> Any:
    return size if is_short(size) and size <= LARGEST_WRITTEN_OUT else rolled(size)


@implements(np.linalg.cholesky)
def _cholesky(a: Any, *, upper: Any = False) -> Array:
    if upper:
        return _cholesky(as_array(a).T).T
    matrix = _square(a)
    root, definite = tabulate(matrix.shape, lambda i, j: 0.0), Variable(True)

    def remainder(i: Any, j: Any) -> Any:
        return matrix.at(i, j) - inner_product(window(root.row(i), 0, j), root.row(j))

    for i in loop(matrix.shape[0]):
        for j in loop(i):
            root.put((i, j), remainder(i, j) / root.at(j, j))
        pivot = remainder(i, i)
        definite.value &= pivot > 0
        root.put((i, i), apply("sqrt", pivot))
    return arrays.elementwise(select, definite.value, root, math.nan)


def _substituted(matrix: Array, b: Any, lower: bool, unit_diagonal: bool = False) -> Array:
    """Solve with one triangle of a matrix."""
    right = as_array(b)
    if right.ndim not in (1, 2):
        raise ir.Unsupported("the right-hand side must be a vector or a matrix")
    size = same_length(matrix.shape[0], right.shape[0])
    solution = x = arrays.empty((size, *right.shape[1:]))
    regular = unit_diagonal or every(diagonal(matrix))
    if not lower:
        matrix, right, x = flip(matrix), flip(right, 0), flip(x, 0)
    for i in loop(size if right.ndim == 1 else _steps(size)):
        row = window(matrix.row(i), 0, i)
        pivot = select(regular, 1.0 if unit_diagonal else matrix.at(i, i), math.nan)
        for column in arrays.indices(right.shape[1:]):
            known = inner_product(row, x.T.row(*column) if column else x)
            x.put((i, *column), (right.at(i, *column) - known) / pivot)
    return solution


def _eliminated(a: Any, *others: Array) -> tuple[Array, Any]:
    """Gaussian elimination with row exchanges, which `others` undergo too, in place.

    Returns a matrix whose upper triangle is the result, and the sign of the permutation.
    """
    square = _square(a)
    matrix, sign, size = tabulate(square.shape, square.at, float), Variable(1.0), square.shape[0]
    # The pivot's row is read from a copy, so that a gradient keeps n² numbers and not n³.
    spares = [arrays.empty(table.shape[1:]) for table in (matrix, *others)]
    for k in loop(_steps(size)):
        tables = window(matrix, k, size - k, 1), *others
        for below in loop(size - k - 1):
            i = k + 1 + below
            with ir.when(abs(matrix.at(i, k)) > abs(matrix.at(k, k))):
                sign.value = -sign.value
                for table in tables:
                    _exchange(table, i, k)
        pivot = matrix.at(k, k)
        for table, spare in zip(tables, spares, strict=True):
            for j in arrays.indices(table.shape[1:]):
                spare.put(j, table.at(k, *j))
        for below in loop(size - k - 1):
            i = k + 1 + below
            factor = matrix.at(i, k) / select(scalars.equal(pivot, 0), 1.0, pivot)
            for table, spare in zip(tables, spares, strict=True):
                for j in arrays.indices(table.shape[1:]):
                    table.put((i, *j), table.at(i, *j) - factor * spare.at(*j))
    return matrix, sign.value


def _exchange(table: Array, i: Any, k: Any) -> None:
    for j in arrays.indices(table.shape[1:]):
        first, second = table.at(i, *j), table.at(k, *j)
        table.put((i, *j), second)
        table.put((k, *j), first)


@implements(np.linalg.solve)
def _solve(a: Any, b: Any) -> Array:
    matrix, given = _square(a), as_array(b)
    same_length(matrix.shape[0], given.shape[0])
    right = tabulate(given.shape, given.at, float)
    return _substituted(_eliminated(matrix, right)[0], right, lower=False)


@implements(np.linalg.inv)
@implements_named("scipy.linalg.inv")
def _inv(a: Any) -> Array:
    matrix = _square(a)
    return _solve(matrix, eye(matrix.shape[0]))


@implements(np.linalg.matrix_power)
def _matrix_power(a: Any, n: Any) -> Array:
    matrix, times = _square(a), scalars.specialise(n)
    if times < 0:
        return _matrix_power(_inv(matrix), -times)
    if times < 2:
        return matrix if times else eye(matrix.shape[0], dtype=matrix.dtype)
    even = _matrix_power(matmul(matrix, matrix), times // 2)
    return matmul(even, matrix) if times % 2 else even


@implements(np.linalg.det)
@implements_named("scipy.linalg.det")
def _det(a: Any) -> Any:
    triangle, sign = _eliminated(a)
    return sign * product(diagonal(triangle))


@implements(np.linalg.slogdet)
def _slogdet(a: Any) -> SignAndLog:
    triangle, sign = _eliminated(a)
    pivots = diagonal(triangle)
    signs = arrays.elementwise(lambda x: (x > 0) - (x < 0), pivots)
    logs = arrays.elementwise(lambda x: apply("log", abs(x)), pivots)
    return SignAndLog(sign * product(signs), total(logs))


# SciPy's `check_finite` needs no work: entries that aren't finite give NaN too.


@implements_named("scipy.linalg.cholesky")
def _scipy_cholesky(a: Any, lower: Any = False, *, check_finite: Any = True) -> Array:
    return _cholesky(a, upper=not lower)


@implements_named("scipy.linalg.cho_factor")
def _cho_factor(a: Any, lower: Any = False, *, check_finite: Any = True) -> tuple[Array, bool]:
    return _cholesky(a, upper=not lower), lower


@implements_named("scipy.linalg.cho_solve")
def _cho_solve(c_and_lower: Any, b: Any, *, check_finite: Any = True) -> Array:
    factor, lower = c_and_lower
    root = _square(factor) if lower else _square(factor).T
    return _substituted(root.T, _substituted(root, b, lower=True), lower=False)


@implements_named("scipy.linalg.solve")
def _scipy_solve(
    a: Any, b: Any, lower: Any = False, *, check_finite: Any = True, assume_a: Any = None
) -> Array:
    if assume_a in ("pos", "positive definite"):
        return _cho_solve(_cho_factor(a, lower), b)
    if assume_a not in (None, "gen", "general"):
        raise ir.Unsupported(f"solve with assume_a={assume_a!r} is not compiled")
    return _solve(a, b)


@implements_named("scipy.linalg.solve_triangular")
def _solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: Any = False,
    unit_diagonal: Any = False,
    *,
    check_finite: Any = True,
) -> Array:
    turned = {0: False, "N": False, 1: True, "T": True, 2: True, "C": True}[trans]
    matrix = _square(a).T if turned else _square(a)
    return _substituted(matrix, b, bool(lower) != turned, bool(unit_diagonal))
