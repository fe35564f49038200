"""Every rule of the table, in both modes, against differences of NumPy's and SciPy's functions."""

import math

import numpy as np
import pytest
from scipy import special

from mcframe import autodiff
from mcframe.autodiff import rules
from mcframe.core.hints import number_if, rarely
from mcframe.core.special import log_beta, log_gamma

POINTS = [(0.3, 0.7), (0.81, 0.13), (0.55, 0.35)]


def algebra(x):
    a, b = x
    return (
        *(-a, a + b, a - b, a * b, a / b, abs(a - b), a**b, (-a) ** 3, 2.0**a, a**-1.5),
        *(np.sqrt(a), np.cbrt(-a), np.hypot(a, -b), max(a, b), np.minimum(a, b)),
        *(np.copysign(a, b - 0.5), np.copysign(-a, b), np.fmod(-5 * a, b), 5 * a % -b),
        *(math.remainder(5 * a, b), np.nextafter(a, b), np.ldexp(a, 3), math.frexp(9 * a)[0]),
        *(a * np.floor(9 * b), a * np.ceil(9 * b), a * np.trunc(9 * b), a * np.rint(9 * b)),
        *(a * int(9 * b), 5 * a // b, np.sign(a - b), rarely(a > b, a * b, b / a)),
        number_if(a < 9, lambda: a * b),
        a * (a < b) + b * (a <= b) + a * (a >= b) + b * (a == b) + a * (a != b),
    )


def exponentials(x):
    a, b = x
    return (
        *(np.exp(a), np.exp2(a), np.expm1(a), np.log(a), np.log2(a), np.log10(a), np.log1p(a)),
        *(np.logaddexp(a, b), np.logaddexp(900 * a, -b), np.logaddexp2(a, b)),
        *(special.expit(a - b), special.logit(a), special.log_expit(3 * (a - b))),
        *(np.sinh(a), np.cosh(a), np.tanh(a), np.arcsinh(a), np.arccosh(1 + a), np.arctanh(a)),
    )


def angles(x):
    a, b = x
    inverses = np.arcsin(a), np.arccos(a), np.arctan(a), np.arctan2(a, -b)
    return (np.sin(a), np.cos(a), np.tan(a), *inverses)


def distributions(x):
    a, b = x
    return (
        *(math.erf(a), math.erfc(a), special.ndtr(a), special.log_ndtr(a)),
        *(special.log_ndtr(-90 * a), special.log_ndtr(-9000 * a), math.lgamma(a)),
        *(math.gamma(-4 * a), special.betaln(a, 99 * b), special.xlogy(a, b)),
        *(special.ndtri(a), special.digamma(b), log_gamma(a), log_beta(a, 9 * b)),
    )


FAMILIES = [algebra, exponentials, angles, distributions]


def differences(f, x, step=1e-4):
    def slope(h):
        return np.array([np.subtract(f(x + h * e), f(x - h * e)) / (2 * h) for e in np.eye(2)]).T

    return (4 * slope(step / 2) - slope(step)) / 3


def check(family):
    weights = np.zeros(len(family(POINTS[0])))

    def weighted(x):
        return np.array(family(x)) @ weights

    for x in map(np.array, POINTS):
        expected = differences(family, x)
        np.testing.assert_allclose(autodiff.jacobian(family, x), expected, 1e-7, 1e-9)
        for k, row in enumerate(expected):
            weights[:] = np.arange(len(weights)) == k
            np.testing.assert_allclose(autodiff.value_and_gradient(weighted, x)[1], row, 1e-7, 1e-9)


@pytest.mark.parametrize("family", FAMILIES)
def test_both_modes(family):
    check(family)


def test_the_families_reach_every_rule(monkeypatch):
    class Watched(dict):
        def get(self, name, default):
            seen.add(name)
            return super().get(name, default)

    seen = {"copy", "fma"}  # no call gives these on floats in every version of Python
    seen |= {"pow_from_log", "log_of_exp"}  # rewrites make these: see test_optimising.py
    monkeypatch.setattr(rules, "RULES", Watched(rules.RULES))
    for family in FAMILIES:
        assert autodiff.is_differentiable(lambda x, f=family: sum(f(x)), [0.3, 0.7])
    assert seen >= set(rules.RULES)


@pytest.mark.skipif(not hasattr(math, "fma"), reason="math.fma came with Python 3.13")
def test_fma():
    gradient = autodiff.value_and_gradient(lambda x: math.fma(x[0], x[1], x[2]), [2, 3, 5])[1]
    assert gradient.tolist() == [3, 2, 1]


def test_digamma_and_trigamma():
    def digamma(x):
        return autodiff.directional(special.gammaln, x, 1.0)[1]

    x = np.array([-20.3, -0.5, 1e-9, 0.1, 1.0, 2.5, 9.9, 300.0, 1e12, 1e200])
    first, second = autodiff.directional(digamma, x, 1.0)
    np.testing.assert_allclose(first, special.digamma(x), 1e-13)
    np.testing.assert_allclose(second, special.polygamma(1, x), 1e-12)
