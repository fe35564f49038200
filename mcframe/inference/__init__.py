"""Fitting and filtering: the only part that knows both chains and paths."""

from mcframe.inference.filtering import ParticleFilter
from mcframe.inference.fit_result import Fit
from mcframe.inference.fitting import fit
from mcframe.inference.likelihood import log_likelihood
from mcframe.inference.observations import observations
from mcframe.inference.particle_model import StateSpaceModel
from mcframe.inference.particle_states import Filtered

__all__ = [
    "Filtered",
    "Fit",
    "ParticleFilter",
    "StateSpaceModel",
    "fit",
    "log_likelihood",
    "observations",
]
