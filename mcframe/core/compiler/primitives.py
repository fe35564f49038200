"""The machine instructions behind each arithmetic operation."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir as llvm

from mcframe.core.compiler import elementary, ir
from mcframe.core.compiler.elementary.trigonometry import HUGE
from mcframe.core.compiler.scalars import Scalar, dtype_of

DOUBLE, WORD, BYTE, BIT = llvm.DoubleType(), llvm.IntType(64), llvm.IntType(8), llvm.IntType(1)
POINTER = llvm.PointerType()
TYPES = {float: DOUBLE, int: WORD, bool: BIT}
_INTRINSICS = {"sqrt", "fabs", "copysign", "floor", "ceil", "trunc", "rint", "fma"}
_VECTOR_WIDTHS = 2, 4, 8
_TWO_OVER_PI = int(  # times 2**1162
    "28be60db9391054a7f09d5f47d4d377036d8a5664f10e4107f9458eaf7aef1586dc91b8e9"
    "09374b801924bba827464873f877ac72c4a69cfba208d7d4baed1213a671c09ad17df904e"
    "64758e60d4ce7d272117e2ef7e4a0ec7fe25fff7816603fbcbc462d6829b47db4d9fb3c9f"
    "2c26dd3d18fd9a797fa8b5d49eeb1faf97c5ecf41ce7de294a4ba9afed7ec47e35742158",
    16,
)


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


def _rarely(code: llvm.IRBuilder, *args: Any) -> Any:
    choice, weight = code.select(*args), llvm.IntType(32)
    weights = ["branch_weights", weight(1), weight(2000)]
    choice.set_metadata("prof", code.module.add_metadata(weights))
    return choice


def _ldexp(code: llvm.IRBuilder, x: Any, exponent: Any) -> Any:
    exponent = code.trunc(exponent, llvm.IntType(32))
    return call(code, "llvm.ldexp.f64.i32", DOUBLE, x, exponent)


def _quarter_turns(code: llvm.IRBuilder, x: Any, part: llvm.Constant) -> Any:
    """The first, second or third 48 bits of x 2/pi modulo 4, for a huge x.

    Payne and Hanek (1983), "Radian reduction for trigonometric functions": the bits of 2/pi before
    a window add only whole turns, and those after it are negligible. glibc's own reduction is
    thousands of ulp off at the worst arguments.
    """
    whole, window, word = llvm.IntType(1216), llvm.IntType(192), code.bitcast(x, WORD)
    exponent = code.and_(code.lshr(word, WORD(52)), WORD(2047))
    digits = code.lshr(whole(_TWO_OVER_PI), code.zext(code.sub(WORD(2047), exponent), whole))
    size = code.or_(code.and_(word, WORD(2**52 - 1)), WORD(2**52))
    signed = code.select(code.icmp_signed("<", word, WORD(0)), code.neg(size), size)
    turns = code.mul(code.trunc(digits, window), code.sext(signed, window))
    taken = 48 * (part.constant + 1)
    piece = code.trunc(code.lshr(turns, window(192 - taken)), llvm.IntType(48))
    return code.fmul(code.uitofp(piece, DOUBLE), DOUBLE(2.0 ** (2 - taken)))


_SIMPLE: dict[str, Callable[..., Any]] = {
    "expect": lambda code, *args: call(code, "llvm.expect.i1", BIT, *args),
    "copy": lambda code, x: x,
    "neg": llvm.IRBuilder.fneg,
    "and": llvm.IRBuilder.and_,
    "or": llvm.IRBuilder.or_,
    "xor": llvm.IRBuilder.xor,
    "select": llvm.IRBuilder.select,
    "rarely": _rarely,
    "quarter_turns": _quarter_turns,
    "ldexp": _ldexp,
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
    if name.startswith("if_huge_"):
        return code.call(_if_huge(code.module, name.removeprefix("if_")), args)
    function = declared(code.module, name.removeprefix("libm_"), DOUBLE, *[DOUBLE] * len(args))
    return code.call(_pure(function), args)


def _pure(function: llvm.Function, *attributes: str) -> llvm.Function:
    # As a plain set, because llvmlite's own `add` refuses the attributes that it doesn't know.
    set.update(function.attributes, ("readnone", "nounwind", "willreturn", *attributes))
    return function


def _if_huge(module: llvm.Module, name: str) -> llvm.Function:
    """A call that applies a slow definition to arguments beyond HUGE, and returns others at once.

    A loop with a call in it vectorises only if the callee names vector variants of itself.
    """
    label = f"if_{name}"
    if label in module.globals:
        return module.globals[label]
    with _when_any_is_huge(module, label, 1) as (code, x):
        scalar = code.function
        code.ret(code.call(_defined(module, name), [x]))
    for width in _VECTOR_WIDTHS:
        with _when_any_is_huge(module, f"{label}.{width}", width) as (code, x):
            for lane in map(WORD, range(width)):
                x = code.insert_element(x, code.call(scalar, [code.extract_element(x, lane)]), lane)
            code.ret(x)
    variants = ",".join(f"_ZGV_LLVM_N{n}v_{label}({label}.{n})" for n in _VECTOR_WIDTHS)
    return _pure(scalar, f'"vector-function-abi-variant"="{variants}"')


@contextmanager
def _when_any_is_huge(module: llvm.Module, label: str, width: int) -> Iterator[tuple[Any, Any]]:
    kind, suffix = (llvm.VectorType(DOUBLE, width), f"v{width}") if width > 1 else (DOUBLE, "")
    function = _pure(declared(module, label, kind, kind), "noinline")
    function.linkage = "weak_odr"  # kept, though nothing calls it until loops have been vectorised
    code, x = llvm.IRBuilder(function.append_basic_block()), function.args[0]
    huge = code.fcmp_ordered(">", call(code, f"llvm.fabs.{suffix}f64", kind, x), kind(HUGE))
    lanes = llvm.IntType(width)
    with code.if_then(code.icmp_unsigned("!=", code.bitcast(huge, lanes), lanes(0)), likely=False):
        yield code, x
    code.ret(x)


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
