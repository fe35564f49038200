import numpy as np
import pytest
from scipy import stats

from mcframe.analysis import WeightedDraws
from mcframe.core.errors import ReliabilityWarning

COUNT = 200_000


@pytest.fixture
def gamma(rng):
    """The target x² exp(-x), from an exponential proposal of mean 2."""
    x = rng.exponential(2, COUNT)
    return WeightedDraws(x, 2 * np.log(x) - x - stats.expon.logpdf(x, scale=2))


def check(found, exact, asymptotic_variance, rel=0.03):
    assert found.stderr == pytest.approx(np.sqrt(np.divide(asymptotic_variance, COUNT)), rel=rel)
    assert np.all(abs(found.value - exact) < 4 * found.stderr)
    assert found.reliable


def test_moments_and_ess(gamma):
    check(gamma.mean(), 3, 3.68724279835)
    check(gamma.variance(), 3, 33.4778235025)
    check(gamma.mean(np.outer(gamma.draws, [1, 2])), [3, 6], [3.68724, 14.749])
    assert gamma.ess / COUNT == pytest.approx(0.6328125, rel=0.01)


def test_quantiles_and_distribution_function(gamma):
    levels = [0.05, 0.25, 0.5, 0.75, 0.95]
    exact = [0.817691447164, 1.72729941786, 2.67406031372, 3.92040206029, 6.29579362187]
    variances = [0.733684249834, 2.76733308855, 6.49679904194, 14.5018309972, 47.3792342155]
    check(gamma.quantile(levels), exact, variances, rel=0.15)
    check(gamma.cdf(exact), levels, variances * stats.gamma.pdf(exact, 3) ** 2)


def test_normalising_constant(gamma):
    relative_variance = 1 / 0.6328125 - 1
    check(gamma.normalising_constant(), 2, 4 * relative_variance)
    huge = WeightedDraws(gamma.draws, gamma.log_weights + 5000)
    check(huge.log_normalising_constant(), np.log(2) + 5000, relative_variance)
    with pytest.raises(OverflowError, match="log_normalising_constant"):
        huge.normalising_constant()


def test_equal_weights_give_plain_monte_carlo(rng):
    x = rng.standard_normal(1000)
    plain = WeightedDraws(x, np.zeros(1000))
    assert plain.mean().stderr == pytest.approx(stats.sem(x))
    assert plain.quantile(0.3).value == np.sort(x)[299]


def test_values_outside_the_support_are_ignored(rng):
    x = rng.standard_normal(COUNT)
    half = WeightedDraws(x, np.where(x > 0, 0, -np.inf))
    check(half.mean(np.where(x > 0, x, np.nan)), np.sqrt(2 / np.pi), 2 - 4 / np.pi)
    check(half.normalising_constant(), 0.5, 0.25)


@pytest.mark.parametrize("k", [-0.5, 0.2, 0.9])
def test_pareto_k_recovers_the_shape(rng, k):
    weights = stats.genpareto.rvs(k, size=COUNT, random_state=rng)
    noise = (1 + k) / np.sqrt(3 * np.sqrt(COUNT))
    assert WeightedDraws(weights, np.log(weights)).pareto_k == pytest.approx(k, abs=4 * noise)


def test_a_narrow_proposal_warns(rng):
    x = 0.3 * rng.standard_normal(COUNT)
    with pytest.warns(ReliabilityWarning, match="Pareto k"):
        assert not WeightedDraws(x, (x / 0.3) ** 2 / 2 - x**2 / 2).mean().reliable


def test_a_single_live_draw_and_an_unseen_event_warn(gamma):
    with pytest.warns(ReliabilityWarning, match="ESS of 1 "):
        WeightedDraws([1, 2, 3], [0, -np.inf, -np.inf]).quantile(0.5)
    with pytest.warns(ReliabilityWarning, match="bound"):
        assert gamma.cdf(-1).interval()[1] > 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: WeightedDraws([1, 2], [0, np.nan]), r"log_weights\[1\] is nan"),
        (lambda: WeightedDraws([1, 2], [np.inf, 0]), r"log_weights\[0\] is inf"),
        (lambda: WeightedDraws([1, 2], [-np.inf, -np.inf]), "Every weight is zero"),
        (lambda: WeightedDraws([1, 2], [0, 0, 0]), "one log weight for each"),
        (lambda: WeightedDraws([1, 2], [0, 0]).mean([1]), "a row for each"),
        (lambda: WeightedDraws([1, 2], [0, 0]).mean([1, np.nan]), r"values\[1\] is nan"),
        (lambda: WeightedDraws([1, 2], [0, 0]).cdf(np.nan), "points"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
