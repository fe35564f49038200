"""The distributions that are sampled."""

from mcframe.targets import logpdf

__all__ = ["logpdf"]
