"""The distributions that are sampled."""

from mcframe.targets import logpdf
from mcframe.targets.constraints import Interval, Ordered, Positive, Real, Simplex
from mcframe.targets.model import Model

__all__ = ["Interval", "Model", "Ordered", "Positive", "Real", "Simplex", "logpdf"]
