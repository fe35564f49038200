"""Fitting and filtering: the only part that knows both chains and paths."""

from mcframe.inference.filtering import Filtered, ParticleFilter, StateSpaceModel
from mcframe.inference.fit_result import Fit
from mcframe.inference.fitting import fit
from mcframe.inference.likelihood import log_likelihood
from mcframe.inference.observations import observations

__all__ = [
    "Filtered",
    "Fit",
    "ParticleFilter",
    "StateSpaceModel",
    "fit",
    "log_likelihood",
    "observations",
]
