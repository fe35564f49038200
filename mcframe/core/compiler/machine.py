"""Machine code for a staged program: from this process, from disk, or from numba's back end."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import hashlib
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import platformdirs

from mcframe.core.compiler.ir import Buffer, Label, Op, Statement, operands
from mcframe.core.compiler.scalars import Scalar

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, *[ctypes.c_int64] * 4)
_loaded: dict[str, Any] = {}


def cache_directory() -> Path:
    """MCFRAME_CACHE_DIR, or else a folder in NUMBA_CACHE_DIR, or else the user's cache folder."""
    if chosen := os.environ.get("MCFRAME_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir()) / "mcframe"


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
            _loaded[name] = _ENTRY(_address(name, code))
    return _loaded[name]


def _codegen() -> Any:
    from numba.core.registry import cpu_target

    return cpu_target.target_context.codegen()


@functools.cache
def toolchain() -> str:
    """All that decides the machine code, apart from the program."""
    import llvmlite
    import numba

    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    options = numba.config.OPT, numba.config.LOOP_VECTORIZE, numba.config.SLP_VECTORIZE
    versions = numba.__version__, llvmlite.__version__, sys.platform, object.__basicsize__
    return repr(
        (hashlib.sha256(b"".join(sources)).digest(), versions, options, _codegen().magic_tuple())
    )


def listing(body: list[Statement], names: dict[Any, str]) -> str:
    """The program as text that is the same in every process."""

    def named(value: Any) -> str:
        if not isinstance(value, Scalar | Buffer | Label):
            return repr(value)
        if value not in names:
            traits = [getattr(value, n, "") for n in ("dtype", "capacity", "is_input", "invariant")]
            names[value] = f"%{len(names)}{type(value).__name__}{traits}"
        return names[value]

    lines = []
    for step in body:
        head = " ".join(map(named, operands(step)))
        if isinstance(step, Op):
            lines.append(f"{named(step.result)} = {step.name} {head}")
        else:
            index = named(getattr(step, "index", None))
            lines.append(f"{index} {head} {{\n{listing(step.body, names)}\n}}")
    return "\n".join(lines)


def _object_code(body: list[Statement], name: str, hasty: bool) -> bytes:
    """With numba's passes and processor, but without its rounds for reference counts."""
    from llvmlite import binding

    from mcframe.core.compiler.lockstep.lowering import LockstepLowering
    from mcframe.core.compiler.lowering import lower

    codegen, source = _codegen(), lower(body, name, LockstepLowering)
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


def write_checked(path: Path, contents: bytes) -> None:
    """Write a cache file whole, behind its checksum. A cache that can't be written is no loss."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(hashlib.sha256(path.name.encode() + contents).digest() + contents)
        os.replace(file.name, path)


def read_checked(path: Path) -> bytes | None:
    """A cache file's contents, or None if it is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    intact = hashlib.sha256(path.name.encode() + stored[32:]).digest() == stored[:32]
    return stored[32:] if intact else None
