"""The machine code that numba makes for `library/routines.py`, as bytes for the cache."""

from __future__ import annotations

import sys
from typing import Any

from mcframe.core.compiler.cache import source_digest


def toolchain() -> tuple[Any, ...]:
    """All that decides the machine code, apart from the routine."""
    import llvmlite
    import numba

    options = numba.config.OPT, numba.config.LOOP_VECTORIZE, numba.config.SLP_VECTORIZE
    versions = numba.__version__, llvmlite.__version__, sys.platform
    return source_digest(), versions, options, _codegen().magic_tuple()


def serialised(library: Any) -> bytes:
    machine, bitcode = library.serialize_using_object_code()[2]
    return len(machine).to_bytes(8) + machine + bitcode


def unserialised(name: str, contents: bytes) -> Any:
    split = 8 + int.from_bytes(contents[:8])
    return _codegen().unserialize_library((name, "object", (contents[8:split], contents[split:])))


def _codegen() -> Any:
    from numba.core.registry import cpu_target

    return cpu_target.target_context.codegen()
