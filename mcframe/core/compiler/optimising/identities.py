"""Undoes exponentials: a log link followed by a log density would take log(exp(x)) of each datum.

A result changes as if the exponent had been rounded another way, and a product with the exponential
no longer overflows or underflows. The root in `abs(z) ** 2` is undone too.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from mcframe.core.compiler import ir
from mcframe.core.compiler.elementary import apply
from mcframe.core.compiler.elementary.arithmetic import define
from mcframe.core.compiler.elementary.logarithm import is_whole
from mcframe.core.compiler.ir import Op, Statement
from mcframe.core.compiler.scalars import Scalar, equal, not_equal, select
from mcframe.core.compiler.statements import renamed

# Beyond these, exp gives 0 or inf.
LOWEST, HIGHEST = -745.1332191019411, 709.782712893384


@define
def log_of_exp(x: Any) -> Any:
    """One operation, so that a gradient keeps no record of its two tests."""
    return select(x > HIGHEST, math.inf, select(x < LOWEST, -math.inf, x))


class _Factors(NamedTuple):
    """A value that is `other ** power * exp(sign * exponent)`, with `power` and `sign` ±1."""

    exponent: Any
    sign: int = 1
    other: Any = None
    power: int = 1

    def log(self, of_other: Any) -> Any:
        x = apply("log_of_exp", self.exponent)
        x = x if self.sign > 0 else -x
        if self.other is None:
            return x
        return x + apply("log", of_other) if self.power > 0 else x - apply("log", of_other)


def _sign_of_power(base: Any, y: Any) -> Any:
    """NaN where the power is complex."""
    of_negative = select(is_whole(0.5 * y), 1.0, select(is_whole(y), -1.0, math.nan))
    return select(base < 0, of_negative, 1.0)


def with_identities(body: list[Statement]) -> list[Statement]:
    rewriter = _Rewriter()
    body = rewriter.rewritten(body)
    return renamed(body, rewriter.names) if rewriter.names else body


class _Rewriter:
    """A rule takes an operation's arguments, and gives its result more cheaply, or else None."""

    def __init__(self) -> None:
        self.names: dict[Any, Any] = {}
        self.sources: dict[Any, Op] = {}
        self.rules: Any = {"log": self.log, "pow": self.power, ">": self.above, "mul": self.product}

    def rewritten(self, block: list[Statement]) -> list[Statement]:
        result: list[Statement] = []
        for step in block:
            if not isinstance(step, Op):
                step.body = self.rewritten(step.body)
            elif rule := self.rules.get(step.name):
                with ir.setting(body=result):
                    found = rule(*step.args)
                if found is not None:
                    self.names[step.result] = found
                    continue
            if isinstance(step, Op):
                self.sources[step.result] = step
            result.append(step)
        return result

    def _source(self, value: Any, *names: str) -> Any:
        op = self.sources.get(value)
        return op if op and op.name in names else None

    def _factors(self, value: Any) -> _Factors | None:
        if op := self._source(value, "exp"):
            return _Factors(op.args[0])
        if op := self._source(value, "mul", "div"):
            (left, right), second = op.args, 1 if op.name == "mul" else -1
            if exp := self._source(right, "exp"):
                return _Factors(exp.args[0], second, left)
            if exp := self._source(left, "exp"):
                return _Factors(exp.args[0], 1, right, second)
        return None

    def log(self, x: Any) -> Any:
        if factors := self._factors(x):
            return factors.log(factors.other)
        if choice := self._source(x, "select"):  # as where a density spares log(0)
            condition, *options = choice.args
            for i, option in enumerate(options):
                if not isinstance(options[1 - i], Scalar) and (log := self.log(option)) is not None:
                    fixed = apply("log", options[1 - i])
                    return select(condition, *((fixed, log) if i else (log, fixed)))
        return None

    def power(self, x: Any, y: Any) -> Any:
        factors = self._factors(x)
        if factors is None:
            return None
        log = factors.log(None if factors.other is None else abs(factors.other))
        exponent = log * y
        is_one = not_equal(exponent, exponent) & (equal(log, 0) | equal(y, 0))  # 0 times inf
        size = apply("exp", select(is_one, 0.0, exponent))
        return size if factors.other is None else size * _sign_of_power(factors.other, y)

    def product(self, x: Any, y: Any) -> Any:
        """The square of a modulus needs no root."""
        root = self._source(x, "hypot") if x is y else None
        return root and root.args[0] * root.args[0] + root.args[1] * root.args[1]

    def above(self, x: Any, bound: Any) -> Any:
        exp = self._source(x, "exp")
        return exp.args[0] >= LOWEST if exp and bound == 0 else None
