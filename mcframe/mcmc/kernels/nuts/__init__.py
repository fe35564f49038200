"""The No-U-Turn Sampler: its trajectories, its metric and its step size."""

from mcframe.mcmc.kernels.nuts.kernel import NUTS

__all__ = ["NUTS"]
