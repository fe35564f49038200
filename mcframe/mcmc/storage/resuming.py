"""Checks that a trace came from a target and a kernel, so that its chains can carry on."""

from __future__ import annotations

import contextlib

import attrs
import numpy as np
from numpy.typing import ArrayLike

from mcframe.core.components import cleaned
from mcframe.core.identity import Facts, changed, differences
from mcframe.mcmc import launching
from mcframe.mcmc.density import Density
from mcframe.mcmc.kernel import Kernel
from mcframe.mcmc.running import Run
from mcframe.mcmc.starting import Points
from mcframe.mcmc.storage.stored import (
    Origin,
    StoredKernel,
    StoredRun,
    kernel_facts,
    log_densities,
    repeatable_evaluator,
    target_facts,
)
from mcframe.mcmc.trace import Trace
from mcframe.targets.naming import described
from mcframe.targets.target import Target

OTHER_TARGET = "The trace is from another target, or its data have changed since"


def resumed(trace: Trace, target: Target, given: Kernel | None) -> Trace:
    """The trace with a live `run` of this target, or an error that says what differs."""
    run, origin, x = trace.run, Origin.of(trace.run), trace.run.states.x
    if target.dim != x.shape[1]:
        raise ValueError(f"{OTHER_TARGET}: dim was {x.shape[1]}, and is now {target.dim}.")
    target = launching.clean_target(target, x[0])
    if found := _differences_from(origin.target, target, x[0]):
        raise ValueError(f"{OTHER_TARGET}: {found}.")
    kernel = run.kernel if given is None else cleaned(launching.fitted(given, target))
    if isinstance(kernel, StoredKernel):
        raise kernel.refusal()
    if found := differences(origin.kernel, kernel_facts(kernel)):
        raise ValueError(f"The trace was made by another kernel, {origin.kernel_text}: {found}.")
    density = Density(target, Density.new_log(x[0]), bool(kernel.uses_gradient), origin.interpret)
    _require_same_densities(density, x, np.array(origin.log_densities))
    if isinstance(run, StoredRun):
        return attrs.evolve(trace, run=_revived(run, density, kernel))
    return attrs.evolve(trace, run=attrs.evolve(run, density=density, kernel=kernel))


def _differences_from(then: Facts, target: Target, x: np.ndarray) -> str:
    """What an evaluation changes, such as a counter or a cache, is no part of the target."""
    if not differences(then, before := target_facts(target)):
        return ""
    unseen = x if target.discrete else x + 1e-9 * abs(x) * np.random.default_rng().random()
    with contextlib.suppress(Exception):  # it may well be another target
        log_densities(Density(target, Density.new_log(x)), unseen[None])
    return differences(then, now := target_facts(target), changed(before, now))


def _require_same_densities(density: Density, x: np.ndarray, then: np.ndarray) -> None:
    now, target = log_densities(density, x), density.target
    same = _agree(now, then)
    if not same.all() and target.log_parts is not None and not density.noisy:
        same = _agree([sum(target.log_parts(row.copy())) for row in x], then)  # as tempering has it
    if not same.all():
        chain = same.argmin()
        raise ValueError(
            f"{OTHER_TARGET}: at {described(target, x[chain])}, the log density was "
            f"{then[chain]}, and is now {now[chain]}."
        )


def _agree(now: ArrayLike, then: np.ndarray) -> np.ndarray:
    return np.isclose(now, then, rtol=1e-9, atol=1e-9)


def _revived(stored: StoredRun, density: Density, kernel: Kernel) -> Run:
    states, counts = stored.states, stored.counts
    points = Points(states.x, states.log_density, states.gradient)
    run = Run.starting_at(points, density, kernel, counts["seed"], counts["thin"], stored.walkers)
    run.states.restore(states.named_leaves())
    is_hosted = launching.is_worth_hosting(kernel, repeatable_evaluator(density, states.x[0]))
    return attrs.evolve(run, is_hosted=is_hosted, **counts)
