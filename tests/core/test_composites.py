"""Library functions that are written in terms of others give what the libraries give."""

import functools
import itertools

import numpy as np
import pytest
from compiled import assert_same, compiled
from scipy import integrate, linalg, signal

from mcframe import autodiff, logpdf
from mcframe.core.errors import CompileError

RNG = np.random.default_rng(0)
X, A, STACK = RNG.normal(size=10), RNG.normal(size=(10, 11)), RNG.normal(size=(12, 10, 11))
PLACES = RNG.integers(0, 10, 10)


def flat(*results):
    return np.concatenate([np.ravel(result) for result in results])


def picking(x, a, k):
    return flat(
        *(np.insert(x, -1, [1, 2]), np.insert(a, 2, x, axis=1), np.insert(a, 0, 7, axis=0)),
        *(np.delete(x, -2), np.delete(a, [1, 4], axis=1), a[np.ix_(x > 0, k)]),
        *(np.take_along_axis(a, k[:, None], 1), x[k.astype(np.int32)]),
        *(a.flatten("F"), a.reshape(5, -1, order="F")),
    )


def building(x, a, stack):
    return flat(
        *(np.block([[a, x[:, None]], [a[0], 1.0]]), linalg.block_diag(a, x[0], a.T)),
        *(linalg.toeplitz(x, a[0]), stack @ a[0], x @ stack, stack @ a.T),
        np.apply_along_axis(np.cumsum, 0, a),
        np.apply_along_axis(lambda column: np.outer(column, x[:2]), 0, a),
        linalg.solve(a @ a.T + np.eye(10), x, assume_a="pos"),
    )


def recurrences(x, a):
    return flat(
        signal.lfilter([1, x[1]], [2, x[0], 0.1], x),
        integrate.cumulative_trapezoid(x, a[:, 0], initial=0),
        functools.reduce(np.logaddexp, x),
        np.fromiter((u * v * v for u, v in itertools.pairwise(x)), float),
        [a[i, j] * i for i, j in np.ndindex(a.shape)],
    )


@pytest.mark.parametrize(
    "call", [(picking, X, A, PLACES), (building, X, A, STACK), (recurrences, X, A)]
)
def test_the_same_as_the_library(call):
    assert_same(*call)


@pytest.mark.parametrize("scale", [0.0, 1e-3, 1.0, 30.0])
def test_the_exponential_of_a_matrix(scale):
    matrix = scale * A[:, :10]
    exact = linalg.expm(matrix)
    error = compiled(lambda m: linalg.expm(m), matrix) - exact
    assert np.abs(error).max() <= 1e-12 * np.abs(exact).max()


def test_the_exponential_keeps_the_digits_of_a_small_probability():
    rates = np.array([[-60, 60, 0], [0, -1e-9, 1e-9], [0, 0, 0]])
    found = compiled(lambda m: linalg.expm(m), rates)
    np.testing.assert_allclose([found[0, 0], found[1, 2]], [np.exp(-60), -np.expm1(-1e-9)], 1e-12)


def spring(t, y, stiffness):
    return [y[1], np.sin(t) - stiffness * y[0] ** 3]


def swing(x, times, rtol):
    span = times[0], times[-1]
    return integrate.solve_ivp(spring, span, x[:2], t_eval=times, args=(x[2],), rtol=rtol).y


@pytest.mark.parametrize("rtol", [1e-3, 1e-8])
@pytest.mark.parametrize("end", [12.0, -5.0])
def test_an_equation_is_solved_in_scipys_own_steps(rtol, end):
    args = np.array([1.0, 0.0, 4.0]), np.linspace(0.5, end, 30), rtol
    np.testing.assert_allclose(compiled(swing, *args), swing(*args), 0, 1e-9)


def test_a_solution_has_a_gradient_and_a_failure_gives_nan():
    def growth(x):
        solution = integrate.solve_ivp(
            lambda t, y: x[1] * y**2, (0, 1), x[:1], t_eval=[1.0], rtol=1e-9, atol=1e-9
        )
        return solution.y[0, 0]  # x[0] / (1 - x[0] x[1]), unless it explodes

    np.testing.assert_allclose(autodiff.value_and_gradient(growth, [2, 0.25])[1], [4, 16], 1e-6)
    assert np.isnan(autodiff.value_and_gradient(growth, [2, 1])[0])


def collected(x, n):
    y, path = x[:3], [x[:3]]
    for _ in range(n):
        y = 0.4 * path[-1][::-1] + 0.5 * np.cos(y)
        path.append(y)
    blocks = [np.outer(row, x) for row in path]
    joined = np.concatenate(blocks, axis=1), np.vstack(path), np.hstack(path), sum(blocks)
    return flat(np.array(path)[:, 1], *joined)


def test_a_long_loop_collects_arrays_in_a_list():
    assert_same(collected, X, 70)

    def total(x):
        return np.sum(np.cos(collected(x, 70)))

    v = 1e-6 * np.cos(np.arange(10))
    slope = autodiff.value_and_gradient(total, X)[1] @ v
    assert slope == pytest.approx((total(X + v) - total(X - v)) / 2, rel=1e-6)


def test_arrays_of_many_shapes_are_written_out():
    def ragged(a):  # each turn is long enough for a table to be tried first
        return np.concatenate([logpdf.gamma(a[i, : i + 1], 2, a[i, 0]) for i in range(len(a))])

    assert_same(ragged, A**2)


@pytest.mark.parametrize("is_before", [True, False])
def test_a_listed_array_that_changes_is_refused(is_before):
    def aliased(x):
        y, path = x.copy(), []
        for _ in range(70):
            if is_before:
                y += 1
            path.append(y)
            if not is_before:
                y += 1
        return np.array(path)

    with pytest.raises(CompileError):
        compiled(aliased, X)
