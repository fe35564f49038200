"""From a target, an Ensemble and an `init` to ensembles that are ready to run."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from mcframe.core.components import cleaned
from mcframe.mcmc import starting
from mcframe.mcmc.density import Density
from mcframe.mcmc.kernels.ensemble import starts
from mcframe.mcmc.kernels.ensemble.evaluations import Evaluations
from mcframe.mcmc.kernels.ensemble.kernel import Ensemble
from mcframe.mcmc.launching import clean_target
from mcframe.mcmc.running import Run
from mcframe.targets.target import Target

if TYPE_CHECKING:
    from mcframe.core.running.workers import Workers


def launch_walkers(
    target: Target,
    kernel: Ensemble,
    init: Any,
    chains: int,
    thin: int,
    seed: int,
    workers: Workers | None,
) -> Run:
    walkers, rows = starts.counted(target, kernel.walkers, init, chains)
    if init is None or rows is not None:
        guesses = starting.guessed_starts(target, rows, chains * walkers, seed)
    else:
        guesses = starting.guessed_starts(target, init, chains, seed)
    x = (first := next(guesses))[0]
    guesses = itertools.chain([first], guesses)
    density = Density(clean_target(target, x), Density.new_log(x))

    starter = starts.Starter(Evaluations(density, workers), chains, walkers, seed)
    if init is None:
        points = starter.dispersed(guesses)
    else:
        points = starter.about(guesses, given=True) if rows is None else starter.given(first)
    checked = starting.verified(density, points.x[0, 0], points.log_density[0, 0])
    if checked is not density:
        points.log_density[:] = list(map(Evaluations(checked, workers).log_densities, points.x))

    leaders = points.rows(np.s_[:, 0])
    run = Run.starting_at(leaders, checked, cleaned(kernel), seed, thin, walkers)
    for chain, (x, log_density, _) in enumerate(zip(*points, strict=True)):
        run.states.kernel[chain] = run.kernel.start(checked, x)
        run.states.kernel.log_density[chain] = log_density
    return run
