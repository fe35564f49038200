import math

import attrs
import numpy as np
import pytest
from problems import assert_near
from scipy import stats

import mcframe as mc
from mcframe.autodiff import value_and_gradient
from mcframe.core.components import replaced
from mcframe.sde import models

T = np.cumsum(np.random.default_rng(1).uniform(0.2, 1.5, 40))
X = np.exp(0.3 * np.sin(T) + 0.2 * np.random.default_rng(2).standard_normal(40))
GAPPY = np.where(np.arange(40) % 7 == 3, np.nan, X)


@attrs.frozen
class Reverting(mc.SDE):
    rate: float
    sigma: float = attrs.field(validator=attrs.validators.gt(0))

    def drift(self, t, x):
        return self.rate * (1 - x)

    def diffusion(self, t, x):
        return self.sigma


@attrs.frozen
class Posterior(mc.Model):
    t: np.ndarray
    x: np.ndarray
    own: Reverting | None = None

    def parameters(self):
        return {"logs": mc.Real(2)}

    def log_prior(self, p):
        return np.sum(mc.logpdf.normal(p.logs, 0, 0.5))

    def log_likelihood(self, p):
        rate, sigma = np.exp(p.logs)
        if self.own is None:
            sde = models.OrnsteinUhlenbeck(rate, 1.0, sigma)
        else:
            sde = replaced(self.own, rate=rate, sigma=sigma)
        return mc.log_likelihood(sde, self.t, self.x, pointwise=True)


def exact(rate, sigma):
    kept = ~np.isnan(GAPPY)
    x, rate, sigma = GAPPY[kept], np.expand_dims(rate, -1), np.expand_dims(sigma, -1)
    decay = np.exp(-rate * np.diff(T[kept]))
    sd = sigma * np.sqrt((1 - decay**2) / (2 * rate))
    return stats.norm.logpdf(x[1:], 1 + (x[:-1] - 1) * decay, sd).sum(axis=-1)


@pytest.mark.parametrize("own", [None, Reverting(1.0, 1.0)])
def test_nuts_samples_the_exact_posterior(own):
    grid = np.array(np.meshgrid(*[np.linspace(-5, 5, 200)] * 2))
    weights = np.exp(exact(*np.exp(grid)) - 2 * np.sum(grid**2, axis=0))
    draws = mc.Sampler(Posterior(T, GAPPY, own), mc.NUTS()).run(1000, warmup=200, seed=1)["logs"]
    for j in range(2):
        mean = np.average(grid[j], weights=weights)
        variance = np.average((grid[j] - mean) ** 2, weights=weights)
        assert_near(mc.estimate(draws[..., j]), mean, stderr_below=0.03)
        assert_near(mc.estimate((draws[..., j] - mean) ** 2 / variance), 1, stderr_below=0.1)


@pytest.mark.parametrize("rate", [1e-3, 1.0, 2.16, 40.0])
def test_the_moment_equations_are_solved_at_any_rate(rate):
    found = mc.log_likelihood(Reverting(rate, 0.3 * math.sqrt(1 + rate)), T, GAPPY)
    assert found == pytest.approx(exact(rate, 0.3 * math.sqrt(1 + rate)), abs=5e-4)


def test_moments_are_exact_for_a_square_root_and_a_forcing_in_time():
    @attrs.frozen
    class Seasonal(mc.SDE):
        def drift(self, t, x):
            return 2 + 2 * math.cos(5 * t)

        def diffusion(self, t, x):
            return 3 * math.sqrt(x)  # wide enough that the rule's points would be negative

    t, dt = T[:-1], np.diff(T)
    mean = X[:-1] + 2 * dt + 0.4 * (np.sin(5 * T[1:]) - np.sin(5 * t))
    waves = 0.08 * (np.cos(5 * t) - np.cos(5 * T[1:])) - 0.4 * dt * np.sin(5 * t)
    expected = stats.norm.logpdf(X[1:], mean, 3 * np.sqrt(X[:-1] * dt + dt**2 + waves))
    np.testing.assert_allclose(
        mc.log_likelihood(Seasonal(), T, X, pointwise=True), expected, atol=1e-4
    )


def test_eulers_likelihood_of_a_vector_compiles_with_its_gradient():
    x, dt = np.column_stack([100 * X, 0.04 * X[::-1]]), 0.01
    t = dt * np.arange(40)

    def by_hand(mu, rho):
        total = 0.0
        for (s, v), y in zip(x[:-1], x[1:], strict=True):
            covariance = v * dt * np.array([[s * s, 0.3 * rho * s], [0.3 * rho * s, 0.09]])
            mean = s + mu * s * dt, v + 2 * (0.04 - v) * dt
            total += stats.multivariate_normal.logpdf(y, mean, covariance)
        return total

    def ours(p):
        return mc.log_likelihood(models.Heston(p[0], 2.0, 0.04, 0.3, p[1]), t, x, method="euler")

    value, gradient = value_and_gradient(ours, [0.1, -0.5])
    assert value == pytest.approx(by_hand(0.1, -0.5))
    ahead, behind = (
        [by_hand(0.1001, -0.5), by_hand(0.1, -0.4999)],
        [by_hand(0.0999, -0.5), by_hand(0.1, -0.5001)],
    )
    np.testing.assert_allclose(gradient, np.subtract(ahead, behind) / 2e-4, rtol=1e-5)


def test_bad_data_are_named_before_sampling():
    with pytest.raises(ValueError, match="t goes back in row 1"):
        mc.Sampler(Posterior(T[::-1], X)).run(10, seed=1)
    with pytest.raises(ValueError, match="doesn't reach every direction"):
        mc.log_likelihood(models.BrownianMotion(1.0, 0.0), T, X, method="euler")


def test_a_posterior_warns_where_the_gaps_are_too_wide_and_only_there():
    @attrs.frozen
    class Logistic(mc.SDE):
        rate: float
        sigma: float

        def drift(self, t, x):
            return self.rate * x * (1 - x)

        def diffusion(self, t, x):
            return self.sigma * x

    class Growth(Posterior):
        def log_likelihood(self, p):
            return mc.log_likelihood(Logistic(np.exp(p.logs[0]), np.exp(p.logs[1])), self.t, self.x)

    simulator, wide = mc.Simulator(Logistic(1, 0.6), dt=0.005), np.arange(400.0)
    x, close = (simulator.run(1, t[-1], save_at=t, seed=1).x[0] for t in (wide, wide / 20))
    with pytest.raises(mc.ReliabilityWarning, match="too wide for the likelihood of Logistic"):
        mc.Sampler(Growth(wide, x)).run(seed=1)
    assert math.isfinite(mc.log_likelihood(Logistic(1, 0.6), wide, x, method="moments"))
    assert math.isfinite(mc.log_likelihood(Logistic(7, 3), wide / 20, close))  # far from the data
