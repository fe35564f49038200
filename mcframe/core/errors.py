"""The errors and warnings that mcframe raises, beyond Python's own."""

import sys
import warnings
from pathlib import Path

PACKAGE_ROOT = str(Path(__file__).parent.parent)


class McframeWarning(UserWarning):
    """Base of every warning from mcframe."""


class ReliabilityWarning(McframeWarning):
    """A result, or its error bar, can't be trusted."""


class InterpreterWarning(McframeWarning):
    """A method can't be compiled, so it runs slowly, in the interpreter."""


class CompileError(TypeError):
    """Code that has to be compiled uses something that can't be."""


class CheckpointError(ValueError):
    """A checkpoint is from another run, is damaged, is too new, or is in use."""


def warn(message: str, category: type[McframeWarning] = ReliabilityWarning) -> None:
    """Warn at the line of the user's code that called into the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE_ROOT):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
