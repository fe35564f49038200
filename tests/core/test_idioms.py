"""Pairs of points, counts, Series and `np.errstate` compile, and mean what they mean in Python."""

import math

import numpy as np
import pandas as pd
import pytest
from compiled import assert_same, compiled
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special
from scipy.spatial.distance import cdist, pdist, squareform

from mcframe.autodiff import value_and_gradient
from mcframe.core.errors import CompileError


def pairs(x):
    points = x.reshape(-1, 2)
    n, gaps = len(points), cdist(points, 2 * points[1:], "sqeuclidean")
    square = squareform(pdist(points))
    square[np.diag_indices_from(square)] += x[0]
    square[np.tril_indices(n, -1)] *= points[np.triu_indices(n, k=1)[1], 0]
    square[square > 1.5] = 0.5
    across, down = np.meshgrid(x[:3], x[1:])
    parts = gaps[np.triu_indices_from(gaps)], gaps[gaps < 3], square, across - 2 * down
    more = pdist(points, "cityblock"), np.c_[x, x * x], math.dist(x[:2], x[2:4])
    return np.concatenate([np.ravel(part) for part in (*parts, *more, np.nonzero(gaps < 3)[1])])


@pytest.mark.parametrize("n", [3, 11])  # written out, and not
def test_pairs(n):
    assert_same(pairs, np.random.default_rng(n).normal(size=2 * n))


def test_the_gradient_of_a_pair_potential():
    def energy(x):
        return np.sum(1 / pdist(x.reshape(-1, 3)))

    x = np.random.default_rng(0).normal(size=33)
    slopes = [(energy(x + step) - energy(x - step)) / 2e-6 for step in 1e-6 * np.eye(33)]
    np.testing.assert_allclose(value_and_gradient(energy, x)[1], slopes, 1e-6, 1e-7)


def counts(n, k, a, b):
    exact = [float(math.comb(n[0], k[0])), float(math.factorial(n[0]))]
    of_floats = special.beta(a, b), special.comb(a, b), special.exprel(a), special.loggamma(a)
    curves = np.polynomial.polynomial.polyval(a, [1, b, 3]), integrate.trapezoid([a, b, 1])
    limits = np.finfo(float).eps * 2.0**52, np.nanmean(np.sqrt([a, b, 1]))
    return np.array(
        [*exact, special.comb(n, k)[0], special.factorial(k - 3)[0], *of_floats, *curves, *limits]
    )


off_the_poles = st.integers(-400, 3000).map(lambda i: i / 100 + 0.001)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.integers(0, 170), st.integers(0, 40), off_the_poles, off_the_poles)
def test_counts(n, k, a, b):
    assert_same(counts, np.array([n]), np.array([k]), a, b + 0.002)


def test_counts_are_exact_or_refused():
    def row(n):
        return np.array([math.comb(n, k) for k in range(n + 2)])

    assert compiled(row, 40, like=np.zeros(42)).tolist() == row(40).tolist()
    assert compiled(lambda n: math.factorial(n), 22, like=0.0) == float(math.factorial(22))
    with pytest.raises(CompileError, match="lgamma"):
        compiled(lambda n: math.log(math.factorial(n)), 171)


def columns(table, x):
    mean = x[0] + x[1] * table["t"] + x[table.group]
    alias = mean
    mean -= np.exp(-table.t)
    misfit = np.log(table.y) - alias  # with a NaN, which pandas skips
    plain = np.dot(table.t, np.asarray(table.group)) + table.shape[0] + mean.values[-1]
    return np.sum(misfit**2) + abs(misfit).mean() + table.t.sum() + plain


TABLE = pd.DataFrame({"t": [0.5, 1, 2, 4], "y": [2, -1, 3, 5], "group": [0, 2, 1, 2]})


def test_arithmetic_on_columns():
    for table in TABLE, TABLE.iloc[::-1], TABLE[TABLE.t > 0.7]:
        assert_same(columns, table, np.array([0.3, -1.2, 2.0]))


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: np.sum(a * b),  # pandas matches labels, not places
        lambda a, b: (2 * b)[len(b) - 1],
        lambda a, b: (2 * a).std(),
        lambda a, b: np.max(np.log(a)),
        lambda a, b: np.add.reduce(np.log(a)),
    ],
)
def test_what_pandas_does_otherwise_is_refused(function):
    pair = TABLE.y, TABLE.y[::-1]  # with a sum that isn't data, pandas can't do the work
    with pytest.raises(CompileError, match="Series"):
        compiled(lambda a, b: function(a + np.ones(4), b + np.ones(4)), *pair, like=0.0)


def quietly(x):
    with np.errstate(divide="ignore"):
        total = 0.0
        for value in x:
            with np.errstate(all="ignore"):
                if value > 2:
                    return total
                if value < 0:
                    continue
                total += np.log(value)
    return -total


def test_errstate():
    def strictly(x):
        with np.errstate(all="raise"):
            return np.log(x)

    for shift in 0, 2:
        assert_same(quietly, np.linspace(-1, 1.5, 13) + shift)
    with pytest.raises(CompileError, match="errstate"):
        compiled(strictly, 1.0)
