"""Pictures of chains that ArviZ lacks. Each draws on `ax`, and returns it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.analysis import estimate_chains
from mcframe.core.running.mapping import mapped
from mcframe.mcmc.trace import Trace
from mcframe.plots.canvas import axes_or_new
from mcframe.targets.model import Model
from mcframe.targets.target import Target

MOST_CHAINS = 8  # more lines hide each other


def running_acceptance(trace: Trace, ax: Any = None) -> Any:
    """Each chain's acceptance rate up to each draw."""
    ax, rates = axes_or_new(ax), trace.acceptances[:MOST_CHAINS]
    lengths = _lengths(rates.shape[1], 300)
    counts = np.maximum(np.cumsum(~np.isnan(rates), axis=1), 1)
    for chain, running in enumerate(np.nancumsum(rates, axis=1) / counts):
        ax.plot(lengths, running[lengths - 1], label=f"chain {chain}")
    ax.set(xscale="log", xlabel="draws", ylabel="running acceptance rate", ylim=(0, 1))
    ax.legend()
    return ax


def running_mean(
    trace: Trace, f: Callable[[Any], float], exact: float | None = None, ax: Any = None
) -> Any:
    """The estimate of the mean of `f` as the chains grow, with a 95% band where it is reliable."""
    ax, values = axes_or_new(ax), trace.values(f)
    if values.ndim != 2:
        raise ValueError("f must return one number, such as `lambda x: x[0]`.")
    lengths = _lengths(values.shape[1], 40)
    found = [estimate_chains(values[:, :length], quiet=True) for length in lengths]
    (line,) = ax.plot(lengths, [estimate.value for estimate in found], label="estimate")
    low, high = np.transpose([e.interval() if e.reliable else (np.nan, np.nan) for e in found])
    ax.fill_between(lengths, low, high, color=line.get_color(), alpha=0.25, label="95% interval")
    if exact is not None:
        ax.axhline(exact, color="k", linestyle=":", label="exact")
    ax.set(xscale="log", xlabel="draws in each chain", ylabel="running mean")
    ax.legend()
    return ax


def ladder(trace: Trace, ax: Any = None) -> Any:
    """Each chain's swap rate between neighbours, against the temperature of the colder one."""
    ax = axes_or_new(ax)
    for chain, found in enumerate(trace.ladders[:MOST_CHAINS]):
        label = f"chain {chain}: {found.round_trips:,} round trips"
        ax.plot(found.temperatures[:-1], found.swap_rates, "o-", label=label)
    ax.set(xscale="log", xlabel="temperature", ylabel="swap rate with the next", ylim=(0, 1))
    ax.legend()
    return ax


def draws_over_contours(trace: Trace, target: Target, ax: Any = None, most: int = 2000) -> Any:
    """Up to `most` evenly spaced draws of a two-dimensional target, over its density."""
    chains, length, dim = trace.draws.shape
    if dim != 2 or target.discrete or isinstance(target, Model):
        raise ValueError(
            "This needs a plain, continuous Target with dim = 2. Else try az.plot_pair."
        )
    stride = math.ceil(length * min(chains, MOST_CHAINS) / most)
    ax, shown = axes_or_new(ax), trace.draws[:MOST_CHAINS, ::stride]
    low, high = shown.min(axis=(0, 1)), shown.max(axis=(0, 1))
    x, y = np.meshgrid(*np.linspace(low - (high - low) / 10, high + (high - low) / 10, 200).T)
    heights = mapped(target.log_density, np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
    density = np.exp(heights - np.nanmax(heights))
    ax.contour(x, y, density, levels=[0.01, 0.1, 0.4, 0.8], colors="0.3", linewidths=0.8)
    for chain, draws in enumerate(shown):
        ax.plot(*draws.T, ".", markersize=3, alpha=0.6, label=f"chain {chain}")
    ax.set(xlabel="x[0]", ylabel="x[1]")
    ax.legend(markerscale=3, fontsize="small", loc="upper left")
    return ax


def _lengths(draws: int, count: int) -> np.ndarray:
    return np.unique(np.geomspace(min(10, draws), draws, count).round().astype(int))
