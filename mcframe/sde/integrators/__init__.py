"""The built-in schemes. Each is a subclass that a user could have written."""

from mcframe.sde.calculus import as_ito, as_stratonovich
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

__all__ = [
    "BAOAB",
    "CIR",
    "SRA1",
    "BrownianMotion",
    "EulerMaruyama",
    "Exact",
    "GeometricBrownianMotion",
    "Heston",
    "Heun",
    "Milstein",
    "OrnsteinUhlenbeck",
    "OverdampedLangevin",
    "TamedEuler",
    "ThetaEuler",
    "UnderdampedLangevin",
    "WeakEuler",
    "WeakRungeKutta",
    "as_ito",
    "as_stratonovich",
]
