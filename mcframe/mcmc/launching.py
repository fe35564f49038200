"""From a target, a kernel and an `init` to chains that are ready to run."""

from __future__ import annotations

import itertools
from typing import Any

import attrs
import numpy as np

from mcframe.core import arguments
from mcframe.core.components import cleaned
from mcframe.core.errors import warn
from mcframe.mcmc import defaults, scouting, starting
from mcframe.mcmc.density import Density
from mcframe.mcmc.gradient_check import gradient_fault
from mcframe.mcmc.kernel import Kernel, family
from mcframe.mcmc.kernels.gibbs import by_index
from mcframe.mcmc.kernels.nuts import NUTS
from mcframe.mcmc.roughness import is_rough
from mcframe.mcmc.running import Run
from mcframe.targets.data import snapshot
from mcframe.targets.model import Model
from mcframe.targets.noisy import NoisyTarget
from mcframe.targets.target import Target

RUNAWAY = 1e250


def launch(
    target: Target,
    given: Kernel | None,
    init: Any,
    chains: int,
    warmup: int | None,
    thin: int,
    seed: int,
    threads: int | None,
) -> Run:
    """With no kernel `given`, the choice is revised if the target proves unfit for gradients."""
    guesses = starting.guessed_starts(target, init, chains, seed)
    x = (first := next(guesses))[0]
    target = clean_target(target, x)
    kernel = defaults.default_kernel(target, x) if given is None else cleaned(fitted(given, target))
    density = Density(target, Density.new_log(x), any(k.uses_gradient for k in family(kernel)))
    guesses = itertools.chain([first], guesses)
    evaluate, points = starting.checked_start(density, x, guesses, init is not None, seed)
    density = evaluate.density
    fault = gradient_fault(evaluate, points.x[0]) if density.gradients else ""
    if fault and target.has_own_gradient:
        raise ValueError(f"{fault} Mend it, or delete the method.")
    if given is None and density.interpret and not target.has_own_gradient:
        return Run.starting_at(points, density, defaults.WITHOUT_GRADIENT, seed, thin)
    blank, is_unfit, spent = Run.blank(points.x[0], density, kernel, thin), False, {}
    if is_worth_hosting(kernel, evaluate):
        blank = attrs.evolve(blank, is_hosted=True)
    if type(kernel) is NUTS and _can_scout(kernel, warmup) and (given is None or init is None):
        if init is None:
            dispersed = starting.guessed_starts(target, None, scouting.headcount(chains), seed)
            starts = scouting.drawn_in(evaluate, starting.first_points(evaluate, dispersed, False))
        else:
            starts = points.rows(np.zeros(scouting.PARTY, int))
        found = scouting.survey(blank, starts, seed, threads, evaluate.pace)
        points = found.ends.rows(slice(chains)) if init is None else points
        if found.edge_share and isinstance(target, Model):
            _warn_of_runaways(target, found.ends.x)
        # Far in a tail, overflow can spoil a gradient that is right wherever the chains will go.
        fault = fault and gradient_fault(evaluate, found.ends.x[0])
        is_unfit = given is None and is_rough(evaluate, found)
        spent = {"scouts_gradients": found.gradients, "pace": found.pace}
    if given is None and (fault or is_unfit):
        blank = Run.blank(points.x[0], density, defaults.FOR_ROUGH, thin)
    elif fault:
        warn(f"{fault} Has the density many small steps? Then a kernel such as Slice() is better.")
    return blank.at(points, seed, **spent)


def is_worth_hosting(kernel: Kernel, evaluate: starting.Evaluator | starting.Estimator) -> bool:
    """Other kernels compile quickly, or look at the target in other ways than a host offers."""
    return type(kernel) is NUTS and evaluate.has_fast_host


def _warn_of_runaways(model: Model, ends: np.ndarray) -> None:
    """Overflow walls in a positive parameter that nothing else holds, so its chains would agree."""
    layout = model.parameter_layout
    for name, values in layout.by_name(np.array([layout.row(x) for x in ends])).items():
        if (largest := np.abs(values).max()) > RUNAWAY:
            warn(
                f"{name} ran away to a size of {largest:.0e}, so the posterior looks improper: its "
                f"density has no finite integral. Give {name} a proper prior."
            )


def _can_scout(kernel: NUTS, warmup: int | None) -> bool:
    learns = kernel.step_size is None and kernel.covariance is None
    return learns and (warmup is None or warmup >= scouting.LEAST_WARMUP)


def clean_target(target: Target, x: np.ndarray) -> Target:
    def trial(candidate: Target) -> list[Any]:
        if isinstance(candidate, NoisyTarget):
            return [candidate.log_estimate(x.copy(), np.random.default_rng(0))]
        methods = [candidate.log_density] + [candidate.gradient] * candidate.has_own_gradient
        return [method(x.copy()) for method in methods]

    clean = cleaned(target, trial)
    return snapshot(clean) if isinstance(clean, Model) else clean


def fitted(kernel: Kernel, target: Target) -> Kernel:
    """The kernel with its blocks by index. It refuses a pairing that would sample the wrong law."""
    if isinstance(target, NoisyTarget):
        for part in reversed(list(family(kernel))):
            if part.uses_gradient or part.needs_exact_density:
                raise TypeError(
                    f"A NoisyTarget has no exact density or gradient, which {part!r} needs. Use "
                    "MetropolisHastings with a proposal such as RandomWalk()."
                )
    if not kernel.parts():
        return kernel
    layout, dim = (
        getattr(target, "parameter_layout", None),
        arguments.whole_number("dim", target.dim),
    )
    kernel = by_index(kernel, layout, np.arange(dim))
    if not (updated := kernel.updated(dim)).all():
        left_out = f"x{np.flatnonzero(~updated).tolist()}"
        if layout is not None:
            left_out = ", ".join(n for n in layout.shapes if not updated[layout.indices(n)].all())
        raise ValueError(
            f"No block updates {left_out}, which would stay where it starts. Put every "
            "coordinate in a block."
        )
    return kernel
