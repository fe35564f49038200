"""Derivatives of the things that models are made of, and what happens outside the subset."""

import fractions
import math

import numpy as np
import pytest
from compiled import compiled
from scipy import special

from mcframe import autodiff
from mcframe.autodiff import directional, is_differentiable, jacobian, value_and_gradient
from mcframe.core.compiler import Program, call_user
from mcframe.core.errors import InterpreterWarning
from mcframe.core.state import State

RNG = np.random.default_rng(1)
X, Y, GROUP = RNG.normal(size=(37, 11)), RNG.normal(size=37), RNG.integers(11, size=37)
POINT = RNG.uniform(-0.8, 0.8, 11)


def differences(f, x):
    return np.array([(f(x + 1e-5 * e) - f(x - 1e-5 * e)) / 2e-5 for e in np.eye(len(x))]).T


def regression(x):
    eta = X @ x + x[GROUP] * x[0]
    return np.sum((Y > 0) * eta - np.logaddexp(0, eta)) - np.sum((x[1:] - x[:-1]) ** 2)


def autoregression(x):
    if x[0] > 5:
        return -math.inf
    total, variance = 0.0, 1.0
    for t in range(3, len(Y)):
        mean = x[10]
        for k in range(t % 4):
            mean += x[k] * Y[t - k - 1]
        total -= 0.5 * ((Y[t] - mean) ** 2 / variance + math.log(variance))
        variance = math.exp(x[4]) + x[5] ** 2 * variance + 0.1 * mean**2
    return total


def gaussian_process(x):
    root = np.linalg.cholesky(np.exp(-np.abs(x[:, None] - x)) + np.diag(np.exp(x)))
    return np.sum(root * root[::-1])


def elimination(x):
    matrix = X[:11] + x
    return np.linalg.solve(matrix, x)[0] + np.linalg.slogdet(matrix)[1]


def repeated_product(x):
    z = x
    for _ in range(len(Y) // 9):
        z = np.tanh(X[:11] @ z / 3 + x)
    return special.logsumexp(z) + np.prod(z + 1)


def newton_and_search(x):
    root = 3.0
    while True:
        step = (root**3 - 2 - x @ x) / (3 * root**2)
        if abs(step) < 1e-13:
            break
        root -= step
    for i in range(len(x)):
        for j in range(i):
            if (gap := x[i] * root - x[j]) > 1.2:
                return gap * x[i]
    return root


def lengths_that_vary(x):
    terms = [math.exp(entry) for entry in x if entry > 0]
    total = np.sum(x[x < 0] ** 3) * sum(terms)
    for i in range(1, len(x)):
        total += np.sum(np.cumsum(x[:i]) ** 2)
    return total


def writes_its_argument(x):
    for i in range(len(GROUP)):
        x[GROUP[i]] += 0.2 * x[i % 11] * x[0]
    return x @ x


def work_on_the_data_alone(x):
    return np.sum(special.gammaln(1 + Y**2) * np.exp(x[GROUP])) + spectrum(Y) * x[0]


@pytest.mark.parametrize(
    "f",
    [
        *(regression, autoregression, gaussian_process, elimination, repeated_product),
        *(newton_and_search, lengths_that_vary, writes_its_argument, work_on_the_data_alone),
    ],
)
def test_gradient(f):
    for x in (POINT, 0.3 * POINT[::-1]):
        value, gradient = value_and_gradient(f, x)
        assert value == pytest.approx(f(x.copy()), rel=1e-11)
        np.testing.assert_allclose(gradient, differences(f, x), 1e-6, 1e-7)


def test_a_large_hierarchical_model():
    group, y = RNG.integers(1000, size=10_000), RNG.normal(size=10_000)
    x = RNG.normal(size=1000)
    gradient = value_and_gradient(lambda x: -0.5 * np.sum((y - x[group]) ** 2), x)[1]
    np.testing.assert_allclose(gradient, np.bincount(group, y - x[group], 1000), atol=1e-12)


def edges(x):
    unused = x[1] * np.log(x[0])
    masked = np.sum(np.where(x > 0, x * np.sqrt(x), 0))
    kinks = max(x[0], 0) ** 0.5 + abs(x[2]) + x[2] ** 2.0 + x[2] ** x[3] + np.hypot(x[2], x[2])
    whole_sum = np.where(x[0] > 0, np.sum(x[1] * np.log(x)), np.sum(x[1] * x))
    saturated = 1 / (1 + np.exp(900 * x[1])) + np.logaddexp(x[1] - math.inf, x[1])
    distance = np.sqrt((x[3] - x[3]) ** 2 / x[1])
    return masked + kinks + whole_sum + saturated + distance + (unused if x[0] > 0 else 0.0)


def test_nothing_leaks_from_what_is_unused():
    x = np.array([-1.0, 4.0, 0.0, 4.0, *[-2.0] * 7])
    expected = np.array([0, 3 + x.sum() + 1, 0, 3, *[0] * 7]) + 4.0
    np.testing.assert_allclose(value_and_gradient(edges, x)[1], expected)
    np.testing.assert_allclose(jacobian(edges, x), expected)


def test_shapes():
    assert directional(lambda x: x**3, 2, 0.5) == (8, 6)
    assert jacobian(lambda x: (x, 3.0, x * x), 2).tolist() == [1, 0, 4]
    value, slope = directional(lambda x: np.outer(x, x), [1, 2], [1, 0])
    assert (value.tolist(), slope.tolist()) == ([[1, 2], [2, 4]], [[2, 2], [2, 0]])
    np.testing.assert_allclose(jacobian(lambda x: X @ x, POINT), X)


def test_a_function_that_ignores_its_argument():
    assert value_and_gradient(lambda x: 3, [1, 2])[1].tolist() == [0, 0]
    assert directional(lambda x: 3, 1, 1) == (3, 0)


def test_second_derivatives_where_the_first_is_zero():
    def f(x):
        return np.sum(np.exp((X @ x) ** 2))

    def gradient(x):
        return value_and_gradient(f, x)[1]

    zero, hessian = np.zeros(11), 2 * X.T @ X
    np.testing.assert_allclose(jacobian(gradient, zero), hessian)
    along = value_and_gradient(lambda x: directional(f, x, POINT)[1], zero)[1]
    np.testing.assert_allclose(along, hessian @ POINT)
    again = value_and_gradient(lambda x: gradient(x) @ POINT, zero)[1]
    np.testing.assert_allclose(again, hessian @ POINT)


def test_an_inner_derivative_holds_the_outer_variable_fixed():
    def f(x):
        return x * directional(lambda y: x * y * y, x, 1.0)[1]

    assert directional(f, 2.0, 1.0) == (16, 24)


def test_extra_values_and_a_temperature():
    def tempered(x, beta):
        def f(x):
            prior, likelihood = -x @ x, np.sum(np.exp(x))
            return prior + beta * likelihood, (prior, likelihood)

        (value, (prior, likelihood)), gradient = value_and_gradient(f, x, has_extra=True)
        return np.array([value, prior, likelihood, gradient[0], gradient[1]])

    x, total = np.array([1.0, 0.0]), math.e + 1
    expected = [total / 2 - 1, -1, total, math.e / 2 - 2, 0.5]
    np.testing.assert_allclose(compiled(tempered, x, 0.5), expected)
    np.testing.assert_allclose(tempered(x, 0.5), expected)


def test_a_failed_guard_gives_the_interpreters_error():
    def f(x):
        return np.sum(x**2) * x[int(x[0])]

    assert value_and_gradient(f, [1, 2])[1].tolist() == [4, 13]
    with pytest.raises(IndexError, match="index 7 is out of bounds"):
        value_and_gradient(f, [7, 2])


def spectrum(x):
    return np.linalg.eigvalsh(np.diag(x))[-1] ** 2


def rational(x):
    return float(fractions.Fraction(x[1]) ** 2) if x[0] >= 1 else -math.inf


@pytest.mark.parametrize(("f", "line"), [(spectrum, "eigvalsh"), (rational, "Fraction")])
def test_outside_the_subset_differences_stand_in_with_a_warning(f, line):
    assert not is_differentiable(f, [1, 3])
    with pytest.warns(InterpreterWarning, match=rf"(?s)test_functions.py.*return .*{line}"):
        value, gradient = value_and_gradient(f, [1, 3])
    np.testing.assert_allclose([value, *gradient], [9, 0, 6], atol=1e-8)
    with pytest.warns(InterpreterWarning):
        np.testing.assert_allclose(directional(f, [2, 3], [1, 2]), [9, 12], atol=1e-8)


def test_compiled_code_may_differentiate_what_only_the_interpreter_runs():
    def gradient(f, x):
        return value_and_gradient(f, x)[1]

    def job(state, f):
        state.x = call_user(gradient, f, state.x, like=state.x)

    Program(job, state := State(x=[2.0, 3.0]), rational)()
    np.testing.assert_allclose(state.x, [0, 6], atol=1e-8)


def test_is_differentiable_compiles_nothing_and_notices_changes(monkeypatch):
    monkeypatch.setattr("mcframe.core.compiler.planning.machine_code", None)
    part = regression

    def f(x):
        return part(x)

    assert is_differentiable(f, POINT)
    part = spectrum
    assert not is_differentiable(f, POINT)
    part = regression
    monkeypatch.setattr(autodiff.functions, "stage", None)
    assert is_differentiable(f, POINT)


def test_bad_input():
    with pytest.raises(ValueError, match="x must be a vector"):
        value_and_gradient(np.sum, 1.0)
    with pytest.raises(ValueError, match="v must have the shape of x"):
        directional(np.sum, [1, 2], [1, 2, 3])
    with pytest.warns(InterpreterWarning), pytest.raises(ValueError, match="sum its terms"):
        value_and_gradient(lambda x: x * x, [1, 2])


@pytest.mark.parametrize("count", [4, 40])
def test_a_gap_in_one_term_spoils_no_other(count):
    y = np.where(np.arange(count) % 2, np.arange(count), np.nan)

    def seen(x):
        return np.sum(np.where(np.isnan(y), x[1], (y * x[0] + x[1]) * x[0]))

    exact = [np.nansum(2 * y * 3.0 + 5.0), count / 2 * (1 + 3.0)]
    np.testing.assert_allclose(value_and_gradient(seen, np.array([3.0, 5.0]))[1], exact)


def test_a_few_long_rows():
    def log_density(x):
        terms = np.log1p((Y - x[:3, None]) ** 2) * x[3:6, None]
        return np.sum(special.logsumexp(terms, axis=0)) + terms[1] @ terms[2, ::-1]

    x = np.linspace(-1, 1, 6)
    slopes = [(log_density(x + h) - log_density(x - h)) / 2e-6 for h in 1e-6 * np.eye(6)]
    np.testing.assert_allclose(autodiff.value_and_gradient(log_density, x)[1], slopes, 1e-6)
