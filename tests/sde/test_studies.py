"""Studies of order and stability, against exact answers."""

import math
import warnings

import attrs
import matplotlib.pyplot as plt
import numpy as np
import pytest
from problems import assert_near

import mcframe as mc
from mcframe.plots import schemes as plots
from mcframe.sde import studies

GBM = mc.GeometricBrownianMotion(1.0, 0.5)
RATE, VARIANCE = np.linspace(-4.9, 0.9, 12), np.linspace(0, 4, 5)


def test_two_point_euler_has_its_exact_moments():
    simulator = mc.Simulator(GBM, mc.WeakEuler(), dt=0.5)
    moments = simulator.estimate(lambda x: (x, x**2, x**4), 1, 1, paths=2_000_000, seed=1)
    assert_near(moments, [2.25, 5.640625, 45.7736816406], stderr_below=0.04)  # normal: 46.1975


def test_weak_errors_from_a_random_start_match_their_formula():
    x0 = mc.PerPath(lambda rng: rng.uniform(0.0, 2.0))
    simulator, exact = mc.Simulator(GBM, mc.WeakEuler(), dt=1 / 4), 4 / 3 * math.exp(2.25)
    study = studies.weak_order(simulator, lambda x: x**2, x0, 1, exact=exact, paths=10**6, seed=1)
    errors = 4 / 3 * ((1 + study.dt) ** 2 + 0.25 * study.dt) ** (1 / study.dt) - exact
    assert_near(study.error, errors, stderr_below=0.03)
    assert_near(study.order, 1, stderr_below=0.2, errors=2)
    assert "slope" in plots.convergence(study).get_legend().get_texts()[0].get_text()
    plt.close()


def test_coupled_weak_errors_match_their_formula():
    study = studies.weak_order(mc.Simulator(GBM, dt=1 / 8), lambda x: x, 1, 1, levels=4, seed=1)
    mean = lambda dt: (1 + dt) ** (1 / dt)  # noqa: E731
    assert_near(study.error, mean(study.dt) - mean(study.dt / 2), stderr_below=1e-3)
    assert_near(study.order, 1, stderr_below=0.1, errors=2)


def test_threads_and_a_bar_change_no_study(capsys):
    simulator, options = mc.Simulator(GBM, dt=1 / 8), {"paths": 2000, "seed": 1}
    for study, field in (studies.strong_order, "error"), (studies.mean_square, "mean_square"):
        quiet = study(simulator, 1, 1, threads=1, **options)
        assert not capsys.readouterr().err
        shown = study(simulator, 1, 1, threads=2, progress=True, **options)
        assert "100%" in capsys.readouterr().err
        assert getattr(quiet, field) == getattr(shown, field)
    with pytest.raises(ValueError, match="threads"):
        studies.weak_order(simulator, abs, 1, 1, threads=0)


def test_the_slopes_interval_covers_the_order_over_repeats():
    simulator = mc.Simulator(mc.GeometricBrownianMotion(0.0, 0.3), dt=1 / 8)
    orders = [
        studies.strong_order(simulator, 1, 1, paths=300, levels=4, seed=s).order for s in range(100)
    ]
    assert sum(low < 0.5 < high for low, high in (order.interval() for order in orders)) >= 88
    assert np.median([order.stderr for order in orders]) < 0.25  # it tells 1/2 from 1


def test_no_slope_is_made_up():
    with pytest.warns(mc.ReliabilityWarning, match="exact on this equation"):
        study = studies.strong_order(mc.Simulator(GBM, mc.Exact(), dt=0.5), 1, 1, seed=1)
    assert math.isnan(study.order.value)
    driftless = mc.Simulator(mc.GeometricBrownianMotion(0.0, 0.3), dt=0.5)
    with pytest.warns(mc.ReliabilityWarning, match="stand out from their noise"):
        assert not studies.weak_order(
            driftless, lambda x: x, 1, 1, paths=1000, seed=1
        ).order.reliable


@pytest.mark.parametrize("theta", [0, 0.25, 0.5, 1])
def test_the_region_of_theta_euler(theta):
    region, z, v = (
        studies.stability_region(mc.ThetaEuler(theta), RATE, VARIANCE),
        RATE,
        VARIANCE[:, None],
    )
    np.testing.assert_allclose(
        region.growth, ((1 + (1 - theta) * z) ** 2 + v) / (1 - theta * z) ** 2
    )
    np.testing.assert_array_equal(region.stable, 2 * z + v + (1 - 2 * theta) * z**2 < 0)


def heun_growth(z, v):
    a = z - v / 2
    return (1 + a + (a**2 + v) / 2) ** 2 + v * (1 + a) ** 2 + v**2 / 2


@pytest.mark.parametrize(
    ("scheme", "growth"),
    [
        (mc.WeakEuler(), lambda z, v: (1 + z) ** 2 + v),
        (mc.TamedEuler(), lambda z, v: (1 + z) ** 2 + v),
        (mc.Milstein(), lambda z, v: (1 + z) ** 2 + v + v**2 / 2),
        (mc.Heun(), heun_growth),
        (mc.WeakRungeKutta(), lambda z, v: (1 + z + z**2 / 2) ** 2 + v * (1 + z) ** 2 + v**2 / 2),
        (mc.Exact(), lambda z, v: np.exp(2 * z + v)),
    ],
)
def test_the_region_of_other_schemes(scheme, growth):
    region = studies.stability_region(scheme, RATE, VARIANCE)
    np.testing.assert_allclose(region.growth, growth(RATE, VARIANCE[:, None]), rtol=1e-8)


def test_a_scheme_for_additive_noise_has_no_region():
    with pytest.raises(ValueError, match="additive"):
        studies.stability_region(mc.SRA1())


@attrs.frozen
class Logistic(mc.SDE):
    sigma: float

    def drift(self, t, x):
        return x * (1 - x)

    def diffusion(self, t, x):
        return -self.sigma * x * (1 - x)


def test_eulers_first_mean_squares_on_the_nonlinear_equation():
    study = studies.mean_square(mc.Simulator(Logistic(0.9), dt=0.1), 1.1, 0.4, about=1, seed=1)
    exact = [0.0089011, 0.00792369088521, 0.00705472037127, 0.00628267738369]
    assert_near(study.mean_square[1:], exact, stderr_below=5e-5)


def test_theta_euler_follows_the_equations_mean_square():
    simulator = mc.Simulator(Logistic(0.5), mc.ThetaEuler(), dt=0.005)
    study = studies.mean_square(simulator, 1.1, 1, about=1, seed=1)
    assert_near(study.mean_square[-1], 0.00154761351873, stderr_below=1e-5)


def test_rare_euler_paths_leave_the_positive_axis():
    with pytest.warns(mc.ReliabilityWarning, match="paths failed"):
        x = mc.Simulator(Logistic(0.9), dt=1).run(1.1, 20, paths=300_000, seed=1).x
    expected = 0.00109309742361 * len(x)
    assert abs(np.sum(~(x > 0).all(axis=1)) - expected) < 4 * math.sqrt(expected)


def test_the_rate_is_that_of_the_linear_recursion():
    simulator = mc.Simulator(mc.GeometricBrownianMotion(-1.0, 0.5), dt=0.1)
    rate = studies.mean_square(simulator, 1, 2, seed=1).rate
    assert_near(rate, math.log(0.835) / 0.1, stderr_below=0.02)


def test_rare_paths_explode_and_the_study_says_so():
    simulator, paths = mc.Simulator(Logistic(0.9), dt=1), 100_000
    with pytest.warns(mc.ReliabilityWarning, match="paths failed"):
        study = studies.mean_square(simulator, 1.1, 20, about=1, paths=paths, seed=1)
    assert study.failed[1] == 0 < study.failed[-1] < 0.0011 * paths
    assert study.rate.value == study.mean_square.value[-1] == math.inf
    with warnings.catch_warnings(action="error"):
        assert "failed" in plots.mean_square(study).get_legend().get_texts()[0].get_text()
    plt.close()


def test_a_mean_square_that_rests_on_a_few_paths_is_not_trusted():
    simulator = mc.Simulator(mc.GeometricBrownianMotion(-1.0, 2.0), dt=0.1)  # it grows
    with pytest.warns(mc.ReliabilityWarning, match="handful of paths"):
        study = studies.mean_square(simulator, 1, 10, seed=1)
    assert study.mean_square.value[-1] < 1  # and truly 2e8
    assert_near(study.rate, math.log(1.21) / 0.1, stderr_below=0.7)
