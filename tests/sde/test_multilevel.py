import math

import attrs
import numpy as np
import pytest

import mcframe as mc

STOCK = mc.GeometricBrownianMotion(0.05, 0.2)
MILSTEIN = mc.Simulator(STOCK, mc.Milstein(), dt=1)
DISCOUNT = math.exp(-0.05)


def call(x):
    return DISCOUNT * max(x - 100, 0)


PRICES = {
    "european": (call, 10.450584),
    "lookback": (mc.Payoff(lambda x, low: DISCOUNT * (x - low), mc.Minimum()), 17.216802),
    "down-and-out": (mc.KnockOut(call, lower=85), 9.949270),
}


@pytest.mark.parametrize("name", PRICES)
def test_the_requested_error_is_met_over_repeats(name):
    f, exact = PRICES[name]
    found = [MILSTEIN.multilevel(f, 100, 1, error=0.05, seed=seed) for seed in range(60)]
    assert all(each.error <= 0.05 for each in found)
    # The mean square of 60 normal errors has a relative standard deviation of 0.18.
    assert np.mean([(each.value - exact) ** 2 for each in found]) < 0.05**2 * (1 + 2 * 0.18)
    precise = MILSTEIN.multilevel(f, 100, 1, error=0.01, seed=1)
    assert precise.value == pytest.approx(exact, abs=0.03)
    assert precise.levels[5].variance < precise.levels[2].variance / 10


def test_levels_take_far_fewer_steps_than_plain_sampling():
    found = MILSTEIN.multilevel(call, 100, 1, error=0.005, seed=1)
    assert found.value == pytest.approx(10.450584, abs=0.015)
    plain_steps = (14.72 / found.stderr) ** 2 / found.dt  # the payoff's deviation is 14.72
    assert plain_steps > 50 * found.steps


def test_the_bond_of_a_rate_that_touches_zero():
    rate = mc.CIR(kappa=0.1, theta=0.1, sigma=0.5)
    bond = mc.Payoff(lambda r, total: math.exp(-total), mc.Integral(lambda r: max(r, 0)))
    found = mc.Simulator(rate, dt=1 / 12).multilevel(bond, 0.1, 5, error=5e-4, seed=1)
    assert found.value == pytest.approx(0.731012, abs=1.5e-3)


def test_levels_share_their_random_starts():
    starts = mc.PerPath(lambda rng: rng.normal(0, 2))
    simulator = mc.Simulator(mc.OrnsteinUhlenbeck(), dt=0.25)
    found = simulator.multilevel(lambda x: (x, x * x), starts, 1, error=0.005, seed=1)
    assert found.value == pytest.approx([0, 0.5 + 3.5 * math.exp(-2)], abs=0.015)
    assert found.levels[2].variance[0] < 1e-3


def test_coarse_areas_are_those_of_the_fine_path():
    @attrs.frozen
    class Integrated(mc.Integrator):
        uses_area = True

        def step(self, sde, t, x, dt, dw, dh):
            return x[0] + dw[0], x[1] + dt * (x[0] + dw[0] / 2 + dh[0])

    simulator = mc.Simulator(mc.BrownianMotion(), Integrated(), dt=0.5)
    assert simulator.bias(lambda x: x[1], (0, 0), 1, paths=1000, seed=1).stderr < 1e-15
    found = simulator.estimate(lambda x: x[1] ** 2, (0, 0), 1, paths=10**6, seed=1)
    assert found.value == pytest.approx(1 / 3, abs=0.002)


def test_the_bias_of_euler_is_found():
    simulator = mc.Simulator(mc.GeometricBrownianMotion(1.0, 0.3), dt=0.05)
    found, exact = simulator.bias(lambda x: x, 1, 1, seed=1), 1.05**20 - math.e
    assert found.stderr < 0.005 * abs(exact)
    assert found.value == pytest.approx(exact, rel=0.03)


def test_the_bias_of_watching_only_the_grid_is_of_order_one_half():
    simulator = mc.Simulator(mc.BrownianMotion(), dt=0.01)
    found = simulator.bias(mc.Maximum(continuous=False), 0, 1, seed=1)
    walk = sum(1 / math.sqrt(200 * math.pi * k) for k in range(1, 101))  # Spitzer's identity
    assert found.value == pytest.approx(walk - math.sqrt(2 / math.pi), rel=0.05)


def test_a_spent_budget_and_an_unseen_event_are_reported():
    with pytest.warns(mc.ReliabilityWarning, match="can't reach an error of 0.001"):
        assert not MILSTEIN.multilevel(call, 100, 1, error=1e-3, budget=10**6, seed=1).reliable
    with pytest.warns(mc.ReliabilityWarning, match="no sound bar"):
        assert not MILSTEIN.multilevel(call, 1, 1, error=1, budget=10**6, seed=1).reliable


def test_a_scheme_that_cannot_be_coupled_is_refused():
    with pytest.raises(ValueError, match="can't be coupled"):
        mc.Simulator(STOCK, mc.WeakEuler(), dt=1).multilevel(call, 100, 1, error=0.1)
