"""The families of `scipy.stats` that compile, in SciPy's standard form: loc 0 and scale 1."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.targets import logpdf

Family = tuple[Callable[..., Any], Callable[..., Any]]

# By SciPy's name: n draws, and the log density of each. Both take the shape parameters last.
FAMILIES: dict[str, Family] = {
    "norm": (lambda rng, n: rng.standard_normal(n), logpdf.normal),
    "t": (lambda rng, n, df: rng.standard_t(df, n), logpdf.student_t),
    "cauchy": (lambda rng, n: rng.standard_cauchy(n), logpdf.cauchy),
    "laplace": (lambda rng, n: rng.laplace(size=n), logpdf.laplace),
    "logistic": (lambda rng, n: rng.logistic(size=n), logpdf.logistic),
    "uniform": (lambda rng, n: rng.random(n), logpdf.uniform),
    "halfnorm": (lambda rng, n: np.abs(rng.standard_normal(n)), logpdf.half_normal),
    "halfcauchy": (lambda rng, n: np.abs(rng.standard_cauchy(n)), logpdf.half_cauchy),
    "expon": (lambda rng, n: rng.standard_exponential(n), logpdf.exponential),
    "gamma": (lambda rng, n, a: rng.standard_gamma(a, n), logpdf.gamma),
    "invgamma": (lambda rng, n, a: 1 / rng.standard_gamma(a, n), logpdf.inverse_gamma),
    "chi2": (lambda rng, n, df: rng.chisquare(df, n), lambda z, df: logpdf.gamma(z, df / 2, 0.5)),
    "lognorm": (lambda rng, n, s: rng.lognormal(0.0, s, n), lambda z, s: logpdf.lognormal(z, 0, s)),
    "weibull_min": (lambda rng, n, c: rng.weibull(c, n), logpdf.weibull),
    "beta": (lambda rng, n, a, b: rng.beta(a, b, n), logpdf.beta),
    "randint": (
        lambda rng, n, low, high: rng.integers(np.int64(low), np.int64(high), n),
        lambda k, low, high: logpdf.uniform(k + 0.5, low, high),
    ),
    "bernoulli": (lambda rng, n, p: (rng.random(n) < p) * 1, logpdf.bernoulli),
    "binom": (lambda rng, n, trials, p: rng.binomial(np.int64(trials), p, n), logpdf.binomial),
    "poisson": (lambda rng, n, mu: rng.poisson(mu, n), logpdf.poisson),
    "geom": (lambda rng, n, p: rng.geometric(p, n), logpdf.geometric),
    "nbinom": (
        lambda rng, n, size, p: rng.negative_binomial(size, p, n),
        lambda k, size, p: logpdf.negative_binomial(k, size * (1 - p) / p, size),
    ),
}
