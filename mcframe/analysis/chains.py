"""Output analysis of Markov chains, or of any stationary series.

Values are shaped (draw,), (chain, draw) or (chain, draw, ...). A data frame is one chain with a
column for each quantity.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from mcframe.analysis.arrays import as_chains, components, finite_array
from mcframe.analysis.findings import MIN_ESS, MIN_HITS, Finding, report, warn_once
from mcframe.analysis.lags import lagged_products
from mcframe.analysis.mixing import (
    MEND_DISAGREEMENT,
    MEND_FROZEN,
    MEND_SMALL_ESS,
    MIN_DRAWS,
    frozen_chains,
    mixing,
    name_chains,
    standardised,
    still_chains,
)
from mcframe.analysis.quantiles import as_levels, quantile_finding
from mcframe.analysis.result import Estimate, Numbers
from mcframe.analysis.variance import Ensembles, Estimator, Method, estimator

Statistic = Literal["mean", "variance"]


def estimate(
    values: ArrayLike,
    *,
    statistic: Statistic = "mean",
    quantile: ArrayLike | None = None,
    method: Method = "truncated",
    size: int | None = None,
    per_chain: bool = False,
    quiet: bool = False,
) -> Estimate:
    """Estimate a mean, a variance or quantiles, with an error bar that allows for correlation.

    Args:
        values: Shaped (draw,), (chain, draw) or (chain, draw, ...).
        statistic: "mean" or "variance".
        quantile: A level, or several, to estimate quantiles instead. Several add a first axis.
        method: "truncated", "batch_means" or "spectral": how to estimate the asymptotic variance.
        size: The length of a batch or of the spectral window. Left out, it follows the correlation.
        per_chain: Estimate from each chain alone. The chains make a first axis, before the levels.
        quiet: Don't warn. The result's `reliable` still says whether a warning was due.
    """
    return _estimate(as_chains(values), statistic, quantile, method, size, per_chain, quiet)


def estimate_chains(
    values: ArrayLike,
    *,
    statistic: Statistic = "mean",
    quantile: ArrayLike | None = None,
    method: Method = "truncated",
    size: int | None = None,
    per_chain: bool = False,
    quiet: bool = False,
    walkers: int = 1,
) -> Estimate:
    """`estimate`, for values known to be shaped (chain, draw, ...), however many the chains.

    Each run of `walkers` chains is an ensemble. They may depend on each other, and `per_chain`
    takes them together.
    """
    chains = finite_array(values)
    if chains.ndim < 2:
        raise ValueError("values must be shaped (chain, draw, ...). For one chain, use estimate.")
    return _estimate(chains, statistic, quantile, method, size, per_chain, quiet, walkers)


def ess(values: ArrayLike, method: Method = "truncated", *, size: int | None = None) -> Numbers:
    """The effective sample size of all chains: how many independent draws give as good a mean."""
    return _precision(as_chains(values), estimator(method, size)).ess


def asymptotic_variance(
    values: ArrayLike, method: Method = "truncated", *, size: int | None = None
) -> Numbers:
    """The limit of n·Var(mean of n draws): the variance times the autocorrelation time."""
    chains = as_chains(values)
    stderr = _precision(chains, estimator(method, size)).stderr
    return chains.shape[0] * chains.shape[1] * stderr * stderr


def autocorrelation(values: ArrayLike, lags: int | Sequence[int] | None = None) -> np.ndarray:
    """Autocorrelations, shaped (lag, ...): up to lag `lags`, at a list of lags, or at every lag.

    Chains are pooled about their common mean, and every lag is divided by the full length.
    """
    chains = as_chains(values)
    draws, shape = chains.shape[1], chains.shape[2:]
    wanted = np.asarray(draws - 1 if lags is None else lags)
    if wanted.dtype.kind not in "iu" or wanted.min() < 0 or wanted.max() >= draws:
        raise ValueError(f"lags must be whole numbers from 0 to {draws - 1:,}; got {lags}.")
    count = int(wanted.max()) + 1

    columns, doubts = [], []
    for series in components(chains, 2):
        doubts.append(_frozen(series))
        if doubts[-1]:
            columns.append(np.full(count, np.nan))
        else:
            products = lagged_products(standardised(series)[0], count)
            columns.append(products[:count] / products[0])
    warn_once(doubts, shape)
    correlations = np.stack(columns, axis=1).reshape(count, *shape)
    return correlations[wanted] if wanted.ndim else correlations


def _precision(chains: np.ndarray, long_run: Estimator) -> Estimate:
    """The mean, with no warning of a small ESS: whoever asked for it is about to see it."""
    findings = [_average(series, long_run) for series in components(chains, 2)]
    return report(findings, chains.shape[2:], quiet=False)


def _estimate(
    chains: np.ndarray,
    statistic: Statistic,
    quantile: ArrayLike | None,
    method: Method,
    size: int | None,
    per_chain: bool,
    quiet: bool,
    walkers: int = 1,
) -> Estimate:
    if statistic not in ("mean", "variance"):
        raise ValueError(
            f'statistic must be "mean" or "variance"; got {statistic!r}. '
            "For a median, pass quantile=0.5."
        )
    long_run = estimator(method, size)
    long_run = long_run if walkers == 1 else Ensembles(long_run, walkers)
    shape = chains.shape[2:]
    if quantile is None:
        analyses = [partial(_mean if statistic == "mean" else _variance, long_run=long_run)]
    elif statistic == "mean":
        levels = as_levels(quantile)
        analyses = [partial(_quantile, long_run=long_run, level=level) for level in levels.flat]
        shape = (*levels.shape, *shape)
    else:
        raise ValueError('Ask for quantile or for statistic="variance", not for both at once.')

    groups = np.split(chains, len(chains) // walkers) if per_chain else [chains]
    findings = [
        analyse(series)
        for group in groups
        for analyse in analyses
        for series in components(group, 2)
    ]
    return report(findings, (len(groups), *shape) if per_chain else shape, quiet=quiet)


def _frozen(series: np.ndarray) -> str | None:
    """Why there is no error bar, if a chain never moves."""
    draws = series.shape[1]
    if draws < MIN_DRAWS and not still_chains(series if draws > 1 else series.T).all():
        return None
    frozen = frozen_chains(series)
    if not len(frozen):
        return None
    return (
        f"{name_chains(frozen)} stayed at one value ({series[frozen[0], 0]:.6g}), so there is no "
        f"ESS and no error bar. {MEND_FROZEN} If this is a rare event, take more draws."
    )


def _without_error_bar(value: float, doubt: str) -> Finding:
    return Finding(value, math.nan, math.nan, doubt=doubt)


def _average(series: np.ndarray, long_run: Estimator) -> Finding:
    """The mean, doubted if chains are frozen or disagree."""
    if doubt := _frozen(series):
        return _without_error_bar(float(series.mean()), doubt)
    mean, stderr, ess, dof, disagree = mixing(series, long_run)
    if disagree:
        means = series.mean(axis=1)
        doubt = (
            f"The chains disagree: chain {means.argmin()} gives {means.min():.6g} and chain "
            f"{means.argmax()} gives {means.max():.6g}. {MEND_DISAGREEMENT}"
        )
    return Finding(mean, stderr, ess, dof, doubt=doubt)


def _mean(series: np.ndarray, long_run: Estimator) -> Finding:
    """The mean, doubted too if it rests on few draws."""
    found = _average(series, long_run)
    event = series[0, 0] in (0, 1) and bool(((series == 0) | (series == 1)).all())
    effective = min(found.ess, series.size)  # a very short series can't vouch for its own ESS
    hits = min(found.value, 1 - found.value) * effective
    doubt = None
    if effective < MIN_ESS:
        doubt = f"An ESS of {effective:.0f} is too small for a sound error bar. {MEND_SMALL_ESS}"
    elif isinstance(long_run, Ensembles):
        doubt = long_run.doubt(effective)
    if not doubt and event and hits < MIN_HITS:
        doubt = (
            f"The estimate rests on about {hits:.1f} independent visits to a rare event or a far "
            "tail, too few for a sound error bar. Take more draws."
        )
    return found._replace(event=event, doubt=found.doubt or doubt)


def _variance(series: np.ndarray, long_run: Estimator) -> Finding:
    centre = _average(series, long_run)
    if centre.doubt and math.isnan(centre.stderr):
        return _without_error_bar(float(series.var()), centre.doubt)
    deviations, _, unit = standardised(series)
    squares = _mean(deviations**2, long_run)
    return squares._replace(
        value=squares.value * unit * unit,
        stderr=squares.stderr * unit * unit,
        doubt=centre.doubt or squares.doubt,  # chains in mirrored modes agree on their squares
    )


def _quantile(series: np.ndarray, long_run: Estimator, level: float) -> Finding:
    ordered = np.sort(series, axis=None)

    def inverse(share: float) -> float:
        return float(ordered[max(math.ceil(share * ordered.size) - 1, 0)])

    if doubt := _frozen(series):
        return _without_error_bar(inverse(level), doubt)
    return quantile_finding(series, level, inverse, lambda hit: _mean(hit.astype(float), long_run))
