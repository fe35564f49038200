"""The kernel that runs when none is given."""

from __future__ import annotations

import numpy as np

from mcframe.autodiff import is_differentiable
from mcframe.mcmc.kernel import Kernel
from mcframe.mcmc.kernels.combinations import Cycle
from mcframe.mcmc.kernels.metropolis import MetropolisHastings
from mcframe.mcmc.kernels.nuts import NUTS
from mcframe.mcmc.kernels.slice import Slice
from mcframe.mcmc.proposals.fitted_walk import FittedWalk
from mcframe.mcmc.proposals.random_walk import RandomWalk
from mcframe.targets.noisy import NoisyTarget
from mcframe.targets.target import Target

WITHOUT_GRADIENT = MetropolisHastings(FittedWalk())
_WALK = MetropolisHastings(RandomWalk())
# Where walls or jumps would stop most trajectories: the walk follows correlations, and the
# slices take each coordinate across its whole range.
FOR_ROUGH = Cycle([_WALK, Slice()])
_SMOOTH = NUTS()


def default_kernel(target: Target, x: np.ndarray) -> Kernel:
    """The choice that can be made without evaluating the target."""
    if isinstance(target, NoisyTarget):
        return _WALK
    if target.discrete:
        return Slice()
    exact = target.has_own_gradient or is_differentiable(target.log_density, x)
    return _SMOOTH if exact else WITHOUT_GRADIENT
