"""The log-likelihood of some transitions, and its gradient, as functions of the free fields."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable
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
RELATIVE_STEPS = np.logspace(-5, 7, 5)  # of a difference: the first that rounding doesn't swallow


class Rows(NamedTuple):
    """A row for each transition. The scores are the terms' gradients; for the rest, see `Term`."""

    terms: np.ndarray
    scores: np.ndarray
    residuals: np.ndarray
    log_scales: np.ndarray
    steps: np.ndarray


@attrs.frozen(eq=False)
class Evaluation:
    theta: np.ndarray
    value: float  # -inf where there is none
    gradient: np.ndarray
    _rows: Callable[[], Rows]

    @functools.cached_property
    def rows(self) -> Rows:
        """Fetched on demand, since copying them costs more than computing them does."""
        return self._rows()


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
    _filled_for: Any = attrs.field(default=None, init=False)  # the table's latest (theta, y)
    _is_direct: bool | None = attrs.field(default=None, init=False)

    def __attrs_post_init__(self) -> None:
        count, theta = len(self.data), self.parameters.start
        columns = {name: getattr(self.data, name).copy() for name in ("t", "x", "dt", "y")}
        shapes = [(count,), (count, len(theta)), self.data.x.shape, (count,), (count,)]
        columns |= dict(zip(Rows._fields, map(np.empty, shapes), strict=True))
        self._table = State.wrapping(columns, free_axes=1)
        self._point = State(theta=theta, value=0.0, gradient=theta)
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
        request = theta, y
        try:
            if not self.accepts(theta):
                return None
            self._fill(request)
        except REFUSALS as error:
            self.refusal = error
            return None
        value, gradient = float(self._point.value), self._point.gradient.copy()
        value = value if math.isfinite(value + gradient.sum()) else -math.inf
        return Evaluation(theta, value, gradient, functools.partial(self._rows, request))

    def _rows(self, request: Any) -> Rows:
        if self._filled_for is not request:
            self._fill(request)
        return Rows(*(getattr(self._table, name).copy() for name in Rows._fields))

    def _fill(self, request: Any) -> None:
        theta, y = request
        self._filled_for = None  # in case this fails half way
        self._table.y = self.data.y if y is None else y
        if self._is_direct is None:
            self._is_direct = self._reads_fields_directly(theta)
        if self._is_direct:
            self._run(self._program, theta)
        else:
            scores = np.column_stack([self._difference(theta, j) for j in range(len(theta))])
            self._run(self._bound(theta), theta)
            self._table.scores, self._point.gradient = scores, scores.sum(axis=0)
        self._filled_for = request

    def _reads_fields_directly(self, theta: np.ndarray) -> bool | None:
        """False if the constructor derives other attributes from them, which autodiff can't see.

        None if that can't be told here.
        """
        count = min(len(self.data), 64)
        for shift in (1e-3, -1e-3):
            moved = theta + shift * np.where(theta, theta, 1) * np.linspace(1, 2, len(theta))
            with contextlib.suppress(*REFUSALS):
                rebuilt = self._terms(self._bound(moved), moved, count)
                if np.isfinite(rebuilt).any():
                    direct = self._terms(self._program, moved, count)
                    return np.array_equal(direct, rebuilt, equal_nan=True)
        return None

    def _difference(self, theta: np.ndarray, j: int) -> np.ndarray:
        """The terms' slopes, from both sides unless the class refuses one."""
        for step in RELATIVE_STEPS * (abs(theta[j]) or 1.0):
            sides: dict[float, np.ndarray] = {}
            for side in (step, -step, 0.0):
                moved = theta + side * (np.arange(len(theta)) == j)
                with contextlib.suppress(*REFUSALS if side else ()):
                    if len(sides) < 2:
                        sides[side] = self._terms(self._bound(moved), moved)
            ahead, behind = max(sides), min(sides)
            if not abs(change := sides[ahead] - sides[behind]).max() < 1e-8:
                break
        return change / (ahead - behind)

    def _bound(self, theta: np.ndarray) -> Program:
        sde, slices = self.coefficients(theta), self.parameters.slices
        return Program(_evaluate, self._table, self._point, sde, self.method, slices, counters=1)

    def _terms(self, program: Program, theta: np.ndarray, count: int | None = None) -> np.ndarray:
        self._run(program, theta, count)
        return self._table.terms[:count].copy()

    def _run(self, program: Program, theta: np.ndarray, count: int | None = None) -> None:
        self._point.theta = theta
        program(count or len(self.data))


def _evaluate(
    table: State, point: State, sde: Coefficients, method: Method, slices: Any, count: int
) -> None:
    for i in range(count):
        _evaluate_row(table[i], point.theta, sde, method, slices)
    # Summing in the loop above would keep it from vectorising.
    point.value = np.sum(table.terms)
    point.gradient = np.sum(table.scores.reshape(-1, len(point.theta)), axis=0)


def _evaluate_row(row: State, theta: Any, sde: Coefficients, method: Method, slices: Any) -> None:
    def log_density(theta: Any) -> Any:
        term = method.term(_with_fields(sde, slices, theta), row.t, row.x, row.dt, row.y)
        return term.log_density, (term.residual, term.log_scale, term.steps)

    (row.terms, extra), row.scores = value_and_gradient(log_density, theta, has_extra=True)
    row.residuals, row.log_scales, row.steps = extra


def _with_fields(sde: Coefficients, slices: dict[str, slice], theta: Any) -> Coefficients:
    model = as_written(sde.model)
    fields = {name: _shaped(theta[part], getattr(model, name)) for name, part in slices.items()}
    return replaced(sde, model=as_ito(replaced(model, **fields)))


def _shaped(values: Any, like: Any) -> Any:
    return values.reshape(np.shape(like)) if np.ndim(like) else values[0]
