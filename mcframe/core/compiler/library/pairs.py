"""Pairs of places and of points: the indices of a matrix's parts, grids, and distances."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, calls, indexing, scalars
from mcframe.core.compiler.arrays import Array, as_array
from mcframe.core.compiler.elementary import apply
from mcframe.core.compiler.ir import Unsupported
from mcframe.core.compiler.library import views
from mcframe.core.compiler.library.by_name import implements_named
from mcframe.core.compiler.library.reductions import folded
from mcframe.core.compiler.scalars import cast, loop
from mcframe.core.compiler.table import implements
from mcframe.core.compiler.values import Items


def _indices(function: Any, *args: Any, **kwargs: Any) -> tuple[Array, ...]:
    """NumPy makes them while staging. As data, they are proved to be in range."""
    sizes = {name: operator.index(value) for name, value in kwargs.items()}
    return tuple(map(calls.constant, function(*map(operator.index, args), **sizes)))


def _triangle_of(function: Any, arr: Any, k: Any = 0) -> tuple[Array, ...]:
    rows, columns = as_array(arr).shape
    return _indices(function, rows, k, columns)


for _function in (np.triu_indices, np.tril_indices, np.diag_indices):
    implements(_function)(functools.partial(_indices, _function))
implements(np.triu_indices_from)(functools.partial(_triangle_of, np.triu_indices))
implements(np.tril_indices_from)(functools.partial(_triangle_of, np.tril_indices))
implements(np.nonzero)(lambda a: indexing.positions_of(as_array(a)))


@implements(np.diag_indices_from)
def _diag_indices_from(arr: Any) -> tuple[Array, ...]:
    rows, columns = as_array(arr).shape
    return (calls.call(np.arange, arrays.same_length(rows, columns)),) * 2


@implements(np.meshgrid)
def _meshgrid(*xi: Any, indexing: str = "xy") -> tuple[Array, ...]:
    vectors, axes = [views.ravel(x) for x in xi], list(range(len(xi)))
    if {"xy": True, "ij": False}[indexing]:
        axes[:2] = axes[1::-1]
    shape = tuple(vectors[k].size for k in axes)

    def grid(vector: Array, axis: int) -> Array:
        return arrays.tabulate(shape, lambda *index: vector.at(index[axis]), vector.dtype)

    return tuple(map(grid, vectors, axes))


# Distances


def _distance(u: Array, v: Array, metric: str) -> Any:
    if metric not in ("euclidean", "sqeuclidean", "cityblock"):
        raise Unsupported("this metric is not compiled")

    def term(k: Any) -> Any:
        gap = cast(u.at(k), float) - v.at(k)
        return abs(gap) if metric == "cityblock" else gap * gap

    total = folded(scalars.add, Items(u.size, term), 0.0)
    return apply("sqrt", total) if metric == "euclidean" else total


@implements(math.dist)
def _dist(p: Any, q: Any, /) -> Any:
    u, v = as_array(p), as_array(q)
    arrays.same_length(*u.shape, *v.shape)
    return _distance(u, v, "euclidean")


@implements_named("scipy.spatial.distance.cdist")
def _cdist(XA: Any, XB: Any, metric: str = "euclidean") -> Array:
    a, b = as_array(XA), as_array(XB)
    (rows, width), (columns, other_width) = a.shape, b.shape
    arrays.same_length(width, other_width)
    return arrays.tabulate((rows, columns), lambda i, j: _distance(a.row(i), b.row(j), metric))


def _pairs(n: Any) -> Any:
    """Stage a loop over i < j. Each pair comes after its place in SciPy's condensed form."""
    for i in loop(n):
        start = i * (2 * n - i - 1) // 2
        for step in loop(n - 1 - i):
            yield start + step, i, i + 1 + step


@implements_named("scipy.spatial.distance.pdist")
def _pdist(X: Any, metric: str = "euclidean") -> Array:
    points = as_array(X)
    n, _ = points.shape
    distances = arrays.empty((arrays.as_length(n * (n - 1) // 2),))
    for place, i, j in _pairs(n):
        distances.put((place,), _distance(points.row(i), points.row(j), metric))
    return distances


@implements_named("scipy.spatial.distance.squareform")
def _squareform(X: Any) -> Array:
    condensed = as_array(X)
    if condensed.ndim != 1:
        raise Unsupported("squareform compiles for a vector")
    count = operator.index(condensed.size)
    n = math.isqrt(2 * count) + 1
    arrays.same_length(count, n * (n - 1) // 2)
    square = calls.call(np.zeros, (n, n), condensed.dtype)
    for place, i, j in _pairs(square.shape[0]):
        square.put((i, j), condensed.at(place))
        square.put((j, i), condensed.at(place))
    return square
