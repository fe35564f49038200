"""NumPy's functions as numba compiles them, behind a C interface, and kept on disk.

`entry(room, *operands, *outputs)` takes each operand as an address and its lengths, and each output
as two addresses, for its entries and for its shape. It returns the room that the largest result
needs, or -1 if the function raised an exception.
"""

from __future__ import annotations

import functools
import hashlib
import importlib
import json
import sys
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mcframe.core.compiler import cache, machine
from mcframe.core.compiler.ir import Unsupported

DTYPES = {"float": float, "int": int, "bool": bool}


class Kind(NamedTuple):
    dtype: str
    ndim: int
    is_view: bool = False


class Routine(NamedTuple):
    address: int
    results: list[Kind]
    gives_tuple: bool
    library: Any  # owns the machine code


def routine(module: str, name: str, arguments: str, operands: tuple[Kind, ...]) -> Routine:
    """`module.name(arguments)`, where the text names its operands x0, x1 and so on."""
    found = _loaded(module, name, arguments, operands)
    if found is None:
        raise Unsupported(f"neither mcframe nor numba compiles this call of {module}.{name}")
    return found


@functools.cache
def _loaded(module: str, name: str, arguments: str, operands: tuple[Kind, ...]) -> Routine | None:
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.registry import cpu_target

    versions = machine.toolchain(), np.__version__, sys.version, Path(__file__).read_bytes()
    key = hashlib.sha256(repr((versions, module, name, arguments, operands)).encode())
    path = cache.cache_directory() / f"routine_{key.hexdigest()[:32]}"
    with global_compiler_lock:
        if (contents := cache.read_checked(path)) is None:
            function = getattr(importlib.import_module(module), name)
            facts, library = _compiled(function, arguments, operands)
            if library is None or not library.has_dynamic_globals:  # addresses in this process
                code = machine.serialised(library) if library else b""
                cache.write_checked(path, json.dumps(facts).encode() + b"\n" + code)
        else:
            header, _, code = contents.partition(b"\n")
            if facts := json.loads(header):
                cpu_target.target_context.refresh()  # defines the symbols of numba's run time
                library = machine.unserialised(path.name, code)
        if facts is None:
            return None
        symbol, results, gives_tuple = facts
        address = library.get_pointer_to_function(symbol)
        return Routine(address, [Kind(*kind) for kind in results], gives_tuple, library)


def _compiled(function: Any, arguments: str, operands: tuple[Kind, ...]) -> tuple[Any, Any]:
    """The entry's symbol and what it gives, with its library; or None twice."""
    import numba
    from numba.core.errors import NumbaError, NumbaWarning

    names = ", ".join(f"x{i}" for i in range(len(operands)))
    scope = {"function": function, "np": np, "carray": numba.carray, "__name__": __name__}
    # Read-only arguments refuse a function that writes into them, and reveal one that gives a view.
    types = [
        numba.types.Array(_numba_type(kind), kind.ndim, "C", readonly=True)
        if kind.ndim
        else _numba_type(kind)
        for kind in operands
    ]
    with warnings.catch_warnings(action="ignore", category=NumbaWarning):
        try:
            exec(f"def evaluate({names}): return function({arguments})", scope)
            evaluate = numba.njit(tuple(types), error_model="numpy")(scope["evaluate"])
            returned = evaluate.nopython_signatures[0].return_type
            gives_tuple = isinstance(returned, numba.types.BaseTuple)
            results = [_kind_of(part) for part in (returned if gives_tuple else [returned])]
            source, parameters = _entry(operands, results, gives_tuple)
            scope |= {"evaluate": evaluate, "deliver": numba.njit(_deliver)}
            exec(source, scope)
            entry = numba.cfunc(numba.int64(*parameters))(scope["entry"])
        except (NumbaError, NotImplementedError, TypeError, ValueError):
            return None, None
    return (entry.native_name, results, gives_tuple), entry._library


def _numba_type(kind: Kind) -> Any:
    import numba

    return numba.from_dtype(np.dtype(kind.dtype))


def _kind_of(numba_type: Any) -> Kind:
    from numba import types

    is_array = isinstance(numba_type, types.Array)
    entry = numba_type.dtype if is_array else numba_type
    for name, family in {"float": types.Float, "int": types.Integer, "bool": types.Boolean}.items():
        if isinstance(entry, family):
            return (
                Kind(name, numba_type.ndim, not numba_type.mutable) if is_array else Kind(name, 0)
            )
    raise TypeError(f"{numba_type} is not an array of real numbers")


def _entry(operands: tuple[Kind, ...], results: list[Kind], gives_tuple: bool) -> tuple[str, Any]:
    """The source of the C function, and the types of its parameters."""
    from numba.types import CPointer, int64

    parameters, values, sizes = {"room": int64}, [], []
    for i, kind in enumerate(operands):
        lengths = [f"n{i}_{axis}" for axis in range(kind.ndim)]
        parameters |= {f"x{i}": CPointer(_numba_type(kind)), **dict.fromkeys(lengths, int64)}
        shape = ", ".join(lengths)
        values.append(f"carray(x{i}, ({shape},))" if shape else f"carray(x{i}, 1)[0]")
    for i, kind in enumerate(results):
        parameters |= {f"out{i}": CPointer(_numba_type(kind)), f"shape{i}": CPointer(int64)}
        result = f"result[{i}]" if gives_tuple else "result"
        sizes.append(f"deliver(np.asarray({result}), carray(out{i}, room), shape{i})")
    source = f"""def entry({", ".join(parameters)}):
        try:
            result = evaluate({", ".join(values)})
        except Exception:
            return -1
        return max(0, {", ".join(sizes)})"""
    return source, parameters.values()


def _deliver(result: np.ndarray, out: np.ndarray, shape: Any) -> int:
    lengths = (*result.shape, 0)  # numba can't index an empty tuple
    for axis in range(result.ndim):
        shape[axis] = lengths[axis]
    if result.size <= out.size:
        for i, entry in enumerate(result.flat):
            out[i] = entry
    return result.size
