"""The distributions that are sampled."""

from mcframe.targets import scipy_laws  # noqa: F401 - lets scipy.stats compile
