"""The machine instructions behind each arithmetic operation."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir as llvm

from mcframe.core.compiler import elementary, ir
from mcframe.core.compiler.scalars import Scalar, dtype_of

DOUBLE, WORD, BYTE, BIT = llvm.DoubleType(), llvm.IntType(64), llvm.IntType(8), llvm.IntType(1)
POINTER = llvm.PointerType()
TYPES = {float: DOUBLE, int: WORD, bool: BIT}
_INTRINSICS = {"sqrt", "fabs", "copysign", "floor", "ceil", "trunc", "rint", "fma"}


def declared(module: llvm.Module, name: str, result: Any, *types: Any) -> llvm.Function:
    return module.globals.get(name) or llvm.Function(module, llvm.FunctionType(result, types), name)


def call(code: llvm.IRBuilder, name: str, result: Any, *args: Any, **options: Any) -> Any:
    function = declared(code.module, name, result, *(arg.type for arg in args))
    return code.call(function, args, **options)


def intrinsic(code: llvm.IRBuilder, name: str, *args: Any, **options: Any) -> Any:
    return call(code, f"llvm.{name}.f64", DOUBLE, *args, **options)


def _to_int(code: llvm.IRBuilder, x: Any) -> Any:
    if x.type == BIT:
        return code.zext(x, WORD)
    # NaN and huge values become the least integer, which no index guard lets through.
    fits = code.fcmp_ordered("<", intrinsic(code, "fabs", x), DOUBLE(2.0**63))
    return code.fptosi(code.select(fits, x, DOUBLE(-(2.0**63))), WORD)


def _floor_divide(code: llvm.IRBuilder, a: Any, b: Any) -> Any:
    traps = code.icmp_unsigned("<=", code.add(b, WORD(1)), WORD(1))  # 0, or -1 on the least integer
    divisor = code.select(traps, WORD(1), b)
    whole, rest = code.sdiv(a, divisor), code.srem(a, divisor)
    signs_differ = code.icmp_signed("<", code.xor(rest, b), WORD(0))
    rounded_up = code.and_(code.icmp_signed("!=", rest, WORD(0)), signs_differ)
    return code.select(traps, code.neg(a), code.sub(whole, code.zext(rounded_up, WORD)))


def _shift(name: str) -> Callable[..., Any]:
    return lambda code, a, b: getattr(code, name)(a, code.and_(b, WORD(63)))


_SIMPLE: dict[str, Callable[..., Any]] = {
    "copy": lambda code, x: x,
    "neg": llvm.IRBuilder.fneg,
    "and": llvm.IRBuilder.and_,
    "or": llvm.IRBuilder.or_,
    "xor": llvm.IRBuilder.xor,
    "select": llvm.IRBuilder.select,
    "fmod": llvm.IRBuilder.frem,
    "floordiv": _floor_divide,
    "to_int": _to_int,
    "to_float": lambda code, x: (code.uitofp if x.type == BIT else code.sitofp)(x, DOUBLE),
    "bits": lambda code, x: code.bitcast(x, WORD),
    "from_bits": lambda code, x: code.bitcast(x, DOUBLE),
    **{name: _shift(name) for name in ("shl", "ashr", "lshr")},
}


def emit(code: llvm.IRBuilder, name: str, args: list[Any], flags: tuple[str, ...] = ()) -> Any:
    on_floats = args[0].type == DOUBLE
    if name in _SIMPLE:
        return _SIMPLE[name](code, *args)
    if name in ("add", "sub", "mul", "div"):
        return getattr(code, f"f{name}" if on_floats else name)(*args, flags=flags)
    if name in ("<", "<=", ">", ">=", "==", "!="):
        floats = code.fcmp_unordered if name == "!=" else code.fcmp_ordered
        return (floats if on_floats else code.icmp_signed)(name, *args)
    if name in _INTRINSICS:
        return intrinsic(code, name, *args)
    if name in elementary.DEFINITIONS:
        return code.call(_defined(code.module, name), args)
    function = declared(code.module, name.removeprefix("libm_"), DOUBLE, *[DOUBLE] * len(args))
    function.attributes.add("readnone")
    function.attributes.add("nounwind")
    return code.call(function, args)


def _defined(module: llvm.Module, name: str) -> llvm.Function:
    """An elementary function, as straight-line code that is inlined and so vectorises."""
    if f"elementary.{name}" in module.globals:
        return module.globals[f"elementary.{name}"]
    definition = elementary.DEFINITIONS[name]
    args = [Scalar(float) for _ in inspect.signature(definition).parameters]
    function = declared(module, f"elementary.{name}", DOUBLE, *[DOUBLE] * len(args))
    function.linkage = "internal"
    function.attributes.add("alwaysinline")
    with ir.building(ir.Builder()) as staged:
        result = definition(*args)
    code = llvm.IRBuilder(function.append_basic_block())
    values = dict(zip(args, function.args, strict=True))
    steps: list[Any] = staged.prologue + staged.body
    for op in steps:
        operands = [values[a] if isinstance(a, Scalar) else TYPES[dtype_of(a)](a) for a in op.args]
        values[op.result] = emit(code, op.name, operands)
    code.ret(values[result])
    return function
