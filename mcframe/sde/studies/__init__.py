"""Measurements of a scheme: how fast it converges, and where it is stable."""

from mcframe.sde.studies.convergence import OrderStudy, strong_order, weak_order
from mcframe.sde.studies.stability import MeanSquare, StabilityRegion, mean_square, stability_region

__all__ = [
    "MeanSquare",
    "OrderStudy",
    "StabilityRegion",
    "mean_square",
    "stability_region",
    "strong_order",
    "weak_order",
]
