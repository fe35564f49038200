"""Checks that a trace came from a target and a kernel, so that its chains can carry on."""

from __future__ import annotations

import attrs
import numpy as np

from mcframe.core.components import cleaned
from mcframe.mcmc import launching, starting
from mcframe.mcmc.density import Density
from mcframe.mcmc.kernel import Kernel
from mcframe.mcmc.running import Run
from mcframe.mcmc.trace import Trace
from mcframe.targets.target import Target


def resumed(trace: Trace, target: Target, given: Kernel | None) -> Trace:
    """The trace with a live `run` of this target, or an error that says what differs."""
    run = trace.run
    if target.dim != run.states.x.shape[1]:
        raise ValueError("The trace is from another target, whose dim differs.")
    target, kernel = launching.clean_target(target, run.states.x[0]), run.kernel
    if given is not None:
        kernel = cleaned(launching.fitted(given, target))
    if repr(kernel) != repr(run.kernel):
        raise ValueError(f"The trace was made by {run.kernel!r}, not by {kernel!r}.")
    density = attrs.evolve(run.density, target=target, log=run.density.log.copy())
    if not _is_same_target(density, run):
        raise ValueError("The trace is from another target, or its data have changed since.")
    return attrs.evolve(trace, run=attrs.evolve(run, density=density, kernel=kernel))


def _is_same_target(density: Density, run: Run) -> bool:
    x = run.states.x
    if density.noisy or run.density.noisy:  # only with the same random numbers can they agree
        now, then = (starting.Estimator(d, 0, 1)(x).log_density for d in (density, run.density))
    else:
        now, then = starting.Evaluator(density, x[0])(x).log_density, run.states.log_density
    return np.allclose(now, then, rtol=1e-9, atol=1e-9)
