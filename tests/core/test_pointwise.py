"""Every function that works entry by entry, against the one that it stands for."""

import itertools
import math
import subprocess
import sys

import mpmath
import numpy as np
import pytest
import scipy.special
from compiled import assert_same, compiled

from mcframe.core.compiler import Program
from mcframe.core.compiler.library.special import SCIPY_SPECIAL
from mcframe.core.compiler.table import implementation_of
from mcframe.core.errors import CompileError
from mcframe.core.special import log_beta
from mcframe.core.state import State

FLOATS = [0.0, -0.0, 1e-9, 0.3, 0.5, -0.5, 1.0, -1.0, 1.5, 2.5, -3.7, 7.0, 40.0, -40.0, 800.0]
FLOATS += [math.inf, -math.inf, math.nan]
INTEGERS = [0, 1, -1, 2, 3, -7, 12]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def grid(*axes):
    return tuple(np.array(column) for column in zip(*itertools.product(*axes), strict=True))


def _call_each(out, functions, args):
    for i, function in enumerate(functions):
        result = function(*args)
        out.values[i] = result
        out.floats[i] = isinstance(result[0], float)
        out.bools[i] = isinstance(result[0], bool)


def assert_like_numpy(functions, *args):
    """All in one program, which compiles much sooner than one each."""
    count = len(functions)
    out = State(
        values=np.zeros((count, len(args[0]))),
        floats=np.zeros(count, bool),
        bools=np.zeros(count, bool),
    )
    Program(_call_each, out, tuple(functions), args)()
    for i, function in enumerate(functions):
        expected = function(*args)
        np.testing.assert_allclose(out.values[i], expected, 1e-13, err_msg=str(function))
        kind = "f" if out.floats[i] else "b" if out.bools[i] else "i"
        assert kind == expected.dtype.kind, function


def ufuncs(inputs, codes):
    """The ufuncs that compile, and that NumPy has a loop of one of these types for."""
    found = {f for f in vars(np).values() if isinstance(f, np.ufunc) and implementation_of(f)}
    found = {f for f in found if (f.nin, f.nout) == (inputs, 1) and not f.signature}
    found = {f for f in found if any(t.startswith(c * inputs) for t in f.types for c in codes)}
    return sorted(found, key=str)


@pytest.mark.parametrize("inputs", [1, 2])
def test_ufuncs_of_floats(inputs):
    assert_like_numpy(ufuncs(inputs, "d"), *grid(*[FLOATS] * inputs))


def test_ufuncs_of_an_integer():
    assert_like_numpy([f for f in ufuncs(1, "ld") if f is not np.reciprocal], np.array(INTEGERS))
    assert_like_numpy([np.reciprocal], np.array(INTEGERS[1:]))


def test_ufuncs_of_two_integers():
    assert_like_numpy([f for f in ufuncs(2, "ld") if f is not np.power], *grid(INTEGERS, INTEGERS))
    assert_like_numpy([np.power, np.ldexp], *grid(INTEGERS, range(17)))
    assert_like_numpy([np.power], *grid([-1, 0, 1], [63, 64, 65, 2**40]))
    with pytest.raises(ValueError, match="negative integer power"):
        compiled(np.power, 2, -1, like=0)


def test_ufuncs_of_an_integer_and_a_float():
    assert_like_numpy(ufuncs(2, "d"), *grid(INTEGERS, [-2.0, 0.0, 0.5]))


def test_ufuncs_of_bools():
    assert_like_numpy([np.abs, np.invert, np.logical_not, np.isnan], np.array([False, True]))
    functions = [np.add, np.multiply, np.maximum, np.minimum, np.fmax, np.logical_xor, np.less]
    assert_like_numpy(functions, *grid([False, True], [False, True]))


def test_other_functions_of_numpy():
    functions = [
        *(np.sinc, np.round, np.nan_to_num, np.isposinf, np.isneginf),
        lambda x: np.round(x, 1),
        lambda x: np.round(x, -1),
        lambda x: np.clip(x, -1, 2),
        lambda x: np.clip(x, None, 0.5),
        lambda x: x.clip(min=0),
        lambda x: np.nan_to_num(x, nan=2.0, posinf=3.0, neginf=-4.0),
        lambda x: np.isclose(x, x[::-1], atol=1.5),
        lambda x: np.isclose(x, x * (1 + 1e-7), equal_nan=True),
        lambda x: np.where(x > 1, x, 0),
        lambda x: np.frexp(x)[0],
        lambda x: np.frexp(x)[1],
        lambda x: np.modf(x)[0],
        lambda x: np.modf(x)[1],
        lambda x: np.divmod(x, 2)[0],
        lambda x: np.divmod(x, 2)[1],
        lambda x: np.ldexp(x, -3),
        lambda x: np.power(x, 3),
        lambda x: pow(x, 2.0),
    ]
    assert_like_numpy(functions, np.array(FLOATS))
    assert_like_numpy(functions, np.array(INTEGERS))
    assert_same(lambda x: np.where(x > 1)[0], np.array(FLOATS))


def _math_of_one(x):
    return (
        *(math.sqrt(x), math.cbrt(x), math.exp(x), math.exp2(x), math.expm1(x), math.fabs(x)),
        *(math.log(x), math.log1p(x), math.log2(x), math.log10(x), math.gamma(x), math.lgamma(x)),
        *(math.sin(x), math.cos(x), math.tan(x), math.asin(x), math.acos(x), math.atan(x)),
        *(math.sinh(x), math.cosh(x), math.tanh(x), math.asinh(x), math.acosh(1 / x)),
        *(math.atanh(x), math.erf(x), math.erfc(x), math.degrees(x), math.radians(x)),
        *(math.isnan(x), math.isinf(x), math.isfinite(x), *math.frexp(x), *math.modf(x)),
    )


def _math_of_two(x, y):
    return (
        *(math.atan2(x, y), math.copysign(x, y), math.fmod(x, y), math.remainder(x, y)),
        *(math.pow(y, x), pow(y, x), math.log(3, y), math.hypot(x, y), math.hypot(x, y, 2)),
        *(math.nextafter(x, y) - x, math.ldexp(x, 3), math.isclose(x, y, rel_tol=0.5)),
    )


def test_math():
    for x in (0.1, 0.75):
        assert_same(_math_of_one, x)
    for x, y in ((-3.5, 2.0), (2.5, 3.0), (7, 4)):
        assert_same(_math_of_two, x, y)


@pytest.mark.parametrize("x", [-2.5, -0.2, 0.5, 1.5, 2.7, 3])
def test_rounding_gives_integers(x):
    def as_indices(x, table):
        return table[math.floor(x)], table[math.ceil(x)], table[math.trunc(x)], table[round(x)]

    assert_same(as_indices, x, np.arange(10.0))


def test_out():
    def fill(x):
        y, z = np.zeros(3), np.zeros(3)
        np.exp(x, out=y)
        np.add(y, x, z)
        np.clip(z, 0, 5, out=z)
        np.multiply(y[::-1], y, out=y)[0] = 7
        return y + z

    assert_same(fill, np.arange(3.0))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.exp(x, out=np.zeros(3, int)),
        lambda x: np.exp(x, out=np.zeros(3), where=x > 0),
        lambda x: np.exp(x, x, x),
        lambda x: np.nan_to_num(x, False),
        lambda x: math.exp(x[0], x[1]),
        lambda x: round(x[0], 2),
    ],
)
def test_arguments_are_never_ignored(function):
    with pytest.raises(CompileError):
        compiled(function, np.arange(3.0), like=np.zeros(3))


def test_scipy_special():
    of_two = ["beta", "betaln", "comb", "xlogy", "xlog1py"]
    of_one = [getattr(scipy.special, name, None) for name in SCIPY_SPECIAL if name not in of_two]
    x = np.array([x for x in FLOATS if x != -math.inf] + [-29.0, -31.0, -600.0, 0.5 + 1e-12])
    assert_like_numpy([f for f in of_one if f], x)  # softplus is new in SciPy 1.15
    assert_like_numpy([scipy.special.xlogy, scipy.special.xlog1py], *grid(FLOATS, FLOATS))
    limits = [scipy.special.expit, scipy.special.log_expit, scipy.special.log_ndtr]
    assert_like_numpy(limits, np.array([-math.inf, -1e200, -1e100, 1e200]))


def test_betaln_does_not_cancel():
    a, b = grid(*[[1e-5, 0.5, 1.0, 7.0, 29.0, 31.0, 1e4, 1e15]] * 2)
    with mpmath.workdps(50):
        exact = [float(mpmath.log(mpmath.beta(*pair))) for pair in zip(a, b, strict=True)]
    for function in scipy.special.betaln, log_beta:
        np.testing.assert_allclose(compiled(function, a, b), exact, 1e-14, 1e-14)


def test_scipy_special_is_not_imported():
    script = "import sys, mcframe.core.compiler.library.special as s; "
    script += "sys.exit('scipy.special' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
