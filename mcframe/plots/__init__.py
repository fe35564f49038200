"""The pictures that ArviZ lacks. matplotlib is imported when one is first drawn."""

from mcframe.plots.chains import draws_over_contours, ladder, running_acceptance, running_mean
from mcframe.plots.schemes import convergence, mean_square, stability_region

__all__ = [
    "convergence",
    "draws_over_contours",
    "ladder",
    "mean_square",
    "running_acceptance",
    "running_mean",
    "stability_region",
]
