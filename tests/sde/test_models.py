"""The ready-made equations, against their known laws."""

import math

import attrs
import numpy as np
import pytest
from compiled import compiled
from problems import Gaussian, assert_near
from scipy import stats

import mcframe as mc


def exact_end(sde, x0, dt, dw):
    return mc.Simulator(sde, mc.Exact(), dt=dt).run(x0, dt, increments=[[dw]]).x[0, -1]


@pytest.mark.parametrize("rate", [0, 1e-17, -1e-17, 1e-9])
def test_ornstein_uhlenbeck_without_a_pull_is_brownian_motion(rate):
    end = exact_end(mc.OrnsteinUhlenbeck(rate, 5, 3), 1.0, 0.5, 0.25)
    assert end == pytest.approx(1.75, rel=max(3 * rate, 1e-15))


@pytest.mark.parametrize(
    ("sde", "mean", "variance"),
    [
        (mc.OrnsteinUhlenbeck(1, 2, 3), 2, 4.5),
        (mc.OrnsteinUhlenbeck(1e9, 2, 3e4), 2, 0.45),
        (mc.BrownianMotion(0.1, 0.2), 5, 1.6),
        (mc.GeometricBrownianMotion(0.01, 0.05), math.exp(0.4), math.exp(0.8) * math.expm1(0.1)),
    ],
    ids=repr,
)
def test_exact_steps_have_no_bias_however_long(sde, mean, variance):
    simulator = mc.Simulator(sde, mc.Exact(), dt=20)
    moments = simulator.estimate(lambda x: (x, (x - mean) ** 2), 1, 40, seed=1)
    assert_near(moments, [mean, variance], stderr_below=0.03)


def cir_density(kappa, theta, sigma, x, dt, y):
    c = 4 * kappa / (sigma**2 * -math.expm1(-kappa * dt))
    law = stats.ncx2(4 * kappa * theta / sigma**2, c * x * math.exp(-kappa * dt), scale=1 / c)
    return law.logpdf(y)


def rebuilt_density(cls, fields, x, dt, y):
    return cls(*fields).log_transition(0.0, x, dt, y)


@pytest.mark.parametrize(
    ("cls", "fields", "x", "dt", "y", "expected"),
    [
        (mc.BrownianMotion, (1.0, 2.0), 0.5, 4.0, 1.0, stats.norm(4.5, 4).logpdf(1)),
        (
            mc.GeometricBrownianMotion,
            (0.3, 0.5),
            *(2.0, 4.0, 3.0),
            stats.lognorm(1, scale=2 * math.exp(0.7)).logpdf(3),
        ),
        (
            mc.OrnsteinUhlenbeck,
            (0.5, 1.0, 3.0),
            *(2.0, 2.0, 0.0),
            stats.norm(1 + math.exp(-1), 3 * math.sqrt(1 - math.exp(-2))).logpdf(0),
        ),
        *[
            (mc.CIR, case[:3], *case[3:], cir_density(*case))
            for case in [
                (0.1, 0.1, 0.5, 0.1, 1.0, 0.001),
                (2.0, 0.05, 0.02, 0.04, 1 / 252, 0.0403),
                (2.0, 0.05, 0.3, 0.0, 0.5, 0.02),
            ]
        ],
    ],
)
def test_transition_densities_in_python_and_rebuilt_in_compiled_code(
    cls, fields, x, dt, y, expected
):
    assert rebuilt_density(cls, fields, x, dt, y) == pytest.approx(expected, rel=1e-8)
    assert compiled(rebuilt_density, cls, fields, x, dt, y) == pytest.approx(expected, rel=1e-8)
    twice = cls(*fields).log_transition(0.0, np.full(2, x), dt, np.full(2, y))
    assert twice == pytest.approx(2 * expected, rel=1e-8)


class Pulled(mc.BrownianMotion):
    def drift(self, t, x):
        return self.speed(t)

    def speed(self, t):
        return self.base()

    def base(self):
        return self.mu

    def exact_step(self, t, x, dt, dw):
        return x + self.mu * dt + self.sigma * dw


@pytest.mark.parametrize("name", ["drift", "diffusion", "speed", "base", "stratonovich"])
def test_a_subclass_that_changes_the_equation_loses_the_exact_step(name):
    assert Pulled.exact_step
    assert Pulled.log_transition is None
    override = {name: True if name == "stratonovich" else lambda self, *args: 2.0}
    mixed_in = type("MixedIn", (type("Mixin", (), override), Pulled), {})
    for cls in type("Changed", (Pulled,), override), mixed_in:
        assert cls.noise_structure == (None if name == "diffusion" else "additive")
        with pytest.raises(ValueError, match="no exact step"):
            exact_end(cls(), 1.0, 1.0, 0.0)


def test_a_subclass_that_only_changes_a_default_keeps_it():
    @attrs.frozen
    class Fast(mc.OrnsteinUhlenbeck):
        rate: float = 10.0

    assert Fast.exact_step is mc.OrnsteinUhlenbeck.exact_step
    assert Fast.log_transition is mc.OrnsteinUhlenbeck.log_transition


@pytest.mark.parametrize(("ito", "gain", "part"), [(0.0, 1.0, "drift"), (0.5, 1.01, "diffusion")])
def test_an_exact_step_that_is_wrong_is_refused(ito, gain, part):
    class Wrong(mc.GeometricBrownianMotion):
        def exact_step(self, t, x, dt, dw):
            noise = gain * self.sigma
            return x * math.exp((self.mu - ito * noise**2) * dt + noise * dw)

    with pytest.raises(ValueError, match=f"not exact: it doesn't match the {part}"):
        exact_end(Wrong(0.05, 0.2), 100.0, 1.0, 0.0)


def test_a_stratonovich_equation_can_have_an_exact_step():
    class Growth(mc.GeometricBrownianMotion):
        stratonovich = True

        def exact_step(self, t, x, dt, dw):
            return x * math.exp(self.mu * dt + self.sigma * dw)

    assert exact_end(Growth(0.3, 2.0), 1.0, 1.0, 0.1) == pytest.approx(math.exp(0.5))


def test_cir_is_truncated_in_its_coefficients_and_prices_a_bond():
    sde = mc.CIR(kappa=0.1, theta=0.1, sigma=0.5)
    rates = mc.Simulator(sde, dt=1 / 12).run(0.1, 5, paths=100_000, seed=1).x
    assert rates.min() < 0
    discounts = np.exp(-np.trapezoid(np.maximum(rates, 0), dx=1 / 12))
    # Clipping the state instead is off by 0.05.
    assert discounts.mean() == pytest.approx(0.731012, abs=0.005)


def test_heston_call():
    sde = mc.Heston(mu=0.01 - 0.02, kappa=4, theta=0.25, sigma=1, rho=-0.5)
    price = mc.Simulator(sde, dt=1 / 200).estimate(
        lambda x: math.exp(-0.01) * max(x[0] - 100, 0), (100, 0.04), 1, paths=400_000, seed=1
    )
    assert_near(price, 16.070154917, stderr_below=0.05)


@pytest.mark.parametrize(("dt", "exact"), [(0.1, 82.5163806552), (0.5, 85.0)])
def test_unadjusted_langevin_has_its_known_bias(dt, exact):
    simulator = mc.Simulator(mc.OverdampedLangevin(Gaussian()), dt=dt)
    average = simulator.estimate(lambda x: x[0] ** 3 + x[1] ** 2, (3, 6), 20, paths=400_000, seed=1)
    assert_near(average, exact, stderr_below=0.12)


def test_baoab_samples_a_normal_exactly_at_a_long_step():
    sde = mc.UnderdampedLangevin(Gaussian(), friction=1.5, temperature=0.5, mass=[2, 0.8])
    moments = mc.Simulator(sde, mc.BAOAB(), dt=1).estimate(
        lambda x: np.outer(x[:2] - (3, 6), x[:2] - (3, 6)), (0, 0, 0, 0), 60, seed=1
    )
    assert_near(moments, 0.5 * np.array(Gaussian().covariance), stderr_below=0.005)


class Sticky(mc.UnderdampedLangevin):
    def drift(self, t, x):
        return super().drift(t, x) - x**3


@pytest.mark.parametrize(
    ("sde", "x0", "message"),
    [
        (mc.Heston(0, 1, 1, 1, -1.5), [1, 1], "rho must lie between"),
        (mc.Heston(0, 1, 1, 1, 0), 100, "price, variance"),
        (mc.CIR(-1, 1, 1), 1, "kappa must be 0 or more"),
        (mc.OrnsteinUhlenbeck(math.nan), 1, "rate must be finite"),
        (mc.BrownianMotion([1, 2]), 1, "give x0 an entry for each"),
        (mc.UnderdampedLangevin(Gaussian()), [0, 0], "4 numbers, but x0 has 2"),
        (mc.UnderdampedLangevin(Gaussian(), mass=0), [0] * 4, "mass must be positive"),
        (Sticky(Gaussian()), [0] * 4, "would ignore Sticky.drift"),
    ],
)
def test_bad_fields_are_named(sde, x0, message):
    with pytest.raises(ValueError, match=message):
        mc.Simulator(sde, mc.BAOAB(), dt=0.1).run(x0, 1)
