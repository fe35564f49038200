"""The elementary functions against long doubles, and at the values where they have limits."""

import functools
import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcframe.core.compiler import Program
from mcframe.core.state import State

OF_ONE = [
    *(np.exp, np.exp2, np.expm1, np.log, np.log1p, np.log2, np.log10),
    *(np.sin, np.cos, np.tan, np.sinh, np.cosh, np.tanh),
]
OF_TWO = [np.power, np.hypot, np.logaddexp]
EDGES = [0, 5e-324, 1e-310, 2.0**-1022, 1e-200, 2.0**-54, 0.5, 1, 2, 3, 709.78, 709.79, 710.47]
EDGES += [710.48, 745.13, 745.14, 1024, 1074, 2.0**40, 2.0**53 - 1, 1e22, 1e300, 1.797e308]
EDGES = np.outer([1, -1], [*EDGES, math.inf, math.nan]).ravel()

every_function = pytest.mark.parametrize("function", OF_ONE + OF_TWO, ids=lambda f: f.__name__)
needs_long_doubles = pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="no reference")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def _evaluate(out, function, args):
    out.looped = function(*args)
    for i in range(len(out.single)):
        out.single[i] = function(*[arg[i] for arg in args])
        if out.stop[i]:  # never, but a loop that may end early is not vectorised
            break


def evaluate(function, *args):
    """The values from a vectorised loop, which must have the same bits as a scalar loop's."""
    args = tuple(np.array(arg, float) for arg in args)
    size = len(args[0])
    out = State(looped=np.zeros(size), single=np.zeros(size), stop=np.zeros(size, bool))
    Program(_evaluate, out, function, args)()
    assert_identical(out.looped, out.single)
    return out.looped


def assert_identical(found, expected):
    np.testing.assert_array_equal(found, expected)
    assert np.all((np.signbit(found) == np.signbit(expected)) | np.isnan(expected))


def assert_accurate(function, *args):
    found = evaluate(function, *args)
    exact = function(*(np.array(arg, np.longdouble) for arg in args))
    rounded = exact.astype(float)
    limit = ~np.isfinite(rounded) | (exact == 0)
    assert_identical(found[limit], rounded[limit])
    size, allowed = abs(rounded), 2
    if function is np.logaddexp:  # a sum, whose terms may cancel
        size, allowed = np.max([size, *np.nan_to_num(np.abs(args), posinf=0)], axis=0), 4
    ulp = np.spacing(np.minimum(size, 1.7e308))
    assert np.all((abs(found - exact) <= allowed * ulp)[~limit])


@functools.cache
def arguments(count=20_000):
    rng = np.random.default_rng(1)
    nudge = 1 + rng.normal(size=count) * 2 ** rng.uniform(-54, -4, count)
    return np.concatenate(
        [
            *(rng.uniform(-width, width, count) for width in (1, 4, 45, 1100)),
            rng.integers(-(2**63), 2**63, count).view(float),
            np.exp(rng.uniform(-40, 40, count)),
            # The zeros, and the places where a reduction passes to its next interval.
            nudge * rng.choice([-1, 1, math.sqrt(2), math.sqrt(0.5), math.sqrt(2) - 1], count),
            nudge * rng.integers(-120, 120, count) * math.log(2) / 4,
            np.floor(2 ** rng.uniform(0, 44, count)) * math.pi / 4,
        ]
    )


@needs_long_doubles
@every_function
def test_special_values(function):
    assert_accurate(function, *(axis.ravel() for axis in np.meshgrid(*[EDGES] * function.nin)))


@needs_long_doubles
@pytest.mark.parametrize("function", OF_ONE, ids=lambda f: f.__name__)
def test_within_two_ulp(function):
    assert_accurate(function, arguments())


@needs_long_doubles
@pytest.mark.parametrize("function", OF_TWO, ids=lambda f: f.__name__)
def test_error_on_pairs(function):
    x, rng = arguments(), np.random.default_rng(2)
    noise = rng.normal(size=len(x))
    whole_range_of_powers = rng.uniform(-750, 715, len(x)) / np.log(abs(x))
    for y in (rng.permutation(x), x + noise, np.rint(5 * noise), whole_range_of_powers):
        assert_accurate(function, x, y)


@needs_long_doubles
@every_function
@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(st.lists(st.tuples(st.floats(), st.floats()), min_size=1, max_size=40))
def test_any_floats(function, pairs):
    filling_vectors = np.resize(pairs, (100, 2))
    assert_accurate(function, *filling_vectors.T[: function.nin])


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_floats_that_are_all_but_multiples_of_half_pi(name):
    """The continued fraction of 2**exponent / (pi/2) gives the nearest, for each exponent."""
    x = [6381956970095103 * 2.0**797]  # the nearest of all
    with mpmath.workprec(1400):
        for exponent in range(-52, 971):
            rest, previous, whole = 2.0**exponent * 2 / mpmath.pi, 1, 0
            while (following := int(rest) * whole + previous) < 2**53:
                rest, previous, whole = 1 / mpmath.frac(rest), whole, following
            x.append((-1) ** (exponent % 2) * whole * 2.0**exponent)
        exact = [float(getattr(mpmath, name)(value)) for value in x]
    np.testing.assert_array_max_ulp(evaluate(getattr(np, name), x), exact, 1)


def test_results_that_are_floats_are_exact():
    k = np.arange(-1074, 1024)
    assert_identical(evaluate(np.exp2, k), np.ldexp(1.0, k))
    assert_identical(evaluate(np.log2, np.ldexp(1.0, k)), k)
    assert_identical(evaluate(np.log10, [10**k for k in range(23)]), np.arange(23))
    powers = [(x, y, x**y) for x in range(-99, 100) for y in range(54) if abs(x**y) < 2**53]
    x, y, exact = np.transpose(powers)
    assert_identical(evaluate(np.power, x, y), exact)


def test_logaddexp_keeps_a_tiny_term():
    x = np.linspace(-690, 0, 1000)
    np.testing.assert_allclose(evaluate(np.logaddexp, 0 * x, x), np.logaddexp(0, x), 3e-14)


@pytest.mark.parametrize("function", [np.fmod, np.mod])
def test_a_remainder_is_exact(function):
    rng, (x, y) = np.random.default_rng(0), np.meshgrid(EDGES, EDGES)
    periods = rng.normal(size=9000) * 2.0 ** rng.integers(-1070, 960, 9000)
    turns = rng.normal(size=9000) * 2.0 ** rng.integers(-2, 60, 9000)
    whole = np.rint(turns) * periods  # where a rounded quotient misleads
    near = [turns * periods, whole, np.nextafter(whole, 0), np.nextafter(whole, 2 * whole)]
    a, b = np.concatenate([x.ravel(), *near]), np.concatenate([y.ravel(), *[periods] * 4])
    assert_identical(evaluate(function, a, b), function(a, b))
