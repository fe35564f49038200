"""The inverse circular functions, the log gamma function and the normal law's tails."""

import math

import numpy as np
import pytest
from compiled import compiled
from scipy import special

from mcframe.core.special import log_beta

RNG = np.random.default_rng(0)
EDGES = np.array([0.0, 5e-324, 1e-300, 0.5, 1, 1.5, 2, 2.5, 7.5, 8, 30, 1e17, 1.7e308, np.inf])
EDGES = np.concatenate([EDGES, -EDGES, [np.nan]])
WIDE = RNG.choice([-1, 1], 4000) * 10 ** RNG.uniform(-20, 20, 4000)
X = np.concatenate([EDGES, WIDE, RNG.uniform(-1, 1, 4000), RNG.uniform(-12, 12, 8000)])


def ulps(found, exact, floor=0.0):
    finite = np.isfinite(exact)
    np.testing.assert_array_equal(found[~finite], exact[~finite])
    found, exact = found[finite], exact[finite]
    return np.max(abs(found - exact) / np.spacing(np.maximum(abs(exact), floor)))


@pytest.mark.parametrize("function", [np.arctan, np.arcsin, np.arccos])
def test_inverse_circular_functions(function):
    with np.errstate(all="ignore"):
        assert ulps(compiled(function, X), function(X)) <= 3


def test_the_angle_of_a_point():
    y, x = (np.append(grid, RNG.permutation(X)) for grid in np.meshgrid(EDGES, EDGES))
    found, exact = compiled(np.arctan2, y, x), np.arctan2(y, x)
    assert ulps(found, exact) <= 3
    assert (np.signbit(found) == np.signbit(exact))[~np.isnan(exact)].all()


@pytest.mark.parametrize("name", ["erf", "erfc"])
def test_the_error_function(name):
    x = np.append(X, RNG.uniform(12, 28, 1000))
    exact = np.vectorize(getattr(math, name))(x)
    assert ulps(compiled(getattr(special, name), x), exact) <= 10


@pytest.mark.parametrize("function", [special.ndtr, special.log_ndtr])
def test_the_normal_law(function):
    # SciPy rounds x / sqrt(2), which costs it about x**2 ulp.
    np.testing.assert_allclose(compiled(function, X), function(X), rtol=2e-13, atol=1e-300)


def test_log_gamma():
    x = X[(abs(X) > 1e-310) & (-np.inf != X) | (X == 0)]
    found, exact = compiled(special.gammaln, x), special.gammaln(x)
    assert ulps(found[x > 0], exact[x > 0], floor=0.5) <= 6
    assert ulps(found[x <= 0], exact[x <= 0], floor=16) <= 6  # it has roots there
    assert found[(x == 1) | (x == 2)].tolist() == [0, 0]


def test_log_beta_on_both_sides_of_its_step():
    a = np.concatenate([np.geomspace(1e-300, 1, 20), np.linspace(0.1, 25, 80), [8 - 1e-15, 8]])
    a, b = np.meshgrid(a, a)
    np.testing.assert_allclose(compiled(log_beta, a, b), special.betaln(a, b), 1e-14, 3e-14)
