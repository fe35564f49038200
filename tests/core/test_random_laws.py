"""Every method of Stream, against SciPy's distribution functions and NumPy's conventions."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

from mcframe.core.compiler import Program
from mcframe.core.random import Stream, stream_key
from mcframe.core.state import State

N = 200_000
ALARM = 1e-5


def _fill(out, rng, key, draw, parameters):
    rng.restart(key, 0)
    for i in range(len(out.value)):
        out.value[i] = draw(rng, *parameters)


def drawn(draw, *parameters, count=N, like=None):
    """Compiled draws, with the shape and type that NumPy's Generator gives."""
    like = np.asarray(draw(np.random.default_rng(0), *parameters) if like is None else like)
    out = State.wrapping({"value": np.zeros((count, *like.shape), like.dtype)}, free_axes=1)
    Program(_fill, out, Stream.unseeded(), stream_key(1), draw, parameters)()
    return out.value


def assert_counts(observed, shares):
    assert stats.chisquare(observed, shares / np.sum(shares) * np.sum(observed)).pvalue > ALARM


def assert_law(values, law):
    """Chi-square, on bins that reach into both tails."""
    levels = [2e-4, 1e-3, 5e-3, *np.linspace(0.02, 0.98, 49), 0.995, 0.999, 0.9998]
    edges = np.unique(law.ppf(levels))
    edges = edges[(np.abs(edges) > 1e-300) | (values.dtype.kind == "i")]
    edges = edges[(law.sf(edges) > 1e-4) & (np.abs(edges - 1) > 1e-12) | (law.cdf(edges) < 0.5)]
    observed = np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)
    assert len(edges) > 0
    assert_counts(observed, np.diff([0, *law.cdf(edges), 1]))


def formulas(rng):
    return np.array(
        [
            rng.random(),
            rng.uniform(-1, 3),
            rng.normal(loc=1, scale=2),
            rng.lognormal(mean=1, sigma=0.5),
            rng.standard_exponential(),
            rng.exponential(scale=3),
            rng.standard_cauchy(),
            rng.laplace(loc=1, scale=2),
            rng.logistic(loc=1, scale=2),
            rng.gumbel(loc=1, scale=2),
            rng.rayleigh(scale=2),
            rng.weibull(a=0.7),
            rng.pareto(a=2),
        ]
    )


def test_laws_that_are_formulas_of_one_number():
    laws = [stats.uniform(), stats.uniform(-1, 4), stats.norm(1, 2), stats.lognorm(0.5, 0, math.e)]
    laws += [stats.expon(), stats.expon(0, 3), stats.cauchy(), stats.laplace(1, 2)]
    laws += [stats.logistic(1, 2), stats.gumbel_r(1, 2), stats.rayleigh(0, 2)]
    laws += [stats.weibull_min(0.7), stats.lomax(2)]
    for values, law in zip(drawn(formulas).T, laws, strict=True):
        assert_law(values, law)


LAWS = {
    "gamma": (
        lambda rng, shape, scale: rng.gamma(shape=shape, scale=scale),
        lambda shape, scale: stats.gamma(shape, scale=scale),
        [(1e-3, 1.0), (0.3, 2.0), (1.0, 1.0), (2.5, 0.1), (1e4, 1.0)],
        [(-1.0, 1.0), (1.0, -1.0), (math.nan, 1.0)],
    ),
    "beta": (
        lambda rng, a, b: rng.beta(a=a, b=b),
        stats.beta,
        [(1e-3, 2e-3), (0.5, 0.5), (2.0, 5.0), (0.1, 1e4), (1e6, 1e6)],
        [(0.0, 1.0), (1.0, -1.0)],
    ),
    "standard_t": (
        lambda rng, df: rng.standard_t(df=df),
        stats.t,
        [(0.3,), (3.0,), (1e9,)],
        [(0.0,)],
    ),
    "noncentral_chisquare": (
        lambda rng, df, nonc: rng.noncentral_chisquare(df=df, nonc=nonc),
        stats.ncx2,
        [(0.5, 0.0), (3.0, 2.0), (1.0, 500.0)],
        [(0.0, 1.0), (1.0, -1.0)],
    ),
    "poisson": (
        lambda rng, lam: rng.poisson(lam=lam),
        stats.poisson,
        [(0.01,), (1.5,), (9.99,), (10.0,), (33.3,), (1e3,), (1e6,)],
        [(-1.0,), (math.nan,), (1e19,)],
    ),
    "binomial": (
        lambda rng, n, p: rng.binomial(n=n, p=p),
        stats.binom,
        [(1, 0.3), (19, 0.5), (20, 0.5), (100, 0.87), (50, 0.99), (10**9, 2e-9), (10**7, 0.4)],
        [(-1, 0.5), (5, 1.1), (5, math.nan)],
    ),
    "geometric": (
        lambda rng, p: rng.geometric(p=p),
        stats.geom,
        [(0.9,), (0.3,), (1e-9,)],
        [(0.0,), (1.5,)],
    ),
    "negative_binomial": (
        lambda rng, n, p: rng.negative_binomial(n=n, p=p),
        stats.nbinom,
        [(0.2, 0.1), (5.0, 0.5), (1e3, 0.01)],
        [(0.0, 0.5), (1.0, 0.0), (1.0, 1.5)],
    ),
    "integers": (
        lambda rng, low, high: rng.integers(low, high),
        stats.randint,
        [(-3, 4), (0, 3 * 2**61)],
        [(2, 2)],
    ),
}


@pytest.mark.parametrize("name", LAWS)
def test_small_and_large_parameters_and_bad_ones(name):
    draw, law, good, bad = LAWS[name]
    for parameters in good:
        values = drawn(draw, *parameters)
        assert_law(values, law(*parameters))
    for parameters in bad:
        with pytest.raises(ValueError, match="must|can't"):
            drawn(draw, *parameters, count=1, like=values[0])


@pytest.mark.parametrize(
    ("name", "parameters", "mean", "variance"),
    [
        ("gamma", (1e20, 1.0), 1e20, 1e20),
        ("poisson", (1e18,), 10**18, 1e18),
        ("binomial", (10**18, 0.25), 10**18 // 4, 1e18 * 3 / 16),
    ],
)
def test_huge_parameters_give_the_normal_limit(name, parameters, mean, variance):
    values = drawn(LAWS[name][0], *parameters)
    assert_law((values - mean) / math.sqrt(variance), stats.norm())
    if name != "gamma":
        assert_counts(np.bincount(values % 4), np.ones(4))


def test_parameters_at_their_limits():
    for name, parameters, only in [
        ("gamma", (0.0, 1.0), 0),
        ("poisson", (0.0,), 0),
        ("binomial", (7, 0.0), 0),
        ("binomial", (7, 1.0), 7),
        ("binomial", (0, 0.5), 0),
        ("geometric", (1.0,), 1),
        ("negative_binomial", (2.0, 1.0), 0),
    ]:
        assert (drawn(LAWS[name][0], *parameters, count=100) == only).all()


def test_parameters_broadcast_with_each_other_and_with_size():
    gammas = drawn(lambda rng: rng.gamma([1, 4], np.array([[1.0], [10.0]])))
    counts = drawn(lambda rng: rng.poisson((2, 50), size=(3, 2)))
    for i, j in itertools.product(range(2), range(2)):
        assert_law(gammas[:, i, j], stats.gamma([1, 4][j], scale=[1, 10][i]))
        assert_law(counts[:, i, j], stats.poisson([2, 50][j]))
    for values in (gammas, counts):
        correlations = np.corrcoef(values.reshape(N, -1).T)
        assert np.abs(np.triu(correlations, 1)).max() < 4.5 / math.sqrt(N)


def test_multivariate_normal_even_if_singular():
    def draw(rng, covariance):
        return rng.multivariate_normal([1, 2, 3], covariance, size=2)

    for root in ([[1e-8, 0, 0], [1, 1, 0], [-1e8, 2e8, 1e8]], [[1, 0, 0], [2, 0, 0], [1, 0, 1.0]]):
        covariance = np.array(root) @ np.array(root).T
        sd = np.sqrt(np.diag(covariance))
        z = (drawn(draw, covariance, like=np.zeros((2, 3))).reshape(-1, 3) - [1, 2, 3]) / sd
        np.testing.assert_allclose(z.T @ z / len(z), covariance / np.outer(sd, sd), atol=0.01)
        assert_law(z[:, 2], stats.norm())
    for bad in (np.array([[1, 2, 0], [2, 1, 0], [0, 0, 1.0]]), np.tri(3), -np.eye(3)):
        with pytest.raises(ValueError, match="cov must be"):
            drawn(draw, bad, count=1, like=np.zeros((2, 3)))


def test_dirichlet_and_multinomial():
    for alpha in (np.array([0.5, 2.0, 30.0]), np.array([1e-3, 2e-3, 1e-3])):
        shares = drawn(lambda rng, alpha: rng.dirichlet(alpha), alpha)
        np.testing.assert_allclose(shares.sum(axis=1), 1)
        for column, a in zip(shares.T, alpha, strict=True):
            assert_law(column, stats.beta(a, alpha.sum() - a))
    counts = drawn(lambda rng: rng.multinomial(60, [0.1, 0.6, 0.3]))
    assert (counts.sum(axis=1) == 60).all()
    for column, p in zip(counts.T, [0.1, 0.6, 0.3], strict=True):
        assert_law(column, stats.binom(60, p))


def shuffled_rows(rng):
    rows = np.arange(8).reshape(4, 2)
    rng.shuffle(rows)
    return rows.ravel()


@pytest.mark.parametrize(
    ("draw", "outcomes"),
    [
        (lambda rng: rng.permutation(4), 24),
        (lambda rng: rng.permutation([0.5, 1.5, 2.5]), 6),
        (shuffled_rows, 24),
        (lambda rng: rng.choice([-1, 1]), 2),
        (lambda rng: rng.choice(np.eye(3)), 3),
        (lambda rng: rng.choice(3, (2, 1)), 9),
        (lambda rng: rng.choice(5, 2, replace=False), 20),
        (lambda rng: rng.integers(2, size=2, endpoint=True), 9),
    ],
)
def test_every_arrangement_is_equally_likely(draw, outcomes):
    _, observed = np.unique(drawn(draw, count=20_000), axis=0, return_counts=True)
    assert_counts(observed, np.ones(outcomes))


def test_choice_with_probabilities():
    def pair(rng, p):
        return rng.choice(4, 2, replace=False, p=p)

    p = np.array([0.0, 0.2, 0.3, 0.5])
    values = drawn(lambda rng, p: rng.choice(np.arange(4) * 10, p=p), p)
    assert_counts(np.unique(values, return_counts=True)[1], p[1:])
    pairs, observed = np.unique(drawn(pair, p, count=20_000), axis=0, return_counts=True)
    assert len(pairs) == 6
    assert_counts(observed, p[pairs].prod(axis=1) / (1 - p[pairs[:, 0]]))
    for bad in (p * 2, np.array([0, 0, 0, 1.0]), np.array([-0.5, 0.5, 0.5, 0.5])):
        with pytest.raises(ValueError, match="p must"):
            drawn(pair, bad, count=1, like=pairs[0])
