"""Ensembles of walkers, each of which moves by the positions of the others."""

from mcframe.mcmc.kernels.ensemble.kernel import Ensemble
from mcframe.mcmc.kernels.ensemble.moves import DifferentialEvolution, Move, Stretch

__all__ = ["DifferentialEvolution", "Ensemble", "Move", "Stretch"]
