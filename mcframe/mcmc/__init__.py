"""Markov chain Monte Carlo."""

from mcframe.mcmc.kernels.combinations import Cycle, Mixture
from mcframe.mcmc.kernels.gibbs import Gibbs
from mcframe.mcmc.kernels.nuts import NUTS
from mcframe.mcmc.kernels.slice import Slice
from mcframe.mcmc.kernels.tempering.parallel import ParallelTempering
from mcframe.mcmc.kernels.tempering.simulated import SimulatedTempering
from mcframe.targets.noisy import NoisyTarget

__all__ = [
    "NUTS",
    "Cycle",
    "Gibbs",
    "Mixture",
    "NoisyTarget",
    "ParallelTempering",
    "SimulatedTempering",
    "Slice",
]
