"""The draws of a run."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.analysis import Estimate, estimate_chains, inference_data
from mcframe.core.mapping import mapped
from mcframe.mcmc.kernels.tempering.ladder import Ladder, ladder_states, log_evidence_series


@attrs.frozen(eq=False, repr=False)
class Trace:
    """What `Sampler.run` returns.

    Attributes:
        draws: Shaped (chain, draw, dim).
        stats: Arrays shaped (chain, draw, ...), under ArviZ's names: "lp" and the kernel's own.
        seed: Repeats the run.
        warmup: The steps that came before the draws.
        thin: The steps for each draw.
    """

    draws: np.ndarray
    stats: dict[str, np.ndarray]
    seed: int
    warmup: int
    thin: int
    run: Any  # what `Sampler.extend` carries on from

    def __getitem__(self, name: str) -> np.ndarray:
        if name != "x":
            raise KeyError(f"The trace has 'x', not {name!r}. For arrays, index trace.draws.")
        return self.draws

    def __repr__(self) -> str:
        chains, draws, dim = self.draws.shape
        return f"Trace({chains:,} chains of {draws:,} draws, dim {dim}, seed {self.seed})"

    @property
    def acceptances(self) -> np.ndarray:
        """Each draw's chance of acceptance; or, where the kernel reports none, whether it moved."""
        if "acceptance_rate" in self.stats:
            return self.stats["acceptance_rate"]
        return (self.draws[:, 1:] != self.draws[:, :-1]).any(axis=2)

    @property
    def acceptance_rate(self) -> np.ndarray:
        """For each chain, the mean of `acceptances`."""
        return np.nanmean(self.acceptances, axis=1)

    @property
    def tuning(self) -> Any:
        """The kernel's State at the end of the run, with the chain as its first axis."""
        return self.run.states.kernel.copy()

    @property
    def ladders(self) -> list[Ladder]:
        """Under tempering, each chain's temperatures, swap rates and round trips."""
        return [Ladder.of(state) for state in self._ladder_states()]

    def level_draws(self, level: int, chain: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """One chain's draws at one level, and their weights. It needs `keep_levels=True`.

        Under simulated tempering a draw stands for all of one step's visits to the level, and its
        weight is their number. Under parallel tempering the weights are 1.
        """
        if "level_draws" not in self.stats:
            raise ValueError("The other levels were not kept. Temper with keep_levels=True.")
        level = range(len(self.ladders[chain].temperatures))[level]
        draws = self.stats["level_draws"][chain, :, level]
        if "level_visits" not in self.stats:
            return draws, np.ones(len(draws), int)
        visits = self.stats["level_visits"][chain, :, level]
        return draws[visits > 0], visits[visits > 0]

    @property
    def log_evidence(self) -> Estimate:
        """log ∫ prior × likelihood, from a run that was tempered all the way to the prior."""
        states = self._ladder_states()
        if any(state.betas[state.count - 1] > 0 for state in states):
            raise ValueError(
                "The evidence needs a level at the prior: a target with log_parts and a proper "
                "prior, and temperatures that are left out or that end with inf."
            )
        terms = self.stats["evidence_term"]
        terms = np.where(np.isnan(terms), np.nanmean(terms, axis=1, keepdims=True), terms)
        return estimate_chains(list(map(log_evidence_series, states, terms)))

    def _ladder_states(self) -> list[Any]:
        found = ladder_states(self.run.states.kernel)
        if len(found) != 1 or found[0].count.ndim != 1:
            raise ValueError("This needs a run with one tempering kernel, over all coordinates.")
        return [found[0][chain] for chain in range(len(self.draws))]

    def estimate(
        self, f: Callable[[Any], Any] | None = None, *, recycle: bool = False, **options: Any
    ) -> Estimate:
        """The mean of `f(x)`, or of x itself, with an error bar that allows for autocorrelation.

        `f` takes one draw and returns a number or an array. The options are those of
        `mcframe.estimate`, for variances, quantiles and each chain's own estimate.

        `recycle` averages α f(proposal) + (1 - α) f(origin) instead, which needs
        `keep_proposals=True`. It always helps under Barker's rule, and can hurt under Metropolis's:
        Delmas and Jourdain (2009), "Does waste recycling really improve the multi-proposal
        Metropolis-Hastings algorithm?".
        """
        if not recycle:
            return estimate_chains(values_of(f, self.draws), **options)
        if "proposal" not in self.stats:
            raise ValueError("recycle needs MetropolisHastings(..., keep_proposals=True).")
        if options.get("statistic", "mean") != "mean" or options.get("quantile") is not None:
            raise ValueError("recycle is for means. For a variance, estimate the mean of a square.")
        chance, origins = self.stats["proposal_probability"], self.stats["proposal_origin"]
        # f needn't be defined where the chain can't go.
        proposals = np.where(chance[..., None] > 0, self.stats["proposal"], origins)
        stay, go = values_of(f, origins), values_of(f, proposals)
        chance = chance.reshape(chance.shape + (1,) * (stay.ndim - 2))
        return estimate_chains(stay + chance * (go - stay), **options)

    def to_inference_data(self) -> Any:
        """The draws, as "x", and the statistics, for ArviZ."""
        groups = {"posterior": {"x": self.draws}, "sample_stats": self.stats}
        return inference_data(groups, attrs={"seed": str(self.seed), "tuning_steps": self.warmup})


def values_of(f: Callable[[Any], Any] | None, points: np.ndarray) -> np.ndarray:
    """`f` at each of the points, which are shaped (chain, draw, dim)."""
    if f is None:
        return points
    values = mapped(f, points.reshape(-1, points.shape[2]))
    return values.reshape(*points.shape[:2], *values.shape[1:])
