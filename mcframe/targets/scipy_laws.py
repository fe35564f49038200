"""What compiled code uses in place of the distributions of `scipy.stats`.

Each function has the name and the parameters of one of them. In the interpreter, SciPy's own run.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mcframe.core.special import log_beta, log_gamma, log_normal_cdf
from mcframe.core.staging import is_exactly, refuse, stands_for_scipys
from mcframe.targets import logpdf

Formula = Callable[[Any], Any]


class Law(NamedTuple):
    """`formula` is the log density. `below` and `above` are the log tails of (x - loc) / scale."""

    formula: Formula
    loc: Any = 0.0
    scale: Any = 1.0
    below: Any = None
    above: Any = None

    def logpdf(self, x: Any) -> Any:
        return self.formula(np.asarray(x))

    def pdf(self, x: Any) -> Any:
        return np.exp(self.logpdf(x))

    def logpmf(self, k: Any) -> Any:
        return self.logpdf(k)

    def pmf(self, k: Any) -> Any:
        return self.pdf(k)

    def logcdf(self, x: Any) -> Any:
        return self._tail(x, self.below, self.above)

    def logsf(self, x: Any) -> Any:
        return self._tail(x, self.above, self.below)

    def cdf(self, x: Any) -> Any:
        return np.exp(self.logcdf(x))

    def sf(self, x: Any) -> Any:
        return np.exp(self.logsf(x))

    def _tail(self, x: Any, own: Any, other: Any) -> Any:
        if own is None and other is None:
            refuse("the tails of this distribution are not compiled")
        z = (np.asarray(x) - self.loc) / np.where(self.scale > 0, self.scale, np.nan)
        return _log_complement(other(z)) if own is None else own(z)


def _log_complement(log_p: Any) -> Any:
    """log(1 - p), as in Mächler (2012), "Accurately computing log(1 - exp(-|a|))"."""
    return np.where(log_p > -math.log(2), np.log(-np.expm1(log_p)), np.log1p(-np.exp(log_p)))


def _symmetric(log_density: Any, loc: Any, scale: Any, below: Formula) -> Law:
    return Law(lambda x: log_density(x, loc, scale), loc, scale, below, lambda z: below(-z))


def _located(log_density: Any, loc: Any, *parameters: Any) -> Formula:
    return lambda x: log_density(x - loc, *parameters)


# On the line


@stands_for_scipys
def norm(loc: Any = 0, scale: Any = 1) -> Law:
    return _symmetric(logpdf.normal, loc, scale, log_normal_cdf)


@stands_for_scipys
def t(df: Any, loc: Any = 0, scale: Any = 1) -> Law:
    return Law(lambda x: logpdf.student_t(x, df, loc, scale))


@stands_for_scipys
def cauchy(loc: Any = 0, scale: Any = 1) -> Law:
    def below(z: Any) -> Any:
        log_tail = np.log(np.arctan2(1.0, np.where(z > 0, z, -z)) / math.pi)
        return np.where(z > 0, _log_complement(log_tail), log_tail)

    return _symmetric(logpdf.cauchy, loc, scale, below)


@stands_for_scipys
def logistic(loc: Any = 0, scale: Any = 1) -> Law:
    return _symmetric(logpdf.logistic, loc, scale, lambda z: -np.logaddexp(0, -z))


@stands_for_scipys
def laplace(loc: Any = 0, scale: Any = 1) -> Law:
    def below(z: Any) -> Any:
        return np.where(z > 0, np.log1p(-0.5 * np.exp(-z)), z - math.log(2))

    return _symmetric(logpdf.laplace, loc, scale, below)


@stands_for_scipys
def gumbel_r(loc: Any = 0, scale: Any = 1) -> Law:
    def log_density(x: Any) -> Any:
        z = (x - loc) * (1 / scale)
        return -z - np.exp(-z) - np.log(scale)

    return Law(log_density, loc, scale, below=lambda z: -np.exp(-z))


@stands_for_scipys
def skewnorm(a: Any, loc: Any = 0, scale: Any = 1) -> Law:
    def log_density(x: Any) -> Any:
        return logpdf.normal(x, loc, scale) + log_normal_cdf(a * (x - loc) / scale) + math.log(2)

    return Law(log_density)


# On part of it


@stands_for_scipys
def truncnorm(a: Any, b: Any, loc: Any = 0, scale: Any = 1) -> Law:
    def log_density(x: Any) -> Any:
        near = log_normal_cdf(np.where(a > 0, -a, b))  # in the lower tail, where the digits are
        log_mass = near + _log_complement(log_normal_cdf(np.where(a > 0, -b, a)) - near)
        log_mass, z = np.where(a < b, log_mass, np.nan), (x - loc) / scale
        return np.where((z < a) | (z > b), -np.inf, logpdf.normal(x, loc, scale)) - log_mass

    return Law(log_density)


@stands_for_scipys
def uniform(loc: Any = 0, scale: Any = 1) -> Law:
    log_density = _located(logpdf.uniform, loc, 0.0, scale)
    return Law(log_density, loc, scale, below=lambda z: np.log(np.clip(z, 0, 1)))


@stands_for_scipys
def beta(a: Any, b: Any, loc: Any = 0, scale: Any = 1) -> Law:
    return Law(lambda x: logpdf.beta((x - loc) / scale, a, b) - np.log(scale))


@stands_for_scipys
def halfnorm(loc: Any = 0, scale: Any = 1) -> Law:
    return Law(_located(logpdf.half_normal, loc, scale))


@stands_for_scipys
def halfcauchy(loc: Any = 0, scale: Any = 1) -> Law:
    return Law(_located(logpdf.half_cauchy, loc, scale))


@stands_for_scipys
def expon(loc: Any = 0, scale: Any = 1) -> Law:
    log_density = _located(logpdf.exponential, loc, 1 / scale)
    return Law(log_density, loc, scale, above=lambda z: -np.maximum(z, 0))


@stands_for_scipys
def weibull_min(c: Any, loc: Any = 0, scale: Any = 1) -> Law:
    def above(z: Any) -> Any:
        return -np.exp(np.where(c > 0, c, np.nan) * np.log(np.where(z < 0, 0.0, z)))

    return Law(_located(logpdf.weibull, loc, c, scale), loc, scale, above=above)


@stands_for_scipys
def lognorm(s: Any, loc: Any = 0, scale: Any = 1) -> Law:
    def score(z: Any) -> Any:
        return np.log(np.where(z < 0, 0.0, z)) / np.where(s > 0, s, np.nan)

    tails = lambda z: log_normal_cdf(score(z)), lambda z: log_normal_cdf(-score(z))
    return Law(_located(logpdf.lognormal, loc, np.log(scale), s), loc, scale, *tails)


@stands_for_scipys
def gamma(a: Any, loc: Any = 0, scale: Any = 1) -> Law:
    return Law(_located(logpdf.gamma, loc, a, 1 / scale))


@stands_for_scipys
def chi2(df: Any, loc: Any = 0, scale: Any = 1) -> Law:
    return gamma(df / 2, loc, 2 * scale)


@stands_for_scipys
def invgamma(a: Any, loc: Any = 0, scale: Any = 1) -> Law:
    return Law(_located(logpdf.inverse_gamma, loc, a, scale))


@stands_for_scipys
def pareto(b: Any, loc: Any = 0, scale: Any = 1) -> Law:
    def log_density(x: Any) -> Any:
        log_z = np.log(np.maximum((x - loc) / scale, 0))
        return np.where(log_z < 0, -np.inf, -log_z) + logpdf.exponential(log_z, b) - np.log(scale)

    return Law(log_density)


# Counts


@stands_for_scipys
def bernoulli(p: Any, loc: Any = 0) -> Law:
    return Law(_located(logpdf.bernoulli, loc, p))


@stands_for_scipys
def binom(n: Any, p: Any, loc: Any = 0) -> Law:
    return Law(_located(logpdf.binomial, loc, n, p))


@stands_for_scipys
def poisson(mu: Any, loc: Any = 0) -> Law:
    return Law(_located(logpdf.poisson, loc, mu))


@stands_for_scipys
def nbinom(n: Any, p: Any, loc: Any = 0) -> Law:
    return Law(_located(logpdf.negative_binomial, loc, n * (1 - p) / p, n))


@stands_for_scipys
def geom(p: Any, loc: Any = 0) -> Law:
    return Law(_located(logpdf.geometric, loc, p))


@stands_for_scipys
def betabinom(n: Any, a: Any, b: Any, loc: Any = 0) -> Law:
    def log_probability(k: Any) -> Any:
        ways = logpdf.binomial(k, n, 0.5) + n * math.log(2)  # with the checks of k and n
        mixing = log_beta(np.clip(k, 0, n) + a, np.clip(n - k, 0, n) + b) - log_beta(a, b)
        return ways + np.where((a > 0) & (b > 0), mixing, np.nan)

    return Law(_located(log_probability, loc))


# Vectors


@stands_for_scipys
def multivariate_normal(mean: Any = None, cov: Any = 1) -> Law:
    size = len(cov) if np.ndim(cov) else 1 if mean is None else np.size(mean)
    if is_exactly(size, 1):  # SciPy then takes a vector for many points
        refuse("multivariate_normal compiles for two dimensions or more")
    matrix = cov if np.ndim(cov) == 2 else np.eye(size) * cov
    return Law(lambda x: logpdf.multivariate_normal(x, 0.0 if mean is None else mean, matrix))


@stands_for_scipys
def dirichlet(alpha: Any) -> Law:
    return Law(lambda x: logpdf.dirichlet(x.T, alpha))


@stands_for_scipys
def multinomial(n: Any, p: Any) -> Law:
    def log_probability(x: Any) -> Any:
        """Independent Poisson counts with the means `p`, given their sum."""
        terms = np.sum(logpdf.poisson(x, p), axis=-1) + log_gamma(n + 1)
        total = np.sum(p, axis=-1)
        total = np.where(np.abs(total - 1) <= logpdf.SUM_TOLERANCE, total, np.nan)
        return np.where(np.sum(x, axis=-1) == n, terms, -np.inf) + total

    return Law(log_probability)
