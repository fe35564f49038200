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


def call_address(code: llvm.IRBuilder, address: Any, *args: Any) -> Any:
    signature = llvm.FunctionType(WORD, [arg.type for arg in args])
    return code.call(code.inttoptr(address, signature.as_pointer()), args)


def _width(value: Any) -> int:
    """Operations take numbers, or vectors of one width."""
    return getattr(value.type, "count", 1)


def _lanes_of(kind: Any, width: int) -> Any:
    return llvm.VectorType(kind, width) if width > 1 else kind


def _like(value: Any, kind: Any) -> Any:
    return _lanes_of(kind, _width(value))


def _holds(value: Any, kind: Any) -> bool:
    return getattr(value.type, "element", value.type) == kind


def in_any_lane(code: llvm.IRBuilder, condition: Any) -> Any:
    lanes = llvm.IntType(_width(condition))
    return code.icmp_unsigned("!=", code.bitcast(condition, lanes), lanes(0))


def intrinsic(code: llvm.IRBuilder, name: str, *args: Any, **options: Any) -> Any:
    lanes = f"v{_width(args[0])}" if _width(args[0]) > 1 else ""
    return call(code, f"llvm.{name}.{lanes}f64", args[0].type, *args, **options)


def _to_float(code: llvm.IRBuilder, x: Any) -> Any:
    return (code.uitofp if _holds(x, BIT) else code.sitofp)(x, _like(x, DOUBLE))


def _to_int(code: llvm.IRBuilder, x: Any) -> Any:
    if _holds(x, BIT):
        return code.zext(x, _like(x, WORD))
    # NaN and huge values become the least integer, which no index guard lets through.
    fits = code.fcmp_ordered("<", intrinsic(code, "fabs", x), x.type(2.0**63))
    return code.fptosi(code.select(fits, x, x.type(-(2.0**63))), _like(x, WORD))


def _floor_divide(code: llvm.IRBuilder, a: Any, b: Any) -> Any:
    traps = code.icmp_unsigned("<=", code.add(b, WORD(1)), WORD(1))  # 0, or -1 on the least integer
    divisor = code.select(traps, WORD(1), b)
    whole, rest = code.sdiv(a, divisor), code.srem(a, divisor)
    signs_differ = code.icmp_signed("<", code.xor(rest, b), WORD(0))
    rounded_up = code.and_(code.icmp_signed("!=", rest, WORD(0)), signs_differ)
    return code.select(traps, code.neg(a), code.sub(whole, code.zext(rounded_up, WORD)))


def _shift(name: str) -> Callable[..., Any]:
    return lambda code, a, b: getattr(code, name)(a, code.and_(b, b.type(63)))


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
    "copy": lambda code, x: x,
    "neg": llvm.IRBuilder.fneg,
    "and": llvm.IRBuilder.and_,
    "or": llvm.IRBuilder.or_,
    "xor": llvm.IRBuilder.xor,
    "select": llvm.IRBuilder.select,
    "screen": llvm.IRBuilder.select,  # its derivative ignores the condition
    "rarely": _rarely,
    "to_int": _to_int,
    "to_float": _to_float,
    "bits": lambda code, x: code.bitcast(x, _like(x, WORD)),
    "from_bits": lambda code, x: code.bitcast(x, _like(x, DOUBLE)),
    **{name: _shift(name) for name in ("shl", "ashr", "lshr")},
}
_FOR_NUMBERS: dict[str, Callable[..., Any]] = {
    "expect": lambda code, *args: call(code, "llvm.expect.i1", BIT, *args),
    "quarter_turns": _quarter_turns,
    "ldexp": _ldexp,
    "floordiv": _floor_divide,
}


def emit(code: llvm.IRBuilder, name: str, args: list[Any], flags: tuple[str, ...] = ()) -> Any:
    on_floats, width = _holds(args[0], DOUBLE), _width(args[0])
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
        return code.call(_defined(code.module, name, width), args)
    if name.startswith("if_huge_"):
        return _call_if_huge(code, name.removeprefix("if_"), args)
    if width > 1:
        return _lane_by_lane(code, lambda *numbers: emit(code, name, [*numbers]), *args)
    if name in _FOR_NUMBERS:
        return _FOR_NUMBERS[name](code, *args)
    function = declared(code.module, name.removeprefix("libm_"), DOUBLE, *[DOUBLE] * len(args))
    return code.call(_pure(function), args)


def _lane_by_lane(code: llvm.IRBuilder, function: Callable[..., Any], *vectors: Any) -> Any:
    lanes = [WORD(i) for i in range(_width(vectors[0]))]
    numbers = [function(*(code.extract_element(v, lane) for v in vectors)) for lane in lanes]
    result = _like(vectors[0], numbers[0].type)(None)
    for lane, number in zip(lanes, numbers, strict=True):
        result = code.insert_element(result, number, lane)
    return result


def _pure(function: llvm.Function, *attributes: str) -> llvm.Function:
    # As a plain set, because llvmlite's own `add` refuses the attributes that it doesn't know.
    set.update(function.attributes, ("readnone", "nounwind", "willreturn", *attributes))
    return function


def _call_if_huge(code: llvm.IRBuilder, name: str, args: list[Any]) -> Any:
    function, before, x = _if_huge(code.module, name, len(args)), code.block, args[0]
    if _width(x) == 1:
        return code.call(function, args)
    with code.if_then(_any_is_huge(code, x), likely=False):  # a call would spill every register
        found = code.call(code.module.globals[f"{function.name}.{_width(x)}"], args)
    result = code.phi(x.type)
    result.add_incoming(x, before)
    result.add_incoming(found, found.parent)
    return result


def _any_is_huge(code: llvm.IRBuilder, x: Any) -> Any:
    return in_any_lane(code, code.fcmp_ordered(">", intrinsic(code, "fabs", x), x.type(HUGE)))


def _if_huge(module: llvm.Module, name: str, arity: int) -> llvm.Function:
    """A call that applies a slow definition if its first argument is beyond HUGE, or returns that.

    A loop with a call in it vectorises only if the callee names vector variants of itself.
    """
    label = f"if_{name}_{module.name}"  # or else a hasty program's copy would serve later ones
    if label in module.globals:
        return module.globals[label]
    with _when_any_is_huge(module, label, 1, arity) as (code, args):
        scalar = code.function
        code.ret(code.call(_defined(module, name), args))
    for width in _VECTOR_WIDTHS:
        with _when_any_is_huge(module, f"{label}.{width}", width, arity) as (code, args):
            code.ret(_lane_by_lane(code, lambda *lane, code=code: code.call(scalar, lane), *args))
    variants = ",".join(f"_ZGV_LLVM_N{n}{'v' * arity}_{label}({label}.{n})" for n in _VECTOR_WIDTHS)
    return _pure(scalar, f'"vector-function-abi-variant"="{variants}"')


@contextmanager
def _when_any_is_huge(
    module: llvm.Module, label: str, width: int, arity: int
) -> Iterator[tuple[Any, Any]]:
    kind = _lanes_of(DOUBLE, width)
    function = _pure(declared(module, label, kind, *[kind] * arity), "noinline")
    function.linkage = "weak_odr"  # kept, though nothing calls it until loops have been vectorised
    code, x = llvm.IRBuilder(function.append_basic_block()), function.args[0]
    with code.if_then(_any_is_huge(code, x), likely=False):
        yield code, function.args
    code.ret(x)


def _defined(module: llvm.Module, name: str, width: int = 1) -> llvm.Function:
    """An elementary function, as straight-line code that is inlined and so vectorises."""
    label, kind = f"elementary.{name}.{width}", _lanes_of(DOUBLE, width)
    if label in module.globals:
        return module.globals[label]
    definition = elementary.DEFINITIONS[name]
    args = [Scalar(float) for _ in inspect.signature(definition).parameters]
    function = declared(module, label, kind, *[kind] * len(args))
    function.linkage = "internal"
    function.attributes.add("alwaysinline")
    with ir.building(ir.Builder()) as staged:
        result = definition(*args)
    code = llvm.IRBuilder(function.append_basic_block())
    values = dict(zip(args, function.args, strict=True))
    steps: list[Any] = staged.prologue + staged.body
    for op in steps:
        operands = [
            values[a] if isinstance(a, Scalar) else _lanes_of(TYPES[dtype_of(a)], width)(a)
            for a in op.args
        ]
        values[op.result] = emit(code, op.name, operands)
    code.ret(values[result])
    return function
