"""The derivative of each scalar operation. One table serves the forward and the reverse mode."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from mcframe.core.compiler.elementary import apply
from mcframe.core.compiler.elementary.statistical import digamma, psi
from mcframe.core.compiler.ir import Op, emit
from mcframe.core.compiler.scalars import Scalar, cast, dtype_of, invert, not_equal, select

_ROOT_PI, _ROOT_TWO_PI = math.sqrt(math.pi), math.sqrt(2 * math.pi)


def _share(a: Any, b: Any, first: bool) -> Any:
    """exp(a) or exp(b) as a part of their sum. Both come from one exponential and one division."""
    ahead = a > b
    small = apply("exp", select(ahead, b - a, a - b))
    return select(ahead if first else invert(ahead), 1.0, small) * (1.0 / (1.0 + small))


def _inverse_mills_ratio(x: Any, log_cdf: Any) -> Any:
    near = apply("exp", -0.5 * x * x - log_cdf) / _ROOT_TWO_PI
    return select(x < -1e3, -x - 1.0 / x, near)  # where those two terms would cancel


def _over_square_norm(top: Any, a: Any, b: Any) -> Any:
    norm = apply("hypot", a, b)
    return top / norm / norm


# The partial derivatives of y = name(a, b, c), in the order of its operands. Each names what it
# needs, so that nothing else is kept for it. A boolean says whether the operand is the result.
RULES: dict[str, tuple[Any, ...]] = {
    "copy": (1,),
    "neg": (-1,),
    "add": (1, 1),
    "sub": (1, -1),
    "mul": (lambda b: b, lambda a: a),
    "div": (lambda b: 1.0 / b, lambda b, y: -y * (1.0 / b)),
    "fma": (lambda b: b, lambda a: a, 1),
    "screen": (0, 1, 0),
    **dict.fromkeys(("select", "rarely"), (0, lambda a: a, lambda a: invert(a))),
    "fabs": (lambda a: select(a > 0, 1.0, select(a < 0, -1.0, 0.0)),),
    "copysign": (lambda a, y: apply("copysign", 1.0, a) * apply("copysign", 1.0, y), 0),
    "fmod": (1, lambda a, b, y: apply("rint", (y - a) / b)),
    "remainder": (1, lambda a, b, y: apply("rint", (y - a) / b)),
    "nextafter": (1, 0),
    "ldexp": (lambda b: apply("exp2", b), 0),
    **dict.fromkeys(("floor", "ceil", "trunc", "rint", "logb", "to_int"), (0,)),
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), (0, 0)),
    "sqrt": (lambda y: 0.5 / y,),
    "cbrt": (lambda y: 1.0 / (3.0 * y * y),),
    "pow": (lambda a, b: b * apply("pow", a, b - 1.0), lambda a, y: y * apply("log", a)),
    "pow_from_log": (lambda b, y: y * b, 0, 0, 0),  # of a base that is data
    "hypot": (lambda a, y: a / y, lambda b, y: b / y),
    "exp": (lambda y: y,),
    "log_of_exp": (1,),
    "exp2": (lambda y: y * math.log(2),),
    "expm1": (lambda a: apply("exp", a),),
    "log": (lambda a: 1.0 / a,),
    "log2": (lambda a: math.log2(math.e) / a,),
    "log10": (lambda a: math.log10(math.e) / a,),
    "log1p": (lambda a: 1.0 / (1.0 + a),),
    "logaddexp": (lambda a, b: _share(a, b, True), lambda a, b: _share(a, b, False)),
    "softplus": (lambda a: _share(a, 0.0, True),),
    "expit": (lambda a, y: y * apply("expit", -a),),
    "logit": (lambda a: 1.0 / (a * (1.0 - a)),),
    "sin": (lambda a: apply("cos", a),),
    "cos": (lambda a: -apply("sin", a),),
    "tan": (lambda y: 1.0 + y * y,),
    "asin": (lambda a: 1.0 / apply("sqrt", (1.0 - a) * (1.0 + a)),),
    "acos": (lambda a: -1.0 / apply("sqrt", (1.0 - a) * (1.0 + a)),),
    "atan": (lambda a: 1.0 / (1.0 + a * a),),
    "atan2": (lambda a, b: _over_square_norm(b, a, b), lambda a, b: -_over_square_norm(a, a, b)),
    "sinh": (lambda a: apply("cosh", a),),
    "cosh": (lambda a: apply("sinh", a),),
    "tanh": (lambda y: (1.0 - y) * (1.0 + y),),
    "asinh": (lambda a: 1.0 / apply("hypot", a, 1.0),),
    "acosh": (lambda a: 1.0 / apply("sqrt", (a - 1.0) * (a + 1.0)),),
    "atanh": (lambda a: 1.0 / ((1.0 - a) * (1.0 + a)),),
    "erf": (lambda a: 2.0 / _ROOT_PI * apply("exp", -a * a),),
    "erfc": (lambda a: -2.0 / _ROOT_PI * apply("exp", -a * a),),
    "ndtr": (lambda a: apply("exp", -0.5 * a * a) / _ROOT_TWO_PI,),
    "ndtri": (lambda y: _ROOT_TWO_PI * apply("exp", 0.5 * y * y),),
    "log_ndtr": (lambda a, y: _inverse_mills_ratio(a, y),),
    "lgamma": (lambda a: digamma(a),),
    "log_gamma": (lambda a: psi(a),),
    "log_beta": (lambda a, b: psi(a) - psi(a + b), lambda a, b: psi(b) - psi(a + b)),
    "tgamma": (lambda a, y: y * digamma(a),),
    "betaln": (
        lambda a, b: digamma(a) - digamma(a + b),
        lambda a, b: digamma(b) - digamma(a + b),
    ),
}


class _Link(Scalar):
    """The result of `without_nan`. To a second derivative it is a product, and not a choice."""

    __slots__ = ()


def _rule_of(op: Op) -> tuple[Any, ...]:
    return (0, 0, 1) if isinstance(op.result, _Link) else RULES.get(op.name, (1,) * len(op.args))


def moving_operands(op: Op) -> list[tuple[int, Scalar]]:
    """The operands that move the result, with their positions. Without a rule, all may."""
    rule = _rule_of(op)
    return [(i, arg) for i, arg in enumerate(op.args) if rule[i] != 0 and isinstance(arg, Scalar)]


def partial(op: Op, position: int, value_of: Callable[[Any], Any] = lambda value: value) -> Any:
    """The derivative of an operation's result by one operand."""
    rule = _rule_of(op)[position]
    if not callable(rule):
        return rule
    values = dict(zip("abc", op.args, strict=False), y=op.result)
    names = rule.__code__.co_varnames[: rule.__code__.co_argcount]
    return rule(*(_as_scalar(value_of(values[name])) for name in names))


def _as_scalar(value: Any) -> Scalar:
    """So that a rule divides by a constant zero as the machine does, and not as Python does."""
    return value if isinstance(value, Scalar) or value != 0 else apply("copy", value)


def chained(change: Any, slope: Any) -> Any:
    """One link of the chain rule, in which zero times anything is zero.

    The side that `np.where` doesn't choose may hold NaN, and a square root is infinitely steep
    where its argument has stopped at zero.
    """
    if dtype_of(slope) is bool:
        return select(slope, change, 0.0)
    if not isinstance(slope, Scalar) and slope != 0 and math.isfinite(slope):
        return -change if slope == -1 else change * cast(slope, float)
    return without_nan(change * slope)


def without_nan(product: Scalar) -> Scalar:
    """With +0 in its place, LLVM would forget that NaN is rare, and wait for each test."""
    return emit("rarely", not_equal(product, product), -0.0, product, result=_Link(float))
