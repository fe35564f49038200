"""Machine code for a staged program: from this process, from disk, or from numba's back end."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import sys
from typing import Any

from mcframe.core.compiler.cache import cache_directory, read_checked, source_digest, write_checked
from mcframe.core.compiler.ir import SURROUNDINGS, Statement
from mcframe.core.compiler.statements import listing

ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, *[ctypes.c_int64] * (1 + SURROUNDINGS))
_loaded: dict[str, Any] = {}


def machine_code(body: list[Statement], hasty: bool = False) -> Any:
    """The program as a C function, which releases the GIL when it is called.

    `hasty` code is not optimised. It is made in a fraction of the time, and is many times slower.
    """
    text = f"{toolchain()} {hasty} {listing(body, {})}"
    name = "mcframe_" + hashlib.sha256(text.encode()).hexdigest()[:32]
    if name not in _loaded:
        from numba.core.compiler_lock import global_compiler_lock

        with global_compiler_lock:
            path = cache_directory() / name
            if (code := read_checked(path)) is None:
                write_checked(path, code := _object_code(body, name, hasty))
            _loaded[name] = ENTRY(_address(name, code))
    return _loaded[name]


def _codegen() -> Any:
    from numba.core.registry import cpu_target

    return cpu_target.target_context.codegen()


@functools.cache
def toolchain() -> str:
    """All that decides the machine code, apart from the program."""
    import llvmlite
    import numba

    options = numba.config.OPT, numba.config.LOOP_VECTORIZE, numba.config.SLP_VECTORIZE
    versions = numba.__version__, llvmlite.__version__, sys.platform, object.__basicsize__
    return repr((source_digest(), versions, options, _codegen().magic_tuple()))


def _object_code(body: list[Statement], name: str, hasty: bool) -> bytes:
    """With numba's passes and processor, but without its rounds for reference counts."""
    from llvmlite import binding

    from mcframe.core.compiler.hosting.lowering import HostLowering
    from mcframe.core.compiler.lowering import lower

    codegen, source = _codegen(), lower(body, name, HostLowering)
    source.triple, source.data_layout = binding.get_process_triple(), codegen._data_layout
    module = binding.parse_assembly(str(source))
    module.verify()
    passes = codegen._pass_builder(**{"opt": 0} if hasty else {})
    passes.getModulePassManager().run(module, passes)
    return (_hasty_processor() if hasty else codegen._tm).emit_object(module)


@functools.cache
def _hasty_processor() -> Any:
    from llvmlite import binding

    options = {"opt": 0}
    _codegen()._customize_tm_options(options)
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(**options)


def _address(name: str, code: bytes) -> int:
    from llvmlite import binding

    engine = _codegen()._engine._ee
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address(name)


def serialised(library: Any) -> bytes:
    machine, bitcode = library.serialize_using_object_code()[2]
    return len(machine).to_bytes(8) + machine + bitcode


def unserialised(name: str, contents: bytes) -> Any:
    split = 8 + int.from_bytes(contents[:8])
    return _codegen().unserialize_library((name, "object", (contents[8:split], contents[split:])))
