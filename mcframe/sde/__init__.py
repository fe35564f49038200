"""Stochastic differential equations."""

from mcframe.sde.calculus import as_ito, as_stratonovich
from mcframe.sde.coefficients import Coefficients
from mcframe.sde.equation import SDE
from mcframe.sde.estimates.multilevel import MultilevelEstimate
from mcframe.sde.functionals.base import PathFunctional, Step
from mcframe.sde.functionals.integrals import Integral, TimeAverage
from mcframe.sde.functionals.monitors import FirstPassage, Hits, KnockOut, Maximum, Minimum
from mcframe.sde.functionals.payoff import Payoff
from mcframe.sde.integrator import Integrator
from mcframe.sde.integrators.baoab import BAOAB
from mcframe.sde.integrators.euler import EulerMaruyama
from mcframe.sde.integrators.exact import Exact
from mcframe.sde.integrators.heun import Heun
from mcframe.sde.integrators.milstein import Milstein
from mcframe.sde.integrators.sra1 import SRA1
from mcframe.sde.integrators.tamed import TamedEuler
from mcframe.sde.integrators.theta import ThetaEuler
from mcframe.sde.integrators.weak_euler import WeakEuler
from mcframe.sde.integrators.weak_runge_kutta import WeakRungeKutta
from mcframe.sde.models import (
    CIR,
    BrownianMotion,
    GeometricBrownianMotion,
    Heston,
    OrnsteinUhlenbeck,
    OverdampedLangevin,
    UnderdampedLangevin,
)
from mcframe.sde.paths import Paths
from mcframe.sde.simulator import Simulator
from mcframe.sde.starts import PerPath
from mcframe.sde.studies import (
    MeanSquare,
    OrderStudy,
    StabilityRegion,
    mean_square,
    stability_region,
    strong_order,
    weak_order,
)

__all__ = [
    "BAOAB",
    "CIR",
    "SDE",
    "SRA1",
    "BrownianMotion",
    "Coefficients",
    "EulerMaruyama",
    "Exact",
    "FirstPassage",
    "GeometricBrownianMotion",
    "Heston",
    "Heun",
    "Hits",
    "Integral",
    "Integrator",
    "KnockOut",
    "Maximum",
    "MeanSquare",
    "Milstein",
    "Minimum",
    "MultilevelEstimate",
    "OrderStudy",
    "OrnsteinUhlenbeck",
    "OverdampedLangevin",
    "PathFunctional",
    "Paths",
    "Payoff",
    "PerPath",
    "Simulator",
    "StabilityRegion",
    "Step",
    "TamedEuler",
    "ThetaEuler",
    "TimeAverage",
    "UnderdampedLangevin",
    "WeakEuler",
    "WeakRungeKutta",
    "as_ito",
    "as_stratonovich",
    "mean_square",
    "stability_region",
    "strong_order",
    "weak_order",
]
