"""Small models with exact answers, and the check that many tests share."""

import math

import attrs
import numpy as np

import mcframe as mc


def assert_near(estimate, exact, *, stderr_below, errors=4):
    """Within a few standard errors, which must themselves be small."""
    assert np.all(estimate.stderr < stderr_below), estimate
    assert np.all(np.abs(estimate.value - exact) < errors * estimate.stderr), (estimate, exact)


@attrs.frozen
class Normal(mc.Target):
    sd: float = 1.0
    dim = 1

    def log_density(self, x):
        return -0.5 * (x[0] / self.sd) ** 2


@attrs.frozen
class TwoModes(mc.Target):
    gap: float = 7.0
    dim = 2

    def log_density(self, x):
        left = -0.5 * (x[0] ** 2 + x[1] ** 2)
        right = -0.5 * ((x[0] - self.gap) ** 2 + x[1] ** 2)
        return np.logaddexp(left, right)


@attrs.frozen
class Gaussian(mc.Target):
    mean: np.ndarray = (3.0, 6.0)
    covariance: np.ndarray = ((2.0, 0.5), (0.5, 1.0))

    @property
    def dim(self):
        return len(self.mean)

    def log_density(self, x):
        return 0.5 * (x - self.mean) @ self.gradient(x)

    def gradient(self, x):
        return -np.linalg.inv(self.covariance) @ (x - self.mean)


@attrs.frozen
class DoubleWell(mc.SDE):
    beta: float = 5.0

    def drift(self, t, x):
        return x - x**3

    def diffusion(self, t, x):
        return math.sqrt(2 / self.beta)


@attrs.frozen
class Linear(mc.SDE):
    """dX = (a + bX) dt + sigma dW, where sigma is a number, a vector or a matrix."""

    a: float = 0.0
    b: float = 0.0
    sigma: object = 1.0

    def drift(self, t, x):
        return self.a + self.b * x

    def diffusion(self, t, x):
        return self.sigma


def random_walk(scale=2.0):
    return mc.MetropolisHastings(mc.RandomWalk(scale))
