"""The built-in proposals. Each is a subclass that a user could have written."""

from mcframe.mcmc.checking import check_kernel
from mcframe.mcmc.kernels.barker import Barker
from mcframe.mcmc.proposals.integer_walk import IntegerWalk
from mcframe.mcmc.proposals.scale_mixture import ScaleMixture

__all__ = ["Barker", "IntegerWalk", "ScaleMixture", "check_kernel"]
