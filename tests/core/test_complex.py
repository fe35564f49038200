"""Complex arithmetic compiles, and means what it means in NumPy."""

import cmath
import functools

import numpy as np
import pytest
from compiled import assert_same, compiled
from hypothesis import given, settings
from hypothesis import strategies as st

from mcframe.autodiff import value_and_gradient
from mcframe.core.compiler import call_user
from mcframe.core.errors import CompileError

# Both zeros are here, since their signs choose the side of a branch cut.
parts = st.sampled_from([0.0, -0.0, 1.0, -1.0]) | st.floats(0.01, 5) | st.floats(-5, -0.01)
numbers = st.builds(complex, parts, parts)


def pointwise(z, w, x):
    values = np.stack(
        [
            *(z + w, x - z, -z * w, w / (z + 9), 1 / (z + 9j), z / 3, z**3, (z + 9) ** -2),
            *((z + 9) ** w, z ** abs(x), np.sqrt(z), np.sqrt(-1 * z), np.sqrt(x + 0j), z.conj()),
            *(np.exp(z), np.log(np.where(z == 0, 1, z)), np.sin(z), np.cos(z), np.tanh(z)),
            *(abs(z), np.angle(z, deg=True), np.angle(x), x.real + x.imag),
        ]
    )
    return np.stack([values.real, values.imag])


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(numbers, min_size=2, max_size=2), numbers, parts)
def test_pointwise(z, w, x):
    args = np.array(z), w, np.array([x, -x])
    found, expected = (re + 1j * im for re, im in (compiled(pointwise, *args), pointwise(*args)))
    np.testing.assert_allclose(found, expected, 1e-12, 1e-14)


def whole_arrays(z, matrix, x):
    own = np.zeros(len(z), dtype=complex)
    alias, view = own, own.imag
    own[1:] = z[:-1]
    own *= np.exp(1j * x)
    alias[0] += 2 - 1j
    copy = x.astype(complex)
    copy[0] = 1j
    values = np.concatenate(
        [
            *(own, view, x, copy, matrix @ z, x @ matrix.conj().T, np.roll(z, 1), z[x > 0]),
            *(np.outer(z, x).mean(axis=1), np.diff(z), np.polyval([1, x[0], 2j], z)),
            [z.sum(), np.vdot(z, own), np.linalg.norm(z), matrix.reshape(-1)[-1], z.size],
        ]
    )
    return np.append(values.real, values.imag)


def loops_and_branches(z, x):
    total, carried, state = 0, 1j, z
    for w, angle in zip(z, x, strict=True):
        total += w * cmath.exp(1j * angle)
        carried = 0.5 * carried * w if angle > 0 else complex(angle, carried.real)
        state = state * 0.9j + carried
    return abs(total) + cmath.phase(carried) + state.sum().imag + cmath.sqrt(-4).imag


@pytest.mark.parametrize("seed", range(3))
def test_arrays_and_loops(seed):
    rng, n = np.random.default_rng(seed), 11 + seed
    matrix, x = rng.normal(size=(n, n, 2)) @ [1, 1j], rng.normal(size=n)
    assert_same(whole_arrays, matrix[:, 0], matrix, x)
    assert_same(loops_and_branches, matrix[0], x)


@pytest.mark.parametrize(
    "function",
    [
        lambda z: z.max().real,
        lambda z: 1.0 if z[0] else 2.0,
        lambda z: 1.0 * isinstance(z[0], complex),
        lambda z: z.astype(float).sum().imag,
        lambda z: np.diff(z, prepend=1).sum().imag,
        lambda z: np.exp(z, z).sum().real,
        lambda z: np.var(z),
        lambda z: z[0],
    ],
)
def test_the_rest_is_refused(function):
    with pytest.raises(CompileError):
        compiled(function, np.array([0j, 1 + 2j]), like=0.0)


def misfit(x, omega, measured):
    model = x[0] + 1 / (np.sqrt(1j * omega * x[1]) + (1j * omega) ** x[2])
    return -np.sum(np.abs(measured - model) ** 2) - abs(complex(x[3], x[3])) ** 2


def test_the_gradient_is_automatic():
    omega = np.linspace(0.5, 3, 12)
    density = functools.partial(misfit, omega=omega, measured=np.exp(-1j * omega))
    x = np.array([0.3, 1.2, 0.8, 0.0])
    slopes = [(density(x + step) - density(x - step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    np.testing.assert_allclose(value_and_gradient(density, x)[1], slopes, 1e-6, 1e-8)


def test_complex_arguments_reach_the_interpreter():
    def density(x, z, w):
        return -np.var(z * w) * x[0] ** 2

    target = functools.partial(density, z=np.array([1j, 2 - 1j]), w=0.6 + 0.9j)
    found = compiled(lambda f, x: call_user(f, x, like=0.0), target, np.ones(1), like=0.0)
    assert found == target(np.ones(1))
