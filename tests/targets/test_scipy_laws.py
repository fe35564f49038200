"""Compiled, the distributions of scipy.stats give what SciPy gives."""

import numpy as np
import pytest
from compiled import compiled
from scipy import stats

from mcframe import autodiff
from mcframe.core.compiler import Program
from mcframe.core.errors import CompileError
from mcframe.core.state import State

REALS = np.array([-30.0, -1.5, 0.0, 0.51, 0.9, 1.0, 2.4, 2.6, 17.0, 40.0])
COUNTS = np.array([-1.0, 0, 0.5, 1, 2, 3, 7, 12, 13, 40])
WITH_TAILS = [
    *(family(0.5, 2) for family in (stats.norm, stats.cauchy, stats.logistic, stats.laplace)),
    *(family(0.5, scale=2) for family in (stats.gumbel_r, stats.uniform, stats.expon)),
    *(family(1.5, 0.5, 2) for family in (stats.weibull_min, stats.lognorm)),
]
OTHERS = [
    *(family(1.5, 0.5, 2) for family in (stats.t, stats.skewnorm, stats.gamma, stats.chi2)),
    *(family(1.5, loc=0.5, scale=2) for family in (stats.invgamma, stats.pareto)),
    *(family(0.5, 2) for family in (stats.halfnorm, stats.halfcauchy)),
    *(stats.truncnorm(-0.5, np.inf, 0.5, 2), stats.truncnorm(8, 9, 0.5, 2)),
    *(stats.beta(2, 3.5, 0.5, 2), stats.t(np.inf, 0.5, 2)),
]
DISCRETE = [
    *(stats.bernoulli(0.3), stats.binom(12, 0.3), stats.poisson(3.5, 1), stats.geom(0.3)),
    *(stats.nbinom(2.5, 0.3), stats.betabinom(12, 2, 3.5)),
]


def every(out, laws, methods, x):
    # x + 0 isn't data, or SciPy itself would be asked.
    out.value = np.array([getattr(law, name)(x + 0) for law in laws for name in methods])


@pytest.mark.parametrize(
    ("laws", "methods", "x"),
    [
        (WITH_TAILS, ("logpdf", "logcdf", "logsf"), REALS),
        (WITH_TAILS[:1], ("pdf", "cdf", "sf"), REALS),
        (OTHERS, ("logpdf",), REALS),
        (DISCRETE, ("logpmf",), COUNTS),
    ],
)
def test_laws_of_one_number(laws, methods, x):
    expected, found = (State(value=np.zeros((len(laws) * len(methods), len(x)))) for _ in range(2))
    with np.errstate(all="ignore"):
        every(expected, laws, methods, x)
    Program(every, found, laws, methods, x, hasty_below=np.inf)()
    np.testing.assert_allclose(found.value, expected.value, 1e-11, 1e-14)


def test_laws_of_vectors():
    def densities(p, cov, frozen):
        p = p / p.sum()
        return np.array(
            [
                stats.multivariate_normal.logpdf(p, cov=cov),
                stats.multivariate_normal(p, 2).logpdf([1, 0, 2]),
                frozen.logpdf(p),
                stats.dirichlet.logpdf(p, [1, 2, 3]),
                stats.multinomial.logpmf([4, 0, 1], 5, p),
                stats.multinomial.logpmf([4, 0, 1], n=6, p=p),
            ]
        )

    args = np.array([1.0, 2, 4]), np.eye(3) + 0.5, stats.multivariate_normal([1, 0, 2], [1, 2, 3])
    np.testing.assert_allclose(compiled(densities, *args), densities(*args), 1e-12)


def test_a_parameter_out_of_range_gives_nan():
    def densities(p):
        unnormalised = stats.multinomial.logpmf([4, 0, 1], 5, 2 * p)
        return np.array([unnormalised, stats.truncnorm.logpdf(p[0], p[0], p[0])])

    assert np.isnan(compiled(densities, np.array([0.5, 0.3, 0.2]), like=np.zeros(2))).all()


def test_parameters_have_gradients():
    def log_density(x):
        return stats.norm(x[0], x[1]).logpdf(2) + stats.expon.logsf([1, 2], scale=x[1]).sum()

    np.testing.assert_allclose(autodiff.value_and_gradient(log_density, [0, 1])[1], [2, 6])


def test_what_is_missing_is_named():
    with pytest.raises(CompileError, match="tails"):
        compiled(lambda x: stats.skewnorm.logcdf(x + 0, 2), REALS)
    with pytest.raises(CompileError, match="two dimensions"):
        compiled(lambda x: stats.multivariate_normal.logpdf(x + 0, [1.0]), REALS)
