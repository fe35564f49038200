"""Markov chain Monte Carlo and stochastic differential equations from plain Python classes."""

from mcframe.core.errors import CompileError, InterpreterWarning, McframeWarning, ReliabilityWarning

__all__ = ["CompileError", "InterpreterWarning", "McframeWarning", "ReliabilityWarning"]
