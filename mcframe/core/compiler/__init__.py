"""Compiles ordinary Python objects, with all that they call, into one loop.

The rest of the package needs only the names here.
"""

from mcframe.core.compiler import library  # noqa: F401 - fills the table of functions
from mcframe.core.compiler.apart import apart
from mcframe.core.compiler.boundary import call_user, in_interpreter
from mcframe.core.compiler.hosting import ask, serve
from mcframe.core.compiler.messages import Deferred
from mcframe.core.compiler.program import Program
from mcframe.core.compiler.results import as_numbers, name_of
from mcframe.core.compiler.scalars import COMPILED_IN
from mcframe.core.compiler.table import direct, implements

__all__ = [
    "COMPILED_IN",
    "Deferred",
    "Program",
    "apart",
    "as_numbers",
    "ask",
    "call_user",
    "direct",
    "implements",
    "in_interpreter",
    "name_of",
    "serve",
]
