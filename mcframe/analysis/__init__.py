"""From draws to answers with error bars."""

from mcframe.analysis.chains import (
    asymptotic_variance,
    autocorrelation,
    ess,
    estimate,
    estimate_chains,
)
from mcframe.analysis.diagnostics import diagnose
from mcframe.analysis.export import inference_data
from mcframe.analysis.moments import Moments
from mcframe.analysis.result import Estimate
from mcframe.analysis.weights import WeightedDraws

__all__ = [
    "Estimate",
    "Moments",
    "WeightedDraws",
    "asymptotic_variance",
    "autocorrelation",
    "diagnose",
    "ess",
    "estimate",
    "estimate_chains",
    "inference_data",
]
