"""Sums over lags, sliding windows and convolutions compile, with exact gradients."""

import attrs
import numpy as np
import pytest
from compiled import assert_same, compiled
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from mcframe.autodiff.functions import is_differentiable, value_and_gradient


@attrs.frozen
class Lagged:
    K: int
    y: np.ndarray

    def sums(self, b):
        K, y, n = self.K, self.y, len(self.y) - self.K
        mu = b[-1]
        for k in range(1, K + 1):
            mu = mu + b[k - 1] * y[K - k : -k]
        mu = mu * sum(b[k] * y[k : k + n] for k in range(K))
        mu = mu + sum([b[k] * y[K - k - 1 : -k - 1] for k in range(K)])
        return np.sum(np.sin(y[K:] - mu)) + sum(b[k] ** 2 * y[k] for k in range(K))

    def windows(self, b):
        total = np.sum(np.sin(sliding_window_view(b[0] * self.y, self.K + 1) @ b[: self.K + 1]))
        for i in range(len(self.y)):
            total += np.sum(np.sin(self.y[i : i + 1] * b))
        return total + np.sum(np.sin(np.convolve(b[1] * self.y, b, "same")))


@pytest.mark.parametrize("method", ["sums", "windows"])
@pytest.mark.parametrize(("K", "T"), [(3, 30), (3, 45), (5, 41), (0, 20)])
def test_values_and_gradients(method, K, T):
    rng = np.random.default_rng(T)
    f, b = getattr(Lagged(K, rng.normal(size=T)), method), 0.3 * rng.normal(size=12)
    assert is_differentiable(f, b)
    value, gradient = value_and_gradient(f, b)
    assert value == pytest.approx(f(b), rel=1e-12)
    slopes = [(f(b + step) - f(b - step)) / 2e-6 for step in 1e-6 * np.eye(12)]
    np.testing.assert_allclose(gradient, slopes, 1e-6, 1e-6)


def every_mode(a, v):
    modes = "full", "same", "valid"
    return np.concatenate([f(a, v, mode) for f in (np.convolve, np.correlate) for mode in modes])


@pytest.mark.parametrize(("n", "m"), [(20, 4), (21, 5), (4, 20), (5, 21)])
def test_every_mode(n, m):
    rng = np.random.default_rng(n)
    assert_same(every_mode, rng.normal(size=n), rng.normal(size=m))


def test_windows_of_a_matrix():
    def windows(a, width):
        return sliding_window_view(a, (2, width))

    assert_same(windows, np.arange(110.0).reshape(10, 11), 9)
    with pytest.raises(ValueError, match="window is longer"):
        compiled(windows, np.ones((10, 11)), 12, like=np.zeros((9, 0, 2, 12)))


def test_digamma_and_ndtri():
    def both(x):
        return np.array([special.digamma(x), special.ndtri(x)])

    edges = [-2.5, -1, 0, 0.5, 1, 1 - 1e-15, 7, np.inf, np.nan]
    assert_same(both, np.r_[edges, np.logspace(-300, -1, 99), np.linspace(0.01, 0.99, 500)])
