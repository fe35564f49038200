"""Ready-made equations. Fields are numbers; most may also have an entry for each component."""

from mcframe.sde.models.langevin import OverdampedLangevin, UnderdampedLangevin
from mcframe.sde.models.linear import BrownianMotion, GeometricBrownianMotion, OrnsteinUhlenbeck
from mcframe.sde.models.square_root import CIR, Heston

__all__ = [
    "CIR",
    "BrownianMotion",
    "GeometricBrownianMotion",
    "Heston",
    "OrnsteinUhlenbeck",
    "OverdampedLangevin",
    "UnderdampedLangevin",
]
