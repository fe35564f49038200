import math

import attrs
import numpy as np
import pytest
from scipy import stats

import mcframe as mc


class Gamma3(mc.Target):
    dim = 1

    def log_density(self, x):
        return 2 * math.log(x[0]) - x[0] if x[0] > 0 else -math.inf


@attrs.frozen
class Level(mc.Target):
    """Flat in a box, where the log weights are minus the proposal's log density."""

    low: np.ndarray
    high: np.ndarray
    discrete: bool
    dim = 2

    def log_density(self, x):
        return 0.0 if np.all((self.low <= x) & (x <= self.high)) else -math.inf


def assert_close(found, exact, precision):
    assert abs(found.value - exact) < 4 * found.stderr < 4 * precision


def test_estimates_and_their_errors_match_quadrature():
    n = 400_000
    sample = mc.importance_sample(Gamma3(), stats.expon(scale=2), n, seed=1)
    assert sample.ess / n == pytest.approx(0.6328125, rel=0.005)
    for found, exact, variance in [
        (sample.estimate(lambda x: x[0]), 3, 3.68724279835),
        (sample.variance()[0], 3, 33.4778235025),
        (sample.quantile(0.05)[0], 0.817691447164, 0.733684249834),
        (sample.quantile(0.95, lambda x: x[0]), 6.29579362187, 47.3792342155),
        (sample.normalising_constant(), 2, 4 * (1 / 0.6328125 - 1)),
    ]:
        assert_close(found, exact, 0.02)
        assert found.stderr == pytest.approx(math.sqrt(variance / n), rel=0.15)
    assert_close(sample.cdf(2.67406031372)[0], 0.5, 0.002)


def test_threads_and_more_draws_change_no_bit():
    one = mc.importance_sample(Gamma3(), stats.expon(scale=2), 300_001, seed=2, threads=1)
    two = mc.importance_sample(Gamma3(), stats.expon(scale=2), 500_000, seed=2, threads=2)
    assert np.array_equal(one.draws, two.draws[:300_001])
    assert np.array_equal(one.log_weights, two.log_weights[:300_001])
    assert len(np.unique(two.draws)) == 500_000


def test_a_function_need_not_be_defined_where_the_target_is_zero():
    sample = mc.importance_sample(Gamma3(), stats.cauchy(2, 2), seed=1)
    assert_close(sample.estimate(lambda x: math.log(x[0])), 1.5 - np.euler_gamma, 0.005)


def test_heavy_tailed_weights_warn_and_a_missed_support_is_refused():
    sample = mc.importance_sample(Gamma3(), stats.expon(scale=0.2), seed=1)
    with pytest.warns(mc.ReliabilityWarning, match="heavy-tailed"):
        sample.estimate()
    with pytest.raises(ValueError, match="no mass"):
        mc.importance_sample(Gamma3(), stats.uniform(0, 8))


def test_nan_gets_no_weight_and_a_warning():
    class Careless(Gamma3):
        def log_density(self, x):
            return 2 * np.log(x[0]) - x[0]

    with pytest.warns(mc.ReliabilityWarning, match=r"gave NaN.*first was x = \[-"):
        sample = mc.importance_sample(Careless(), stats.cauchy(2, 2), seed=1)
    assert_close(sample.normalising_constant(), 2, 0.01)


def test_a_noisy_target():
    class NoisyNormal(mc.NoisyTarget):
        dim = 1

        def log_estimate(self, x, rng):
            return -(x[0] ** 2) / 2 + math.log(rng.exponential())

    sample = mc.importance_sample(NoisyNormal(), stats.cauchy(), seed=1)
    assert_close(sample.normalising_constant(), math.sqrt(2 * math.pi), 0.02)


def test_a_model_gives_its_evidence_and_constrained_values():
    class Rate(mc.Model):
        def parameters(self):
            return {"rate": mc.Positive()}

        def log_prior(self, p):
            return mc.logpdf.exponential(p.rate)

        def log_likelihood(self, p):
            return mc.logpdf.poisson(3, p.rate)

    sample = mc.importance_sample(Rate(), stats.cauchy(), seed=1)
    assert_close(sample.estimate(lambda p: p.rate), 2, 0.01)
    assert_close(sample.normalising_constant(), 1 / 16, 0.001)


@pytest.mark.parametrize(
    "law",
    [
        stats.norm([1, -1], 2),
        stats.t(df=[2, 30], scale=0.5),
        stats.cauchy(1, 2),
        stats.laplace(1, 2),
        stats.logistic(1, 2),
        stats.uniform(-1, [1, 3]),
        stats.halfnorm(1, 2),
        stats.halfcauchy(1, 2),
        stats.expon(1, 2),
        stats.gamma([0.5, 7], scale=2),
        stats.invgamma(3, scale=2),
        stats.chi2(3),
        stats.lognorm(0.5, 1, 2),
        stats.weibull_min(1.5, scale=2),
        stats.beta(2, b=[1, 5], loc=1, scale=2),
        stats.randint([-2, 0], 5),
        stats.bernoulli(0.3),
        stats.binom([5, 100], 0.3),
        stats.poisson([2, 40], loc=-3),
        stats.geom(0.3, 2),
        stats.nbinom(2.5, 0.3),
    ],
    ids=lambda law: law.dist.name,
)
def test_each_family_draws_from_scipys_law_with_scipys_density(law):
    discrete = hasattr(law.dist, "pmf")
    box = Level(*(np.full(2, edge, float) for edge in law.support()), discrete)
    sample = mc.importance_sample(box, law, 20_000, seed=1)
    x = sample.draws
    log_density = law.logpmf(x) if discrete else law.logpdf(x)
    np.testing.assert_allclose(-sample.log_weights, log_density.sum(axis=1), 1e-9, 1e-9)
    levels = law.cdf(x)
    if discrete:
        levels -= law.pmf(x) * np.random.default_rng(1).random(x.shape)
    assert stats.kstest(levels, "uniform").pvalue.min() > 1e-5
    assert abs(np.corrcoef(levels.T)[0, 1]) < 4.5 / math.sqrt(len(x))


PLANE = Level(np.full(2, -np.inf), np.full(2, np.inf), False)


@pytest.mark.parametrize(("df", "link"), [(3, 1.2), (None, 1.2), (3, 0)])
def test_multivariate_families(df, link):
    mean, shape = np.array([1, -2]), np.array([[2, link], [link, 1]])
    law = stats.multivariate_t(mean, shape, df) if df else stats.multivariate_normal(mean, shape)
    sample = mc.importance_sample(PLANE, law, 20_000, seed=1)
    np.testing.assert_allclose(-sample.log_weights, law.logpdf(sample.draws))
    distance = np.sum((sample.draws - mean) @ np.linalg.inv(shape) * (sample.draws - mean), axis=1)
    assert stats.kstest(distance / 2, (stats.f(2, df) if df else stats.expon()).cdf).pvalue > 1e-5


def test_other_families_run_in_the_interpreter():
    law = stats.gumbel_r(1, [2, 3])
    with pytest.warns(mc.InterpreterWarning, match="gumbel_r"):
        sample = mc.importance_sample(PLANE, law, 1000, seed=1)
    np.testing.assert_allclose(-sample.log_weights, law.logpdf(sample.draws).sum(axis=1))
    assert stats.kstest(law.cdf(sample.draws), "uniform").pvalue.min() > 1e-5
