"""Machine code for a staged program: from this process, from disk, or from LLVM.

LLVM comes with llvmlite, which is slow to load, so each function here imports it for itself.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import hashlib
import os
from typing import Any

from mcframe.core.compiler.cache import cache_directory, read_checked, source_digest, write_checked
from mcframe.core.compiler.ir import Statement
from mcframe.core.compiler.statements import listing

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, *[ctypes.c_int64] * 4)
_loaded: dict[str, Any] = {}


def machine_code(body: list[Statement], hasty: bool = False) -> Any:
    """The program as a C function, which releases the GIL when it is called.

    `hasty` code is not optimised. It is made in a fraction of the time, and is many times slower.
    """
    level = 0 if hasty else 3
    text = f"{toolchain()} {level} {listing(body, {})}"
    name = "mcframe_" + hashlib.sha256(text.encode()).hexdigest()[:32]
    if name not in _loaded:
        path = cache_directory() / name
        if (code := read_checked(path)) is None:
            write_checked(path, code := _object_code(body, name, level))
        _loaded[name] = _ENTRY(_address(name, code))
    return _loaded[name]


def toolchain() -> tuple[Any, ...]:
    """All that decides the machine code, apart from the program."""
    import llvmlite

    return source_digest(), llvmlite.__version__, object.__basicsize__, _processor()


@functools.cache
def _processor() -> tuple[str, str, str]:
    """The platform, the processor and its features. numba's variables can name others."""
    from llvmlite import binding

    name = os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name()
    features = ""
    if name != "generic":
        with contextlib.suppress(RuntimeError):  # on some platforms, LLVM can't tell
            features = binding.get_host_cpu_features().flatten()
    return binding.get_process_triple(), name, os.environ.get("NUMBA_CPU_FEATURES", features)


@functools.cache
def _target(level: int) -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    triple, name, features = _processor()
    target = binding.Target.from_triple(triple)
    relocation = {"x86": "static", "ppc": "pic"}.get(target.name[:3], "default")
    return target.create_target_machine(name, features, level, relocation, "jitdefault", jit=True)


def _object_code(body: list[Statement], name: str, level: int) -> bytes:
    from llvmlite import binding

    from mcframe.core.compiler.lockstep.lowering import LockstepLowering
    from mcframe.core.compiler.lowering import lower

    target, source = _target(level), lower(body, name, LockstepLowering)
    source.triple, source.data_layout = target.triple, str(target.target_data)
    module = binding.parse_assembly(str(source))
    module.verify()
    options = binding.create_pipeline_tuning_options(level)
    options.loop_vectorization, options.slp_vectorization = True, False
    passes = binding.create_pass_builder(target, options)
    passes.getModulePassManager().run(module, passes)
    return target.emit_object(module)


@functools.cache
def _engine() -> Any:
    """It owns the code of every program that has been loaded."""
    from llvmlite import binding

    return binding.create_mcjit_compiler(binding.parse_assembly(""), _target(0))


def _address(name: str, code: bytes) -> int:
    from llvmlite import binding

    _engine().add_object_file(binding.ObjectFileRef.from_data(code))
    _engine().finalize_object()
    return _engine().get_function_address(name)
