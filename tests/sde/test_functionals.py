import math

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import mcframe as mc

BROWNIAN = mc.Simulator(mc.BrownianMotion(), dt=0.01)
COARSE = mc.Simulator(mc.BrownianMotion(), dt=0.25)


def assert_agrees(estimate, exact, stderr):
    assert np.all(estimate.stderr <= stderr)
    assert np.all(abs(estimate.value - np.asarray(exact)) <= 4 * estimate.stderr)


def square(x):
    return x * x


def everything(x, *values):
    return x, *values


@attrs.frozen
class Drawdown(mc.PathFunctional):
    def start(self, t, x):
        return x, 0

    def update(self, memo, step):
        peak = max(memo[0], step.after)
        return peak, max(memo[1], peak - step.after)

    def value(self, memo, x):
        return memo[1]


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(12, 150), st.integers(0, 19), st.floats(-0.5, 2))
def test_functionals_equal_the_same_sums_over_saved_paths(seed, paths, burnt, level):
    simulator = mc.Simulator(mc.OrnsteinUhlenbeck(), dt=0.1)
    run = {"x0": 0.0, "t0": 1.0, "t_end": 3.0, "paths": paths, "seed": seed}
    f = mc.Payoff(
        everything,
        mc.Integral(square),
        mc.TimeAverage(burn_in=0.1 * burnt),
        mc.Minimum(continuous=False),
        mc.FirstPassage(upper=level, continuous=False, never=-1),
        Drawdown(),
    )
    saved = simulator.run(**run)
    t, x = saved.t, saved.x
    expected = [
        x[:, -1],
        np.trapezoid(x**2, t),
        np.trapezoid(x[:, burnt:], t[burnt:]) / (3 - t[burnt]),
        x.min(axis=1),
        np.where((x >= level).any(axis=1), t[(x >= level).argmax(axis=1)], -1),
        (np.maximum.accumulate(x, axis=1) - x).max(axis=1),
    ]
    np.testing.assert_allclose(simulator.values(f, **run).T, expected, atol=1e-12)


def test_extremes_are_exact_for_brownian_motion_at_any_step():
    f = mc.Payoff(lambda x, high, low: (high, low, high**2), mc.Maximum(), mc.Minimum())
    mean = math.sqrt(2 / math.pi)
    assert_agrees(COARSE.estimate(f, 0, 1, paths=10**6, seed=1), [mean, -mean, 1], 2e-3)


def test_the_bridge_follows_a_function_of_a_state_with_mixed_noise():
    @attrs.frozen
    class Mixed(mc.SDE):
        def drift(self, t, x):
            return 0.0

        def diffusion(self, t, x):
            return (1.0, 0.0, 2.0), (0.5, 1.0, 0.0)

    simulator = mc.Simulator(Mixed(), dt=0.5)
    found = simulator.estimate(mc.Maximum(lambda x: x[0] - 2 * x[1]), (0, 0), 1, seed=1)
    assert_agrees(found, math.sqrt(8 * 2 / math.pi), 0.006)
    with pytest.raises(ValueError, match="watches one number.*of="):
        simulator.estimate(mc.Maximum(), (0, 0), 1)


def test_the_bridge_finds_the_crossings_that_the_grid_misses():
    run = {"x0": 0, "t_end": 1, "paths": 400_000, "seed": 1}
    assert_agrees(BROWNIAN.estimate(mc.Hits(upper=1), **run), 0.31731, 1e-3)
    on_grid = BROWNIAN.estimate(mc.Hits(upper=1, continuous=False), **run)
    assert on_grid.value == pytest.approx(0.29, abs=0.004)


def test_knock_out_matches_the_method_of_images():
    found = COARSE.estimate(mc.KnockOut(lambda x: (1, x), lower=-1), 0, 1, paths=10**6, seed=1)
    hit = 2 * stats.norm.sf(1)
    assert_agrees(found, [1 - hit, hit], 1e-3)


def test_paths_stop_when_they_leave():
    # Running on to t_end would take 10¹³ steps.
    leaves = mc.FirstPassage(lower=-1, upper=2)
    assert_agrees(BROWNIAN.estimate(leaves, 0, 1e7, paths=20_000, seed=1), 2, 0.02)
    stopped = mc.Payoff(lambda x, time, area: (x > 0, area), leaves, mc.Integral(), stop=True)
    assert_agrees(BROWNIAN.estimate(stopped, 0, 1e7, paths=10_000, seed=1), [1 / 3, 2 / 3], 0.03)


def test_the_equation_is_not_evaluated_beyond_a_barrier():
    @attrs.frozen
    class Absorbed(mc.SDE):
        def drift(self, t, x):
            if x <= 0:
                raise ValueError("x must be positive")
            return -1.0

        def diffusion(self, t, x):
            return 1.0

    found = mc.Simulator(Absorbed(), dt=0.05).estimate(mc.FirstPassage(lower=0), 2, 1e3, seed=1)
    assert_agrees(found, 2, 0.005)


def test_paths_that_never_hit_are_reported():
    passage = mc.FirstPassage(lower=-1, upper=2)
    never = np.isinf(BROWNIAN.values(passage, 0, 1, paths=900, seed=1)).sum()
    assert 500 < never < 650
    with pytest.raises(ValueError, match=f"{never} of 900 paths.*never hit.*never="):
        BROWNIAN.estimate(passage, 0, 1, paths=900, seed=1)
    assert not BROWNIAN.values(passage, 5, 1, paths=20).any()


def test_moments_against_time_begin_with_a_certain_start():
    times = np.array([0, 0.3, 1])
    found = BROWNIAN.estimate(lambda x: (x, x * x), 1, 1, save_at=times, seed=1)
    assert found.reliable
    assert_agrees(found, np.transpose([1 + 0 * times, 1 + times]), 0.01)


def test_threads_and_rounds_change_no_bit():
    run = {"x0": 0, "t_end": 1, "paths": 2**18 + 77, "seed": 5}
    one, two = (BROWNIAN.estimate(mc.Hits(upper=1), threads=n, **run) for n in (1, 2))
    assert one == two
    assert one.value == pytest.approx(BROWNIAN.values(mc.Hits(upper=1), **run).mean(), rel=1e-12)


def test_the_unadjusted_langevin_average_has_its_known_bias():
    @attrs.frozen
    class Normal(mc.Target):
        precision: np.ndarray
        dim = 2

        def log_density(self, x):
            y = x - np.array([3.0, 6.0])
            return -0.5 * y @ self.precision @ y

    dynamics = mc.OverdampedLangevin(Normal(np.linalg.inv([[2, 0.5], [0.5, 1]])))
    f = mc.TimeAverage(lambda x: x[0] ** 3 + x[1] ** 2, burn_in=50)
    found = mc.Simulator(dynamics, dt=0.1).estimate(f, (0, 0), 2e6, paths=1, seed=1)
    assert_agrees(found, 82.5163806552, 0.1)


@pytest.mark.parametrize("paths", [1, 3])
def test_the_interval_of_a_long_average_covers(paths):
    simulator, f = mc.Simulator(mc.OrnsteinUhlenbeck(), dt=0.1), mc.TimeAverage(square, burn_in=9)
    found = [simulator.estimate(f, 9, 1000, paths=paths, seed=seed) for seed in range(300)]
    covered = [low < 1 / 1.9 < high for low, high in (each.interval() for each in found)]
    assert 0.91 < np.mean(covered) < 0.99


def test_a_functional_that_cannot_compile_gives_the_same_values():
    def absolute(x):
        return float(str(abs(float(x))))

    run = {"x0": 0.5, "t_end": 1, "paths": 12, "seed": 1}
    with pytest.warns(mc.InterpreterWarning):
        slow = COARSE.values(mc.Maximum(absolute), **run)
    np.testing.assert_allclose(slow, COARSE.values(mc.Maximum(abs), **run), rtol=1e-9)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mc.Hits(), "needs a barrier"),
        (lambda: mc.Hits(lower=1, upper=0), "lower must be below"),
        (lambda: mc.Hits(upper=math.nan), "must be finite"),
        (lambda: mc.Integral(3), "must be a function"),
        (lambda: mc.Maximum, "an instance, not a class"),
        (lambda: mc.Payoff(square, square), "PathFunctional"),
        (lambda: mc.TimeAverage(burn_in=-1), "burn_in must be"),
        (lambda: mc.TimeAverage(burn_in=2), "burn_in = 2 leaves no step"),
    ],
)
def test_bad_functionals_are_explained(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        COARSE.estimate(make(), 0, 1, paths=1)
