"""Estimators of the asymptotic variance, lim n·Var(mean of n draws).

Each takes deviations shaped (chain, draw). Measured from the mean of all chains, an offset
between chains looks like a correlation that never decays, and so widens the error bar.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import attrs
import numpy as np

from mcframe.analysis.lags import lagged_products

Method = Literal["truncated", "batch_means", "spectral"]
LEAST_TIMES = 5  # autocorrelation times that ensembles must run for, in all


class LongRun(NamedTuple):
    """An asymptotic variance, with the degrees of freedom of its estimate."""

    variance: float
    dof: float


Estimator = Callable[[np.ndarray], LongRun]


def estimator(method: Method, size: int | None) -> Estimator:
    """The estimator that a user's options ask for."""
    if size is not None and not (isinstance(size, int | np.integer) and size >= 1):
        raise ValueError(f"size must be a whole number of draws, 1 or more; got {size!r}.")
    match method:
        case "truncated" if size is None:
            return truncated
        case "truncated":
            raise ValueError('size needs method="batch_means" or method="spectral".')
        case "batch_means":
            return partial(batch_means, size=size)
        case "spectral":
            return partial(spectral, size=size)
    raise ValueError(f'method must be "truncated", "batch_means" or "spectral"; got {method!r}.')


@attrs.frozen
class Ensembles:
    """An estimator for chains that come in groups of `walkers`, and depend on their own group.

    The series of each group's means holds all of that dependence (Goodman and Weare 2010). But
    there are few such series, and by chance their bar can be far too short. So it is never taken
    below that of independent walkers, which is estimated well.
    """

    long_run: Estimator
    walkers: int

    def __call__(self, deviations: np.ndarray) -> LongRun:
        means = deviations.reshape(-1, self.walkers, deviations.shape[1]).mean(axis=1)
        variance, dof = self.long_run(means)
        return max(LongRun(self.walkers * variance, dof), self.long_run(deviations))

    def doubt(self, ess: float) -> str | None:
        """More walkers raise the ESS, but only more steps show that they have settled."""
        if (times := ess / self.walkers) >= LEAST_TIMES:
            return None
        return (
            f"The ensembles ran for only about {times:.1f} autocorrelation times in all, and may "
            "not have settled. Use a longer warm-up and more draws: more walkers won't help."
        )


def truncated(deviations: np.ndarray) -> LongRun:
    """Sum the autocovariances for as long as neighbouring pairs of them are positive.

    This is the initial positive sequence of Geyer (1992), "Practical Markov chain Monte Carlo".
    """
    series, lags = deviations, 32
    while True:
        products = lagged_products(series, lags)
        even = len(products) // 2 * 2
        ended = products[2:even:2] + products[3:even:2] <= 0
        if ended.any():
            cut = 2 + 2 * int(ended.argmax())
            break
        if len(products) == series.shape[1]:
            cut = len(products)
            break
        if products.sum() > 8 * products[0]:
            # The chain is slow. Sums of neighbours have the same total, and need fewer lags.
            series = np.add.reduceat(series, np.arange(0, series.shape[1], 8), axis=1)
        else:
            lags *= 4

    # The first lag left out gets half weight, or an alternating series would end on a swing.
    total = 2 * products[:cut].sum() - products[0] + products[cut : cut + 1].sum()
    chains, length = series.shape
    if total <= products[0] / length:  # lost in noise; a triangular window is never negative
        total = 2 * products[:cut] @ (1 - np.arange(cut) / cut) - products[0]

    # The window spans this share of all pairs of draws. Estimating the mean removes as much of
    # the sum (Wolff 2004, "Monte Carlo errors with less errors"). If it spans whole chains, what
    # is left is the variance between their means, with one degree of freedom fewer than chains.
    share = min((2 * cut - 1 - cut * (cut - 1) / length) / (chains * length), 0.5)
    return LongRun(float(total) / deviations.size / (1 - share), 1 / share - 1)


def batch_means(deviations: np.ndarray, size: int | None) -> LongRun:
    """The variance between the means of batches of `size` draws; the first odd draws are dropped.

    See Flegal and Jones (2010), "Batch means and spectral variance estimators in Markov chain
    Monte Carlo", for this estimator and the next.
    """
    chains, draws = deviations.shape
    size = _window(deviations, size)
    means = deviations[:, draws % size :].reshape(chains, -1, size).mean(axis=2)
    return LongRun(size * float(means.var(ddof=1)), means.size - 1)


def spectral(deviations: np.ndarray, size: int | None) -> LongRun:
    """The sum of autocovariances under Bartlett's window, 1 - lag/size."""
    size = _window(deviations, size)
    # That equals the mean square of moving sums, which costs the same for any size.
    running = np.pad(deviations, [(0, 0), (size, size - 1)])
    np.cumsum(running, axis=1, out=running)
    moving = running[:, size:] - running[:, :-size]
    variance = float(np.einsum("ct,ct->", moving, moving)) / size / deviations.size
    return LongRun(variance, 1.5 * (deviations.size / size - 1))


def _window(deviations: np.ndarray, size: int | None) -> int:
    """The size given, or one that follows the correlations. There is room for two at least."""
    draws = deviations.shape[1]
    most = min(draws, deviations.size // 2)
    if size is None:
        # The best size grows as (n·reach²)^⅓. This is about twice the size of least squared
        # error: a t interval allows for noise, but not for a bias.
        reach = deviations.size / (truncated(deviations).dof + 1) / 4
        wanted = min(max(round((deviations.size * reach**2) ** (1 / 3)), 1), most)
        return draws // -(-draws // wanted)  # so that the batches leave few draws over
    if size > most:
        raise ValueError(
            f"size={size} is too long for {len(deviations)} chain(s) of {draws:,} draws. "
            f"Use {most:,} at most, or leave it out."
        )
    return size
