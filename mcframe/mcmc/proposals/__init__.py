"""The built-in proposals. Each is a subclass that a user could have written."""

from mcframe.mcmc.checking import check_kernel
from mcframe.mcmc.importance import importance_sample
from mcframe.mcmc.kernels.barker import Barker
from mcframe.mcmc.proposals.crank_nicolson import CrankNicolson
from mcframe.mcmc.proposals.independence import Independence
from mcframe.mcmc.proposals.integer_walk import IntegerWalk
from mcframe.mcmc.proposals.scale_mixture import ScaleMixture

__all__ = [
    "Barker",
    "CrankNicolson",
    "Independence",
    "IntegerWalk",
    "ScaleMixture",
    "check_kernel",
    "importance_sample",
]
