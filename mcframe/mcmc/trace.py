"""The draws of a run."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from mcframe.analysis import Estimate, estimate_chains, inference_data, netcdf
from mcframe.analysis.export import Contents
from mcframe.analysis.piecewise import Piecewise
from mcframe.analysis.summary import MOST_ROWS, summary
from mcframe.core import arguments, memory
from mcframe.core.errors import McframeWarning, warn
from mcframe.core.printing import Table, Tabulated
from mcframe.mcmc.averaging import recycled_mean, values_at
from mcframe.mcmc.kernel import Kernel
from mcframe.mcmc.kernels.tempering.ladder import Ladder, ladder_states, log_evidence_series
from mcframe.mcmc.storage import saving
from mcframe.mcmc.storage.stored import StoredRun
from mcframe.targets import export
from mcframe.targets.model import Model
from mcframe.targets.naming import column_names


@attrs.frozen(eq=False, repr=False)
class Trace(Tabulated):
    """What `Sampler.run` returns.

    Attributes:
        draws: Shaped (chain, draw, dim). A Model's are its constrained values, end to end.
            Under an `Ensemble`, each walker counts as a chain here and in `stats`.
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
        """A parameter or a derived quantity, shaped (chain, draw, ...). A Target has just "x"."""
        if isinstance(name, str):
            if name in self._parameters:
                return self._parameters[name]
            if name in self._derived:
                return self._derived[name]
        names = ", ".join(map(repr, self.keys()))
        raise KeyError(f"The trace has {names}, not {name!r}. For arrays, index trace.draws.")

    def keys(self) -> list[str]:
        return [*self._parameters, *self._derived]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    @property
    def _model(self) -> Any:
        if isinstance(self.run, StoredRun):
            return self.run.model
        target = self.run.density.target
        return target if isinstance(target, Model) else None

    @functools.cached_property
    def _parameters(self) -> dict[str, np.ndarray]:
        if self._model is None:
            return {"x": self.draws}
        return self._model.parameter_layout.by_name(self.draws)

    @functools.cached_property
    def _derived(self) -> dict[str, np.ndarray]:
        if isinstance(self.run, StoredRun):
            posterior: Any = self.run.contents.groups["posterior"]
            return {name: v for name, v in posterior.items() if name not in self._parameters}
        if (model := self._model) is None:
            return {}
        if memory.is_mapped(self.draws) and self.draws.size:
            return Piecewise(lambda rows, _: export.derived_draws(model, rows), self.draws).whole()
        return export.derived_draws(model, self.draws)

    @property
    def kernel(self) -> Kernel:
        """The kernel that made the draws. Once loaded, any but a default can only be printed."""
        return self.run.kernel

    @property
    def walkers(self) -> int:
        """How many neighbouring rows of `draws` are one ensemble, and depend on each other."""
        return self.run.walkers

    def _table(self) -> Table:
        chains, draws, dim = self.draws.shape
        walkers, model = self.walkers, self._model
        rows = (
            f"{chains:,} chains" if walkers == 1 else f"{chains // walkers:,} × {walkers:,} walkers"
        )
        title = f"Trace({rows} of {draws:,} draws, dim {dim}, seed {self.seed})"
        names = column_names(model) or [f"x[{i}]" for i in range(MOST_ROWS)]
        return summary(title, self.draws, names, walkers)

    @property
    def acceptances(self) -> np.ndarray:
        """Each draw's acceptance rate; or, where the kernel reports none, whether it moved."""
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

        `f` takes one draw, which for a Model is `p`, and returns a number or an array. The
        options are those of `mcframe.estimate`, for variances, quantiles and each chain's own.

        `recycle` averages α f(proposal) + (1 - α) f(origin) instead, which needs
        `keep_proposals=True`. It always helps under Barker's rule, and can hurt under Metropolis's:
        Delmas and Jourdain (2009), "Does waste recycling really improve the multi-proposal
        Metropolis-Hastings algorithm?".
        """
        if recycle:
            return recycled_mean(f, self.stats, self._model, **options)
        return estimate_chains(self.values(f), walkers=self.walkers, **options)

    def values(self, f: Callable[[Any], Any] | None) -> np.ndarray:
        """`f` at each draw, shaped (chain, draw, ...)."""
        return values_at(f, self.draws, self._model)

    def posterior_predictive(self, seed: int | None = None, *, model: Model | None = None) -> Any:
        """What a Model's `simulate` gives at each draw. By default the run's seed fixes it.

        A loaded trace gives those that were saved. For new ones, it needs the `model`.
        """
        if self._model is None:
            raise TypeError("Predictions need a Model, with a method simulate(self, p, rng).")
        seed = self.seed if seed is None else arguments.chosen_seed(seed)
        if model is not None:
            model = export.with_same_parameters(model, self._model)
        elif isinstance(self.run, StoredRun):
            if seed == self.seed and self.run.prediction_keys:
                return self.run.predictions
            raise TypeError(
                "New predictions need the model, and a file holds no code. Make the model again, "
                "and call posterior_predictive(model=model)."
            )
        return export.predictive_draws(self._model if model is None else model, self.draws, seed)

    def to_inference_data(self, *, log_likelihood: bool = True) -> Any:
        """The draws and the statistics, for ArviZ.

        A Model adds its observations, their predictions, and the terms of its `log_likelihood`.
        """
        contents = self._contents(log_likelihood)
        contents.groups["posterior"] = self._parameters | self._derived
        return inference_data(**contents._asdict())

    def save(self, path: str | os.PathLike[str], *, log_likelihood: bool = True) -> None:
        """Write a netCDF file for `mcframe.load` or `arviz.from_netcdf`: whole, or not at all.

        It holds what `to_inference_data` gives, and what `Sampler.extend` needs.
        """
        state, run = saving.packed(self.run, self._model)
        counts = {name: int(getattr(self, name)) for name in ("seed", "warmup", "thin")}
        own, about = {"state": state}, {"kind": "trace", "run": run, "counts": counts}
        try:
            predictions = {"predictions": self._prediction_keys()}
            netcdf.write(path, self._contents(log_likelihood), own, about | predictions)
        except Exception as error:
            if self._model is None or isinstance(error, OSError | Warning):
                raise
            # A slip in a method that sampling never called must not cost a long run.
            netcdf.write(path, self._bare_contents(), own, about | {"predictions": []})
            warn(
                f"{path} has the draws, but no derived quantities, data or labels, since "
                f"working them out raised {error!r}. Mend the model, and save again.",
                McframeWarning,
            )

    def _prediction_keys(self) -> list[Any]:
        if isinstance(self.run, StoredRun):
            return self.run.prediction_keys
        return [] if self._model is None else export.prediction_keys(self._model, self.draws)

    def _contents(self, log_likelihood: bool) -> Contents:
        if isinstance(self.run, StoredRun):
            groups = dict(self.run.contents.groups)
            if not log_likelihood:
                groups.pop("log_likelihood", None)
            return self.run.contents._replace(groups=groups)
        bare, model = self._bare_contents(), self._model
        if model is None:
            return bare
        groups = bare.groups | {"posterior": export.posterior(model, self.draws)}
        groups |= export.data_groups(model, self.draws, self.seed, log_likelihood)
        return Contents(groups, *export.labels(model), bare.attrs)

    def _bare_contents(self) -> Contents:
        metadata = {"seed": str(self.seed), "tuning_steps": self.warmup}
        return Contents(
            {"posterior": self._parameters, "sample_stats": self.stats}, {}, {}, metadata
        )


def stored_trace(saved: netcdf.Saved) -> Trace:
    draws, run = saving.unpacked(saved)
    return Trace(draws, saved.groups["sample_stats"], **saved.about["counts"], run=run)
