"""Numbers whose values are known only when the program runs, and arithmetic on them.

Every function here takes staged scalars and Python numbers alike, and folds constants.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mcframe.core.compiler import ir, spans
from mcframe.core.compiler.ir import Buffer, Op, Unsupported, builder
from mcframe.core.compiler.spans import Span

UNROLLED = 8  # loops of a fixed length up to this one are written out
COMPILED_IN = 16  # lengths of states up to this one are fixed, so that they live in registers


class Scalar:
    """A float, int or bool. `==` compares identity; use `equal` for values.

    An `invariant` scalar depends on the inputs alone. An integer's `span`, where known, gives
    its least and greatest value from the inputs, which proves indices to be in range.
    """

    __slots__ = ("dtype", "invariant", "span")
    __array_ufunc__ = None

    def __init__(self, dtype: type, invariant: bool = False, span: Span | None = None) -> None:
        self.dtype, self.invariant, self.span = dtype, invariant, span

    def __bool__(self) -> bool:
        raise Unsupported("this needs a value that is known before the run")

    def __index__(self) -> int:
        return specialise(self)


def is_number(value: Any) -> bool:
    return isinstance(value, Scalar | int | float)


def dtype_of(value: Any) -> type:
    if isinstance(value, Scalar):
        return value.dtype
    for dtype in (bool, int, float):
        if isinstance(value, dtype):
            return dtype
    raise Unsupported(f"a number is needed, not {ir.kind_name(value)}")


def widest(*dtypes: type) -> type:
    return float if float in dtypes else int if int in dtypes else bool


def is_invariant(value: Any) -> bool:
    return not isinstance(value, Scalar) or value.invariant


def operation(name: str, dtype: type, *args: Any, span: Span | None = None) -> Scalar:
    """Emit a pure operation: once, ahead of everything, if it depends on the inputs alone."""
    if not all(map(is_invariant, args)):
        return ir.emit(name, *args, result=Scalar(dtype, span=span))
    program, key = builder(), key_of(name, args)
    if key not in program.invariants:
        program.invariants[key] = Scalar(dtype, True, span)
        program.prologue.append(Op(name, args, program.invariants[key]))
    return program.invariants[key]


def key_of(name: str, args: tuple[Any, ...]) -> tuple[Any, ...]:
    # repr keeps 1 from 1.0, and 0.0 from -0.0
    return (name, *(repr(arg) if isinstance(arg, int | float) else arg for arg in args))


def cast(value: Any, dtype: type) -> Any:
    source = dtype_of(value)
    if not isinstance(value, Scalar):
        return dtype(value)
    if source is dtype:
        return value
    if dtype is bool:
        return not_equal(value, 0)
    return operation(f"to_{dtype.__name__}", dtype, value)


def promoted(*values: Any, at_least: type = int) -> list[Any]:
    dtype = widest(at_least, *map(dtype_of, values))
    return [cast(value, dtype) for value in values]


# What is known before the run


def span_of(value: Any) -> Span | None:
    return value.span if isinstance(value, Scalar) else lambda _: (value, value)


def _combined_span(combine: Callable[[int, int], int], a: Any, b: Any) -> Span | None:
    return spans.combined(combine, span_of(a), span_of(b)) if dtype_of(a) is int else None


def proved(relation: Callable[[int, int], bool], a: Any, b: Any) -> bool:
    """Whether a relation among <, <=, == holds for certain, given these inputs."""
    if not isinstance(a, Scalar) and not isinstance(b, Scalar):
        return relation(a, b)
    span = _combined_span(relation, a, b)
    if span is None:
        return False
    key = relation, *(value.span if isinstance(value, Scalar) else value for value in (a, b))
    return builder().inputs.observe(lambda values: span(values)[0], key)


def known_value(value: Any) -> Callable[[list[Any]], int] | None:
    """How to get an integer from the inputs, if they determine it."""
    span = span_of(value) if is_invariant(value) else None
    if span is None or not builder().inputs.observe(lambda v: operator.eq(*span(v)), span):
        return None
    return lambda values: span(values)[0]


def specialise(value: Any) -> int:
    """An integer as a constant. The program then serves only inputs that give the same one."""
    if not isinstance(value, Scalar):
        return operator.index(value)
    getter = known_value(value)
    if getter is None:
        raise Unsupported("this needs an integer that is known before the run")
    return builder().inputs.observe(getter)


# Arithmetic


def _binary(name: str, fold: Callable[..., Any], a: Any, b: Any, monotone: bool = False) -> Any:
    if not isinstance(a, Scalar) and not isinstance(b, Scalar):
        return fold(a, b)
    span = _combined_span(fold, a, b) if monotone else None
    return operation(name, dtype_of(a), a, b, span=span)


def _is(value: Any, integer: int) -> bool:
    return type(value) is int and value == integer


def add(a: Any, b: Any) -> Any:
    a, b = promoted(a, b)
    return b if _is(a, 0) else a if _is(b, 0) else _binary("add", operator.add, a, b, True)


def subtract(a: Any, b: Any) -> Any:
    a, b = promoted(a, b)
    return a if _is(b, 0) else _binary("sub", operator.sub, a, b, True)


def multiply(a: Any, b: Any) -> Any:
    a, b = promoted(a, b)
    if _is(a, 0) or _is(b, 0):
        return 0
    return b if a == 1 else a if b == 1 else _binary("mul", operator.mul, a, b, True)


def divide(a: Any, b: Any) -> Any:
    a, b = promoted(a, b, at_least=float)
    with np.errstate(all="ignore"):
        return _binary("div", lambda p, q: float(np.float64(p) / q), a, b)


def divide_with_remainder(a: Any, b: Any) -> tuple[Any, Any]:
    """Python's `divmod`, which rounds towards minus infinity."""
    a, b = promoted(a, b)
    if not isinstance(a, Scalar) and not isinstance(b, Scalar):
        return divmod(a, b)
    if dtype_of(a) is int:
        return _divide_integers(a, b)
    rest = operation("fmod", float, a, b)
    whole = operation("rint", float, (a - rest) / b)
    wrong_side = not_equal(rest, 0) & not_equal(less(rest, 0), less(b, 0))
    whole, rest = select(wrong_side, subtract(whole, 1), whole), select(wrong_side, rest + b, rest)
    return select(equal(b, 0), a / b, whole), operation("copysign", float, rest, b)


def _divide_integers(a: Any, b: Any) -> tuple[Scalar, Scalar]:
    whole_span = rest_span = None
    if proved(operator.lt, 0, b):
        whole_span = _combined_span(operator.floordiv, a, b)
        known = is_invariant(a) and is_invariant(b) and known_value(a) and known_value(b)
        rest_span = _combined_span(operator.mod, a, b) if known else spans.below(span_of(b))
    else:
        ir.guard(not_equal(b, 0), ZeroDivisionError, "integer division by zero")
    whole = operation("floordiv", int, a, b, span=whole_span)
    return whole, operation("sub", int, a, whole * b, span=rest_span)


def power(a: Any, b: Any) -> Any:
    if not isinstance(b, Scalar):
        if not isinstance(a, Scalar) and (a > 0 or _is(b, abs(b))):
            return a**b
        if b == 0.5:
            return operation("sqrt", float, cast(a, float))
        if abs(b) <= 16 and b == int(b):
            base = promoted(a, b, at_least=float if b < 0 else int)[0]
            result = _repeated_product(base, abs(int(b)))
            return divide(1, result) if b < 0 else result
    return operation("pow", float, *promoted(a, b, at_least=float))


def _repeated_product(base: Any, times: int) -> Any:
    if times == 0:
        return cast(1, dtype_of(base))
    half = _repeated_product(base, times // 2)
    return half * half * base if times % 2 else half * half


def negative(a: Any) -> Any:
    if not isinstance(a, Scalar):
        return -a
    return operation("neg", float, a) if a.dtype is float else subtract(0, a)


def absolute(a: Any) -> Any:
    if not isinstance(a, Scalar):
        return abs(a)
    return operation("fabs", float, a) if a.dtype is float else larger(a, negative(a))


def _comparison(name: str, fold: Callable[..., bool]) -> Callable[[Any, Any], Any]:
    def compare(a: Any, b: Any) -> Any:
        if not isinstance(a, Scalar) and not isinstance(b, Scalar):
            return fold(a, b)
        return operation(name, bool, *promoted(a, b))

    return compare


less, less_equal = _comparison("<", operator.lt), _comparison("<=", operator.le)
greater, greater_equal = _comparison(">", operator.gt), _comparison(">=", operator.ge)
equal, not_equal = _comparison("==", operator.eq), _comparison("!=", operator.ne)


def _bitwise(name: str, fold: Callable[..., Any], at_least: type) -> Callable[[Any, Any], Any]:
    def combine(a: Any, b: Any) -> Any:
        a, b = promoted(a, b, at_least=at_least)
        if dtype_of(a) is float:
            raise Unsupported("bitwise operators need integers")
        return _binary(name, fold, a, b)

    return combine


bit_and, bit_or = _bitwise("and", operator.and_, bool), _bitwise("or", operator.or_, bool)
bit_xor = _bitwise("xor", operator.xor, bool)
shift_left = _bitwise("shl", operator.lshift, int)
shift_right = _bitwise("ashr", operator.rshift, int)
shift_in_zeros = _bitwise("lshr", lambda a, b: (a % 2**64) >> b, int)


def invert(a: Any) -> Any:
    return bit_xor(a, True if dtype_of(a) is bool else -1)


def select(condition: Any, a: Any, b: Any, span: Span | None = None) -> Any:
    """`a if condition else b`, with both computed."""
    a, b = promoted(a, b, at_least=bool)
    if not isinstance(condition, Scalar):
        return a if condition else b
    return operation("select", dtype_of(a), cast(condition, bool), a, b, span=span)


def larger(a: Any, b: Any) -> Any:
    """Python's `max`, which keeps the first unless the second is greater."""
    return select(greater(b, a), b, a, _combined_span(max, *promoted(a, b)))


def smaller(a: Any, b: Any) -> Any:
    return select(less(b, a), b, a, _combined_span(min, *promoted(a, b)))


BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "add": add,
    "sub": subtract,
    "mul": multiply,
    "truediv": divide,
    "floordiv": lambda a, b: divide_with_remainder(a, b)[0],
    "mod": lambda a, b: divide_with_remainder(a, b)[1],
    "pow": power,
    "and": bit_and,
    "or": bit_or,
    "xor": bit_xor,
    # The machine takes a count modulo 64.
    "lshift": lambda a, b: select(less(b, 64), shift_left(a, b), 0),
    "rshift": lambda a, b: shift_right(a, smaller(b, 63)),
    "lt": less,
    "le": less_equal,
    "gt": greater,
    "ge": greater_equal,
}
UNARY: dict[str, Callable[[Any], Any]] = {"neg": negative, "abs": absolute, "invert": invert}


def define_operators(cls: type, apply: Callable[..., Any]) -> None:
    """Give a class Python's operators, each as `apply(scalar function, *operands)`."""
    for name, binary in BINARY.items():
        setattr(cls, f"__{name}__", lambda a, b, f=binary: apply(f, a, b))
        setattr(cls, f"__r{name}__", lambda a, b, f=binary: apply(f, b, a))
    for name, unary in UNARY.items():
        setattr(cls, f"__{name}__", lambda a, f=unary: apply(f, a))


define_operators(Scalar, lambda f, *args: f(*args) if all(map(is_number, args)) else NotImplemented)


# Memory and loops


def load(buffer: Buffer, offset: Any = 0) -> Any:
    program = builder()
    if buffer in program.stale:
        raise Unsupported("this array may have been changed under another name; use .copy()")
    if buffer.is_input and not buffer.writable and program.hoists_loads:
        return operation("load", buffer.dtype, buffer, offset, span=buffer.span)
    return ir.emit("load", buffer, offset, result=Scalar(buffer.dtype, span=buffer.span))


def store(buffer: Buffer, offset: Any, value: Any) -> None:
    ir.emit("store", buffer, offset, cast(value, buffer.dtype))


class Variable:
    """A scalar that can be assigned again."""

    def __init__(self, initial: Any) -> None:
        self.buffer = Buffer(dtype_of(initial), 1)
        self.value = initial

    @property
    def value(self) -> Any:
        return load(self.buffer)

    @value.setter
    def value(self, value: Any) -> None:
        store(self.buffer, 0, value)


def loop_index(count: Any) -> Scalar:
    return Scalar(int, span=None if count == ir.FOREVER else spans.below(span_of(count)))


def is_short(count: Any) -> bool:
    """Whether `loop` repeats its body. UNROLLED entries fill a vector, unless paths already do."""
    if isinstance(count, Scalar):
        return False
    return count < UNROLLED or (count == UNROLLED and builder().inputs.has_fixed_state)


def loop(count: Any) -> Iterator[Any]:
    """Stage `for i in range(count)`. The body must run to its end: no `break` or `return`."""
    if is_short(count):
        yield from range(count)
        return
    program, statement = builder(), ir.Loop(loop_index(count), count, [])
    outer, program.body = program.body, statement.body
    yield statement.index
    # No try/finally: an abandoned generator is closed late, when the builder has moved on.
    program.body = outer
    statement.elementwise = all(isinstance(step, Op) for step in statement.body)
    outer.append(statement)
