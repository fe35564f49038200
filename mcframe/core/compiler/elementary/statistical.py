"""The logs of the gamma and beta functions, digamma, and the error function."""

from __future__ import annotations

import math
from typing import Any

from mcframe.core.compiler.elementary.arithmetic import (
    apply,
    define,
    exact_product,
    fma,
    maximum,
    minimum,
    polynomial,
    rarely,
    with_sign_of,
)
from mcframe.core.compiler.scalars import equal, select, smaller

# lgamma(2 + t) / t on [-0.5, 0.5]
_NEAR_TWO = (
    0.42278433509846713, 0.32246703342411326, -0.0673523010531981,
    0.02058080842778038, -0.0073855510286719986, 0.002890510331034267,
    -0.0011927539118428156, 0.0005096695154115458, -0.00022315475400520507,
    9.945767355819498e-05, -4.49263133791557e-05, 2.0505590755833454e-05,
    -9.438715099211532e-06, 4.38470440459836e-06, -2.0439048107029915e-06,
    9.200527894968101e-07, -4.3252393445604676e-07, 2.78740805211359e-07,
    -1.321994566611799e-07,
)  # fmt: skip

# z times what Stirling's formula lacks, as a function of 1 / z**2, from z = 7.5 on
_STIRLING = (
    0.08333333333333326, -0.002777777777459096, 0.0007936505833662055,
    -0.0005951870494789159, 0.0008360907821978846, -0.0016209110012943666,
)  # fmt: skip

# sin(pi t) / (pi t) as a function of t**2, on [0, 0.25]
_SINC = (
    1.0, -1.6449340668482264, 0.8117424252833393,
    -0.19075182412149616, 0.02614784780555096, -0.0023460808954639607,
    0.0001484278414189103, -6.972099660851199e-06, 2.4502943624559793e-07,
)  # fmt: skip

# exp(x**2) erfc(x) / u as a function of u - 1/2, where u = 4 / (4 + x), on [-0.5, 0.5]
_ERFC = (
    0.27399891525012277, 0.488274364540441, 0.7732087022652305,
    1.0817076626264719, 1.323406351513297, 1.3920874979191609,
    1.2221042384572864, 0.8438417069166835, 0.3911715654032005,
    0.03596273359054929, -0.11649356198022649, -0.0905281309822312,
    -0.00372141037131192, 0.038626557684963446, 0.01921989770478513,
    -0.0116612316482855, -0.013821876676093036, 0.002436023020914286,
    0.008028528348425584, 4.1708708268538946e-05, -0.004001769918792041,
    -0.0003786630547106396, 0.0012641764442609723, 0.00016659814254926024,
)  # fmt: skip

# erf(x) / x - 1 as a function of x**2, on [0, 1]
_ERF = (
    0.12837916709551256, -0.37612638903183543, 0.11283791670945006,
    -0.02686617064323777, 0.0052239776071164225, -0.0008548325975389692,
    0.00012055294904839707, -1.492473690741966e-05, 1.6447424703317362e-06,
    -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10,
)  # fmt: skip

_BERNOULLI = 1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12  # B(2k) / 2k
_FAR = 8  # the nearest whole number, from which on Stirling's formula is used


@define
def log_gamma(z: Any) -> Any:
    """For z >= 0. Small ones go to 2 + t by Γ(z + 1) = z Γ(z). One logarithm serves all cases."""
    k = apply("rint", z)
    t, far = z - k, k >= _FAR
    factors = select(k < 1, fma(z, z, z), select(k < 2, z, 1.0))
    for j in range(2, _FAR - 1):
        factors = select(k > j, factors * (t + j), factors)
    log = apply("log", select(far, z, factors))
    near = fma(t, polynomial(t, _NEAR_TWO), select(k < 2, -log, log))
    inverse = 1.0 / select(far, smaller(z, 1e100), 1.0)
    rest = fma(inverse, polynomial(inverse * inverse, _STIRLING), 0.5 * math.log(2 * math.pi) - 0.5)
    return select(far, fma(z - 0.5, log - 1.0, rest), near)


def _sine(t: Any) -> Any:
    """sin(pi t) / pi, on [-0.5, 0.5]."""
    return t * polynomial(t * t, _SINC)


@define
def lgamma(x: Any) -> Any:
    """Below 0, by Euler's reflection formula."""
    positive, t = log_gamma(select(x < 0, 1.0 - x, x)), x - apply("rint", x)
    reflected = -apply("log", abs(_sine(t))) - positive
    return rarely(x < 0, select(abs(t) > 0, reflected, math.inf), positive)


def _stirlings_ratio(large: Any, small: Any) -> Any:
    """log Γ(large) - log Γ(large + small), from large = 7.5 on, with nothing that cancels."""
    total = large + small

    def rest(z: Any) -> Any:
        inverse = 1.0 / smaller(z, 1e100)
        return inverse * polynomial(inverse * inverse, _STIRLING)

    leading = small * (1.0 - apply("log", total)) - (large - 0.5) * apply("log1p", small / large)
    return leading + (rest(large) - rest(total))


@define
def log_beta(a: Any, b: Any) -> Any:
    """For a, b >= 0, at half the cost of `betaln`. The larger steps up to Stirling's range."""
    large, small = maximum(a, b), minimum(a, b)
    near, low = large < _FAR, smaller(large, _FAR)
    top, bottom = (math.prod(z + j for j in range(_FAR)) for z in (low + smaller(small, low), low))
    steps = apply("log", select(near, top / bottom, 1.0))
    return apply("log_gamma", small) + (
        _stirlings_ratio(select(near, large + _FAR, large), small) + steps
    )


@define
def betaln(a: Any, b: Any) -> Any:
    large, small = maximum(a, b), minimum(a, b)
    direct = apply("lgamma", large) - apply("lgamma", large + small)
    far = (large > 30) & (large + small > 30)
    return apply("lgamma", small) + select(far, _stirlings_ratio(large, small), direct)


def psi(z: Any) -> Any:
    """Digamma for z >= 0. Abramowitz and Stegun (1964): step up by ten (6.3.5), expand (6.3.18)."""
    steps = (2.0 * z + 9.0) * sum(1.0 / ((z + k) * (z + (9 - k))) for k in range(5))
    inverse = 1.0 / (z + 10.0)
    square = inverse * inverse
    return apply("log", z + 10.0) - 0.5 * inverse - square * polynomial(square, _BERNOULLI) - steps


def digamma(x: Any) -> Any:
    """Below 0, by reflection."""
    t = x - apply("rint", x)
    reflection = math.pi * _sine(0.5 - abs(t)) / _sine(t)
    return psi(select(x < 0, 1.0 - x, x)) - select(x < 0, reflection, 0.0)


def scaled_erfc(x: Any) -> Any:
    """exp(x**2) erfc(x), for x >= 0. The variable is Shepherd and Laframboise's (1981)."""
    u = 4.0 / (4.0 + x)
    return u * fma(u - 0.5, polynomial(u - 0.5, _ERFC[1:]), _ERFC[0])


def bell(x: Any, rate: float) -> Any:
    """exp(-rate x**2), for a rate of 1 or 1/2, without the error of rounding the square."""
    size = smaller(abs(x), 100.0)
    head, tail = exact_product(size, rate * size)
    return apply("exp", -head) * (1.0 - tail)


def _near_zero(x: Any) -> Any:
    return fma(x, polynomial(x * x, _ERF), x)


@define
def erfc(x: Any) -> Any:
    tail = rarely(equal(x, 0), 1.0, scaled_erfc(abs(x)) * bell(x, 1.0))
    return select(x < 0, 2.0 - tail, tail)


@define
def erf(x: Any) -> Any:
    return select(abs(x) < 1, _near_zero(x), with_sign_of(x, 1.0 - apply("erfc", abs(x))))
