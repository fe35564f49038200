"""θ-Euler finds the right root, at any scale, or marks the path as failed."""

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mcframe as mc


@attrs.frozen
class Polynomial(mc.SDE):
    """The drift is c t + u (b₁ z + b₂ z² + b₃ z³), for z = x / u."""

    b1: float = 0.0
    b2: float = 0.0
    b3: float = 0.0
    c: float = 0.0
    unit: float = 1.0

    def drift(self, t, x):
        z = x / self.unit
        return self.c * t + x * (self.b1 + z * (self.b2 + z * self.b3))

    def diffusion(self, t, x):
        return self.unit


def end(sde, x0, dt=1.0, t_end=None, theta=1.0, dw=0.0):
    t_end = t_end or dt
    increments = np.full((1, round(t_end / dt), *np.shape(x0)), dw)
    return (
        mc.Simulator(sde, mc.ThetaEuler(theta), dt=dt)
        .run(x0, t_end, increments=increments)
        .x[0, -1]
    )


def test_the_implicit_drift_is_taken_at_the_later_time():
    assert end(Polynomial(c=1), 0, dt=0.5, t_end=1) == pytest.approx(0.75, rel=1e-14)


@pytest.mark.parametrize("unit", [1e-30, 1.0, 1e30])
def test_two_roots_or_none(unit):
    logistic = Polynomial(1, -1, unit=unit)
    assert end(logistic, 0.25 * unit) / unit == pytest.approx(0.5, rel=1e-11)
    with pytest.warns(mc.ReliabilityWarning, match="failed"):
        assert np.isnan(end(logistic, -0.5 * unit))


@settings(max_examples=150)
@given(st.floats(0.01, 5), st.floats(-4, 4), st.floats(0.01, 1.9))
def test_the_root_of_a_quadratic_is_the_one_that_grows_out_of_x(x, dw, dt):
    c, known = dt / 2, x + dt / 2 * x * (1 - x) + dw
    discriminant = (1 - c) ** 2 + 4 * c * known
    if discriminant > 1e-6:
        root = (c - 1 + discriminant**0.5) / (2 * c)
        got = end(Polynomial(1, -1), x, dt, theta=0.5, dw=dw)
        assert got == pytest.approx(root, rel=1e-9, abs=1e-10)
    elif discriminant < -1e-6:
        with pytest.warns(mc.ReliabilityWarning):
            assert np.isnan(end(Polynomial(1, -1), x, dt, theta=0.5, dw=dw))


@pytest.mark.parametrize("x0", [0.1, [0.1, 0.1], [0.1, -2.0]], ids=repr)
def test_a_long_step_in_a_double_well_stays_on_its_side(x0):
    # Plain Newton goes from 0.1 to the middle root, near -0.1.
    roots = [np.roots([2, 0, -1, -abs(x)]).real.max() * np.sign(x) for x in np.ravel(x0)]
    np.testing.assert_allclose(np.ravel(end(Polynomial(1, 0, -1), x0, dt=2)), roots, 1e-10)


@pytest.mark.parametrize("x0", [10.0, 1e6, 1e30])
def test_a_far_start_under_a_cubic_drift(x0):
    y = end(Polynomial(b3=-1), x0, dt=0.1)
    assert y + 0.1 * y**3 == pytest.approx(x0, rel=1e-10)


@pytest.mark.parametrize("rate", [-1e9, -3.0, 3.0])
def test_a_linear_equation_has_its_one_root(rate):
    assert end(Polynomial(rate), 1.0) == pytest.approx(1 / (1 - rate), rel=1e-12, abs=0)


def test_rounding_in_the_drift_near_an_equilibrium_fails_no_path():
    class Blurred(Polynomial):
        def drift(self, t, x):
            return 1 - np.exp(x)

    assert abs(end(Blurred(), 1.0, dt=3, t_end=300)) < 1e-15


def test_a_stiff_system_with_components_of_very_different_sizes():
    class Robertson(Polynomial):
        def drift(self, t, x):
            slow, fast = 0.04 * x[0] - 1e4 * x[1] * x[2], 3e7 * x[1] ** 2
            return -slow, slow - fast, fast

    # Hairer and Wanner's values at t = 40.
    got = end(Robertson(), [1, 0, 0], dt=0.1, t_end=40)
    np.testing.assert_allclose(got, [0.7158271, 9.185535e-6, 0.2841637], rtol=3e-3)


def test_paths_in_lanes_take_the_same_roots_as_paths_alone():
    # Some of these roots are found by the quick step, some only by the slow one, and some vanish.
    starts, dw = np.linspace(-1, 4, 100), np.random.default_rng(1).normal(size=(100, 1))
    simulator = mc.Simulator(Polynomial(1, -1), mc.ThetaEuler(1.0), dt=0.3)
    with pytest.warns(mc.ReliabilityWarning, match="failed"):
        got = simulator.run(mc.PerPath(starts), 0.3, increments=dw).x[:, -1]
    with np.errstate(invalid="ignore"):
        roots = (np.sqrt(0.49 + 1.2 * (starts + dw[:, 0])) - 0.7) / 0.6
    np.testing.assert_allclose(got, roots, rtol=1e-9, atol=1e-12)


def test_a_subclass_with_its_own_step_does_not_inherit_the_quick_one():
    class Still(mc.ThetaEuler):
        def step(self, sde, t, x, dt, dw):
            return x

    assert np.all(mc.Simulator(Polynomial(1), Still(), dt=0.1).run(2, 1, paths=64).x == 2)


@pytest.mark.parametrize("theta", [-0.1, 1.5, float("nan")])
def test_theta_is_a_fraction(theta):
    with pytest.raises(ValueError, match="theta must"):
        mc.ThetaEuler(theta)
