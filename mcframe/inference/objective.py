"""The log-likelihood of some transitions, and its gradient, as functions of the free fields."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.autodiff import value_and_gradient
from mcframe.core.compiler import Program
from mcframe.core.components import cleaned, replaced
from mcframe.core.state import State
from mcframe.inference.densities import Method
from mcframe.inference.parameters import Parameters
from mcframe.inference.transitions import Transitions
from mcframe.sde.calculus import as_ito, as_written
from mcframe.sde.coefficients import Coefficients

REFUSALS = (ValueError, ArithmeticError)  # what a class raises for values that make no sense
RELATIVE_STEP = 1e-5  # of a central difference


class Evaluation(NamedTuple):
    """The arrays after `gradient` have a row for each transition. See `Term` for the last three."""

    theta: np.ndarray
    value: float  # -inf where there is none
    gradient: np.ndarray
    terms: np.ndarray
    scores: np.ndarray  # the terms' gradients
    residuals: np.ndarray
    log_scales: np.ndarray
    steps: np.ndarray


@attrs.define(eq=False)
class Objective:
    sde: Coefficients  # at the start
    parameters: Parameters
    data: Transitions
    method: Method
    refusal: Exception | None = attrs.field(default=None, init=False)  # the class's latest
    _table: State = attrs.field(init=False)
    _point: State = attrs.field(init=False)
    _program: Program = attrs.field(init=False)
    _is_direct: bool | None = attrs.field(default=None, init=False)

    def __attrs_post_init__(self) -> None:
        count, theta = len(self.data), self.parameters.start
        columns = {name: getattr(self.data, name).copy() for name in ("t", "x", "dt", "y")}
        columns |= {name: np.empty(count) for name in ("term", "log_scale", "steps")}
        columns |= {"score": np.empty((count, len(theta))), "residual": np.empty_like(self.data.x)}
        self._table, self._point = State.wrapping(columns, free_axes=1), State(theta=theta)
        self._program = self._bound(theta)

    def using(self, method: Method) -> Objective:
        return attrs.evolve(self, method=method)

    def coefficients(self, theta: np.ndarray) -> Coefficients:
        return attrs.evolve(self.sde, model=as_ito(cleaned(self.parameters.built(theta))))

    def warn_if_interpreted(self) -> None:
        self._program.warn_if_interpreted()

    def accepts(self, theta: np.ndarray) -> bool:
        """Whether the values are within the bounds, and pass the class's own checks."""
        if not ((self.parameters.lower <= theta) & (theta <= self.parameters.upper)).all():
            return False
        try:
            self.parameters.built(theta).check(self.data.x[0])
        except REFUSALS as error:
            self.refusal = error
            return False
        return True

    def at(self, theta: np.ndarray, y: np.ndarray | None = None) -> Evaluation | None:
        """None for values that are refused. `y` stands in for the data's."""
        self._table.y = self.data.y if y is None else y
        try:
            return self._evaluated(theta) if self.accepts(theta) else None
        except REFUSALS as error:
            self.refusal = error
            return None

    def _evaluated(self, theta: np.ndarray) -> Evaluation:
        if self._is_direct is None:
            self._is_direct = self._reads_fields_directly()
        if self._is_direct:
            terms = self._terms(self._program, theta)
            scores = self._table.score.copy()
        else:
            scores = np.column_stack([self._difference(theta, j) for j in range(len(theta))])
            terms = self._terms(self._bound(theta), theta)
        value, gradient = float(terms.sum()), np.einsum("ij->j", scores)
        value = value if math.isfinite(value + gradient.sum()) else -math.inf
        rest = (self._table.residual, self._table.log_scale, self._table.steps)
        return Evaluation(theta, value, gradient, terms, scores, *map(np.copy, rest))

    def _reads_fields_directly(self) -> bool:
        """False if the constructor derives other attributes from them, which autodiff can't see."""
        start, count = self.parameters.start, min(len(self.data), 64)
        for shift in (1e-3, -1e-3):
            theta = start + shift * np.where(start, start, 1) * np.linspace(1, 2, len(start))
            try:
                rebuilt = self._terms(self._bound(theta), theta, count)
            except REFUSALS:
                continue
            direct = self._terms(self._program, theta, count)
            return np.array_equal(direct, rebuilt, equal_nan=True) and np.isfinite(direct).any()
        return False

    def _difference(self, theta: np.ndarray, j: int) -> np.ndarray:
        """The terms' slopes, from both sides unless the class refuses one."""
        step = RELATIVE_STEP * (max(abs(theta[j]), 1e-3 * abs(self.parameters.start[j])) or 1.0)
        sides = []
        for side in (step, -step, 0.0):
            moved = theta + side * (np.arange(len(theta)) == j)
            try:
                sides.append((side, self._terms(self._bound(moved), moved)))
            except REFUSALS:
                if len(sides) == 0 and side < 0:
                    raise
            if len(sides) == 2:
                break
        (first, ahead), (second, behind) = sides
        return (ahead - behind) / (first - second)

    def _bound(self, theta: np.ndarray) -> Program:
        sde, slices = self.coefficients(theta), self.parameters.slices
        return Program(_evaluate, self._table, self._point, sde, self.method, slices, counters=1)

    def _terms(self, program: Program, theta: np.ndarray, count: int | None = None) -> np.ndarray:
        self._point.theta = theta
        program(count or len(self.data))
        return self._table.term[:count].copy()


def _evaluate(
    table: State, point: State, sde: Coefficients, method: Method, slices: Any, count: int
) -> None:
    for i in range(count):
        _evaluate_row(table[i], point.theta, sde, method, slices)


def _evaluate_row(row: State, theta: Any, sde: Coefficients, method: Method, slices: Any) -> None:
    def log_density(theta: Any) -> Any:
        term = method.term(_with_fields(sde, slices, theta), row.t, row.x, row.dt, row.y)
        return term.log_density, (term.residual, term.log_scale, term.steps)

    (row.term, extra), row.score = value_and_gradient(log_density, theta, has_extra=True)
    row.residual, row.log_scale, row.steps = extra


def _with_fields(sde: Coefficients, slices: dict[str, slice], theta: Any) -> Coefficients:
    model = as_written(sde.model)
    fields = {name: _shaped(theta[part], getattr(model, name)) for name, part in slices.items()}
    return replaced(sde, model=as_ito(replaced(model, **fields)))


def _shaped(values: Any, like: Any) -> Any:
    return values.reshape(np.shape(like)) if np.ndim(like) else values[0]
