"""Stochastic differential equations."""

from mcframe.sde.functional import PathFunctional, Step
from mcframe.sde.functionals import (
    FirstPassage,
    Hits,
    Integral,
    KnockOut,
    Maximum,
    Minimum,
    Payoff,
    TimeAverage,
)
from mcframe.sde.multilevel import MultilevelEstimate

__all__ = [
    "FirstPassage",
    "Hits",
    "Integral",
    "KnockOut",
    "Maximum",
    "Minimum",
    "MultilevelEstimate",
    "PathFunctional",
    "Payoff",
    "Step",
    "TimeAverage",
]
