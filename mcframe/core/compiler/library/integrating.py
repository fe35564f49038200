"""SciPy's `solve_ivp`, with its default method. It takes the same steps, so the results agree.

The pair of orders 5 and 4 is Dormand and Prince's (1980). The first step, the control of the
others and the interpolation are as in Hairer, Nørsett and Wanner (1993), section II.4 and II.6.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from mcframe.core.compiler.library.composites import compiles_only, stands_for
from mcframe.core.compiler.library.products import rolled

MOST_STEPS = 100_000  # a gradient keeps them all in memory

_TIMES = np.array([0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1])
_WEIGHTS = np.array([  # the last stage is at the step's end
    [0, 0, 0, 0, 0, 0],
    [1 / 5, 0, 0, 0, 0, 0],
    [3 / 40, 9 / 40, 0, 0, 0, 0],
    [44 / 45, -56 / 15, 32 / 9, 0, 0, 0],
    [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0],
    [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0],
    [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
])  # fmt: skip
_ERROR = np.array([-71 / 57600, 0, 71 / 16695, -71 / 1920, 17253 / 339200, -22 / 525, 1 / 40])
_BULGE = np.array([  # what the quartic interpolant adds to the cubic one
    -12715105075 / 11282082432, 0, 87487479700 / 32700410799, -10690763975 / 1880347072,
    701980252875 / 199316789632, -1453857185 / 822651844, 69997945 / 29380423,
])  # fmt: skip


class Solution(NamedTuple):
    t: Any
    y: Any  # NaN from where the solver has failed
    success: Any
    status: Any


def _size(vector: Any) -> Any:
    return math.sqrt(np.mean(vector**2))


@stands_for("scipy.integrate.solve_ivp")
def _solve_ivp(
    fun: Any,
    t_span: Any,
    y0: Any,
    method: Any = "RK45",
    t_eval: Any = None,
    *,
    args: Any = None,
    rtol: Any = 1e-3,
    atol: Any = 1e-6,
    max_step: Any = math.inf,
) -> Solution:
    compiles_only(method == "RK45" and t_eval is not None, "with t_eval, and the method RK45")
    (start, end), y, times = t_span, np.array(y0, float), np.asarray(t_eval, float)
    sign = 1.0 if end >= start else -1.0  # the loop runs forwards, in sign * time
    t, end, wanted = sign * start, sign * end, sign * times
    if np.any(wanted < t) or np.any(wanted > end) or np.any(np.diff(wanted) <= 0):
        raise ValueError("t_eval must be sorted, and lie within t_span")

    def slope(t: Any, y: Any) -> Any:
        return sign * np.asarray(fun(sign * t, y, *(() if args is None else args)), float)

    stages, path = np.zeros((7, len(y))), np.full((len(times), len(y)), math.nan)
    stages[0] = slope(t, y.copy())
    h = _first_step(slope, t, end, y, stages[0], np.add(atol, np.abs(y) * rtol))
    filled, growth = 0, 10.0
    for _ in range(MOST_STEPS):
        if not (t < end and h >= 10 * (math.nextafter(t, math.inf) - t)):
            break
        later = min(t + min(h, max_step), end)
        h, new = later - t, y
        for s in range(1, rolled(7)):  # so that the user's function is staged only once here
            new = y.copy()
            for j in range(s):
                new += h * _WEIGHTS[s, j] * stages[j]
            stages[s] = slope(t + _TIMES[s] * h, new.copy())
        error = _size(h * (_ERROR @ stages) / np.add(atol, np.maximum(abs(y), abs(new)) * rtol))
        factor = 0.9 * math.exp(-0.2 * math.log(error))
        if error < 1:
            while filled < len(times) and wanted[filled] <= later:
                path[filled] = _between((wanted[filled] - t) / h, h, y, new, stages)
                filled += 1
            t, y, h, growth, stages[0] = later, new, h * min(growth, factor), 10.0, stages[6]
        else:
            h, growth = h * max(0.2, factor), 1.0
    return Solution(times, path.T, t >= end, 0 if t >= end else -1)


@stands_for("scipy.integrate.odeint")
def _odeint(*args: Any, **options: Any) -> None:
    compiles_only(False, "as solve_ivp, with t_eval and tight tolerances")


def _first_step(slope: Any, t: Any, end: Any, y: Any, f: Any, scale: Any) -> Any:
    height, speed = _size(y / scale), _size(f / scale)
    trial = min(1e-6 if min(height, speed) < 1e-5 else 0.01 * height / speed, end - t)
    largest = max(speed, _size((slope(t + trial, y + trial * f) - f) / scale) / trial)
    return min(
        100 * trial, max(1e-6, trial * 1e-3) if largest <= 1e-15 else (0.01 / largest) ** 0.2
    )


def _between(u: Any, h: Any, y: Any, new: Any, stages: Any) -> Any:
    """The solution at the fraction u of a step."""
    rise = new - y
    early = h * stages[0] - rise
    late = rise - h * stages[6] - early
    return y + u * (rise + (1 - u) * (early + u * (late + (1 - u) * h * (_BULGE @ stages))))
