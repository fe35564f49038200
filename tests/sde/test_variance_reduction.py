import math

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import mcframe as mc
from mcframe.sde.learning import cross_entropy

BROWNIAN = mc.Simulator(mc.BrownianMotion(), dt=0.02)
CROSSING = {5: 0.0331463044789, 40: 1.35371843855e-08}  # of the Euler chain, by its operator


@attrs.frozen
class DoubleWell(mc.SDE):
    beta: float
    tilt: float = 0.0

    def drift(self, t, x):
        return x - x**3 - self.tilt

    def diffusion(self, t, x):
        return math.sqrt(2 / self.beta)


@attrs.frozen
class Mixed(mc.SDE):
    matrix: np.ndarray

    def drift(self, t, x):
        return 0.0

    def diffusion(self, t, x):
        return self.matrix


def crossing(beta, integrator=None, seed=1, **options):
    simulator = mc.Simulator(DoubleWell(beta), integrator or mc.EulerMaruyama(), dt=0.01)
    return simulator.estimate(lambda x: x > 0, -1, 1, seed=seed, **options)


def push(b):
    return lambda t, x: b if x < 0 else 0.0


def factor(estimate, p):
    return p * (1 - p) / (estimate.stderr**2 * estimate.ess)


def assert_agrees(estimate, exact, relative_error):
    assert np.all(estimate.stderr <= relative_error * np.abs(exact))
    assert np.all(abs(estimate.value - np.asarray(exact)) <= 4 * estimate.stderr)


@pytest.mark.parametrize(("b", "exact"), [(0.0, 1), (0.5, 4.130118), (1.0, 10.829166)])
def test_a_constant_drift_cuts_the_variance_by_its_known_factor(b, exact):
    found = crossing(5, control=push(b), paths=10**6)
    assert_agrees(found, CROSSING[5], 0.006)
    assert factor(found, CROSSING[5]) == pytest.approx(exact, rel=0.03)


def test_heavy_tailed_weights_warn_and_sound_ones_do_not():
    assert_agrees(crossing(5, control=push(1.5)), CROSSING[5], 0.006)
    for seed in range(10):
        with pytest.warns(mc.ReliabilityWarning, match="can't be trusted"):
            assert not crossing(5, control=push(4.0), seed=seed).reliable


def test_the_ratio_is_exact_for_a_long_step_of_another_scheme():
    simulator = mc.Simulator(mc.GeometricBrownianMotion(0.1, 0.8), mc.Milstein(), dt=0.5)
    found = simulator.estimate(lambda x: x * x, 1, 1, control=lambda t, x: (1 + t) * x, seed=1)
    assert_agrees(found, (1.05**2 + 0.32 + 0.32**2 / 2) ** 2, 0.004)


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.sampled_from([(2, 3), (3, 2)]))
def test_the_best_drift_for_an_exponential_leaves_no_variance(seed, shape):
    rng = np.random.default_rng(seed)
    matrix, a = np.eye(*shape) + rng.uniform(-0.3, 0.3, shape), rng.uniform(0.5, 1, shape[0])
    u = matrix @ matrix.T @ a
    found = mc.Simulator(Mixed(matrix), dt=0.25).estimate(
        lambda x: np.exp(a @ x), 0 * a, 1, control=lambda t, x: u, paths=500, seed=seed
    )
    # Only the ridge in the least squares leaves any; plain sampling would give 5% or more.
    assert found.stderr < 1e-6 * found.value
    assert found.value == pytest.approx(math.exp(a @ u / 2), abs=4 * found.stderr + 1e-12)


def test_impossible_controls_are_refused_with_the_reason():
    with pytest.raises(ValueError, match="WeakEuler replaces the Gaussian increments"):
        crossing(5, mc.WeakEuler(), control=push(1.5))
    for noise in ([0.0, 1.0], [[1.0], [2.0]]):
        simulator = mc.Simulator(Mixed(np.array(noise)), dt=0.1)
        with pytest.raises(ValueError, match="the noise can't reach"):
            simulator.estimate(sum, (0, 0), 1, control=lambda t, x: (1, 1))
    with pytest.raises(TypeError, match="control must be a function"):
        crossing(5, control=1.5)


@pytest.mark.parametrize(("beta", "least"), [(5, 60), (40, 3e7)])
def test_a_learned_control_nears_the_best_one(beta, least):
    found = crossing(beta, control="auto")
    assert_agrees(found, CROSSING[beta], 0.005)
    assert factor(found, CROSSING[beta]) > least


def test_a_learned_control_has_honest_error_bars():
    found = [crossing(40, control="auto", paths=4000, seed=seed) for seed in range(20)]
    scores = np.array([(each.value - CROSSING[40]) / each.stderr for each in found])
    assert abs(scores.mean()) < 3.5 / math.sqrt(20)
    assert 0.5 < scores.std() < 1.5


def test_learning_does_not_depend_on_the_threads():
    one, two = (crossing(5, control="auto", paths=4000, threads=n) for n in (1, 2))
    assert one == two


def test_a_learned_control_finds_every_route_in_several_dimensions():
    found = BROWNIAN.estimate(
        lambda x: np.max(abs(x)) > 5.9, np.zeros(3), 1, control="auto", seed=1
    )
    assert_agrees(found, 6 * stats.norm.sf(5.9), 0.01)


def test_a_learned_control_serves_a_functional_that_stops():
    found = BROWNIAN.estimate(mc.Hits(upper=5.7), 0, 1, control="auto", seed=1)
    assert_agrees(found, 2 * stats.norm.sf(5.7), 0.005)


def test_a_learned_control_covers_a_continuum_of_directions():
    found = BROWNIAN.estimate(lambda x: x @ x > 40, np.zeros(3), 1, control="auto", seed=1)
    assert_agrees(found, stats.chi2.sf(40, 3), 0.03)


def euler_moves(simulator, lower, upper):
    """Points between the bounds, the law of a step from each, and its chances among the points."""
    edges, sde, dt = np.linspace(lower, upper, 801), simulator.sde, simulator.dt
    x = (edges[1:] + edges[:-1]) / 2
    step = stats.norm((x + dt * sde.drift(0, x))[:, None], sde.diffusion(0, x) * math.sqrt(dt))
    return x, step, step.pdf(x) * (edges[1] - edges[0])


def test_a_learned_control_serves_a_minor_exit_at_any_time_of_a_long_run():
    simulator, lower, upper = mc.Simulator(mc.OrnsteinUhlenbeck(), dt=0.1), -4.2, 3.9
    x, step, moves = euler_moves(simulator, lower, upper)
    exits, exact = (step.cdf(lower) + step.sf(upper))[:, 0], 0 * x
    for _ in range(600):
        exact = exits + moves @ exact
    leaving = mc.Hits(lower=lower, upper=upper, continuous=False)  # 10% leave below
    found = simulator.estimate(leaving, 0, 60, control="auto", seed=1)
    assert_agrees(found, np.interp(0, x, exact), 0.012)


@attrs.frozen
class Between:
    lower: float
    upper: float

    def __call__(self, x):
        return (self.lower < x) & (x < self.upper)


@pytest.mark.parametrize(
    ("event", "error"),
    [(Between(0.0, 9.0), 0.012), (Between(-0.2, 0.2), 0.02)],
    ids=["well", "top"],
)
def test_a_learned_control_serves_a_climb_at_any_time_of_a_long_run(event, error):
    simulator = mc.Simulator(DoubleWell(40), dt=0.05)
    x, _, moves = euler_moves(simulator, -2, 2)
    exact = 1.0 * event(x)
    for _ in range(600):
        exact = moves @ exact
    found = simulator.estimate(event, -1, 30, control="auto", paths=20_000, seed=1)
    assert_agrees(found, np.interp(-1, x, exact), error)


def test_paths_that_return_from_a_well_beyond_get_a_warning_and_no_waiting_feedback(monkeypatch):
    def tried(*_):
        pytest.fail("It would lose those paths, behind a narrow error bar.")

    monkeypatch.setattr(cross_entropy._Learner, "parts_to_wait", tried)
    simulator = mc.Simulator(DoubleWell(26, tilt=0.1), dt=0.05)
    for seed in (1, 2, 3):
        with pytest.warns(mc.ReliabilityWarning, match="heavy-tailed"):
            simulator.estimate(Between(0.0, 0.2), -1, 30, control="auto", paths=10_000, seed=seed)


def test_a_control_that_has_lost_the_event_is_not_used():
    peak = mc.Payoff(lambda x, top: top > 4.3, mc.Maximum(abs, continuous=False))
    simulator = mc.Simulator(mc.OrnsteinUhlenbeck(), dt=0.05)
    with pytest.warns(mc.ReliabilityWarning) as caught:
        found = simulator.estimate(peak, 0, 30, control="auto", paths=5000, seed=0)
    assert "use Hits" in str(caught[0].message)
    assert found.interval()[1] > 6.8e-7  # by the chain's operator


def test_antithetic_pairs_have_the_variance_of_the_even_part():
    found = BROWNIAN.estimate(np.exp, 0, 0.25, antithetic=True, seed=1)
    assert_agrees(found, math.exp(0.125), 0.001)
    variance = (1 + math.exp(0.5)) / 2 - math.exp(0.25)  # of cosh
    assert found.stderr**2 * 1e5 == pytest.approx(variance, rel=0.1)


def test_pairs_that_cancel_have_no_error_and_an_unseen_event_has_a_bound():
    def mean(f, **options):
        return BROWNIAN.estimate(f, 0, 1, antithetic=True, seed=1, **options)

    assert str(mean(np.sin, stderr=0.1)).startswith("0 ± 0 (ESS 4,096; dt")
    assert not mean(np.sin, save_at=[0, 0.5, 1], paths=100).stderr.any()
    with pytest.warns(mc.ReliabilityWarning, match="a bound"):
        found = mean(lambda x: (1 + 0.5 * x, x > 9), paths=5000)
    assert found[0].interval() == (1, 1)
    assert "no hits" in str(found[1])
    digital = mean(lambda x: 100 * (x > 1e-3), paths=100)  # which fails to cancel in few pairs
    low, high = digital.interval()
    assert digital.value == 50
    assert 47 < low < 50 * math.erfc(1e-3 / math.sqrt(2)) < high < 53


def test_control_variates_remove_the_variance_that_they_explain():
    variates = [(lambda x: x, 0), (mc.Integral(lambda x: x * x), 0.25**2 / 2), (lambda x: 1, 1)]
    found = BROWNIAN.estimate(np.exp, 0, 0.25, control_variates=variates, seed=1)
    assert_agrees(found, math.exp(0.125), 0.001)
    left = math.exp(0.25) * (math.exp(0.25) - 1 - 0.25 - 0.25**2 / 2 * 2 / 3)
    assert found.stderr**2 * 1e5 == pytest.approx(left, rel=0.1)
    with pytest.raises(TypeError, match=r"list of \(f, its mean\)"):
        BROWNIAN.estimate(np.exp, 0, 1, control_variates=[abs])


def test_a_requested_error_is_met_without_waste():
    found = crossing(5, stderr=2e-4)
    assert 1.8e-4 < found.stderr <= 2e-4
    assert_agrees(found, CROSSING[5], 0.007)


def test_no_stopping_rule_accepts_an_event_without_hits():
    with pytest.warns(mc.ReliabilityWarning, match="a bound"):
        found = crossing(40, stderr=0.1, paths=50_000)
    assert (found.value, found.ess, found.reliable) == (0, 50_000, False)
    assert found.interval()[1] > CROSSING[40]
    assert crossing(20, stderr=0.1).ess >= 10 / 4.95e-5 / 3  # it waited for hits


def test_a_spent_budget_is_reported():
    with pytest.warns(mc.ReliabilityWarning, match="budget of 10,000 paths.*raise it"):
        assert crossing(5, stderr=1e-5, paths=10_000).ess == 10_000
    with pytest.raises(ValueError, match="array of starts"):
        BROWNIAN.estimate(abs, mc.PerPath([0, 1]), 1, stderr=0.1)
