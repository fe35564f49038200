"""Waste recycling, stopping at a standard error, and error bars on two modes."""

import math

import attrs
import numpy as np
import pytest
from problems import Normal, TwoModes, assert_near

import mcframe as mc
from mcframe import plots


@attrs.frozen
class Table(mc.Target):
    law: np.ndarray
    dim = 1
    discrete = True

    def log_density(self, x):
        return np.log(self.law[x[0]])


@attrs.frozen
class Matrix(mc.Proposal):
    q: np.ndarray

    def propose(self, x, rng):
        y = rng.choice(len(self.q), p=self.q[x[0]])
        return y, np.log(self.q[y, x[0]] / self.q[x[0], y])


HELPS = [0.6, 0.3, 0.1], [[0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]], [0.0, 1, 2]
HURTS = [0.2, 0.3, 0.5], [[0, 0.9, 0.1], [0.6, 0, 0.4], [0.1, 0.9, 0]], [0.0, 3, 2]


@pytest.mark.parametrize(
    ("chain", "rule", "variances"),
    [
        (HELPS, mc.Metropolis(), (0.578571428571, 0.246428571429)),
        (HELPS, mc.Barker(), (0.916666666667, 0.325595238095)),
        (HURTS, mc.Metropolis(), (0.356086956522, 0.412434782609)),
        (HURTS, mc.Barker(), (1.67939393939, 0.461273638642)),
    ],
)
def test_recycling_has_the_exact_variance(chain, rule, variances):
    law, q, f = map(np.array, chain)
    kernel = mc.MetropolisHastings(Matrix(q), rule, keep_proposals=True)
    trace = mc.Sampler(Table(law), kernel).run(250_000, init=[0], seed=1)
    assert np.array_equal(trace.stats["proposal_origin"][:, 1:], trace.draws[:, :-1])
    for recycle, variance in zip((False, True), variances, strict=True):
        found = trace.estimate(lambda x: f[x[0]], recycle=recycle)
        assert_near(found, law @ f, stderr_below=0.002)
        assert 1e6 * found.stderr**2 == pytest.approx(variance, rel=0.04)


def test_recycling_in_blocks_never_calls_f_outside_the_support():
    class Exponentials(mc.Target):
        dim = 2

        def log_density(self, x):
            return -np.sum(x) if np.all(x > 0) else -math.inf

    kernel = mc.Gibbs(mc.MetropolisHastings(mc.RandomWalk(2.0), keep_proposals=True), "random")
    trace = mc.Sampler(Exponentials(), kernel).run(50_000, thin=3, seed=1)
    assert (trace.stats["proposal"] < 0).any()
    assert_near(trace.estimate(np.log, recycle=True), -np.euler_gamma, stderr_below=0.01)
    with pytest.raises(ValueError, match="for means"):
        trace.estimate(recycle=True, statistic="variance")


def first(x):
    return x[0]


SAMPLER = mc.Sampler(TwoModes(), mc.MetropolisHastings(mc.RandomWalk(2.0)))


def test_two_modes_against_its_transition_operator():
    trace = SAMPLER.run(1_000_000, seed=1)
    assert_near(trace.estimate(), [3.5, 0], stderr_below=0.03)
    assert_near(trace.estimate(statistic="variance"), [13.25, 1], stderr_below=0.02)
    assert_near(mc.estimate(trace.stats["acceptance_rate"]), 0.301463, stderr_below=0.001)
    correlations = mc.autocorrelation(trace.draws[..., 0], [1, 10, 100])
    assert correlations == pytest.approx([0.976894, 0.844293, 0.269891], abs=0.015)
    for method in ("truncated", "batch_means", "spectral"):
        variances = mc.asymptotic_variance(trace.draws, method)
        assert variances == pytest.approx([2007.354, 7.39943], rel=0.12)
    with pytest.raises(ValueError, match="keep_proposals"):
        trace.estimate(recycle=True)


def covers(estimate):
    low, high = estimate.interval()
    return (low < 3.5) & (high > 3.5)


def assert_nominal(covered):
    assert abs(np.mean(covered) - 0.95) < 3 * math.sqrt(0.95 * 0.05 / np.size(covered))


def test_intervals_cover_on_two_modes():
    runs = (SAMPLER.run(100_000, chains=100, seed=seed) for seed in range(4))
    assert_nominal([covers(mc.estimate(run.draws[..., 0], per_chain=True)) for run in runs])


def test_intervals_cover_after_stopping():
    found = [SAMPLER.run_until(first, 0.2, seed=seed).estimate(first) for seed in range(200)]
    assert all(0.05 < estimate.stderr <= 0.2 and estimate.reliable for estimate in found)
    assert_nominal(list(map(covers, found)))


def test_a_stopped_run_is_a_plain_run_of_its_length():
    trace = SAMPLER.run_until(None, [0.1, 0.005], seed=1)
    assert np.all(trace.estimate().stderr <= [0.1, 0.005])
    assert np.array_equal(trace.draws, SAMPLER.run(trace.draws.shape[1], seed=1).draws)


@pytest.mark.parametrize(
    ("target", "scale", "f", "init"),
    [
        (Normal(), 1e12, first, [0]),  # frozen
        (Normal(), 2.0, lambda x: x[0] > 10, [0]),  # no hits
        (TwoModes(40.0), 2.0, first, [[0, 0], [40, 0]]),  # chains that disagree
    ],
)
def test_no_stopping_on_an_error_bar_that_means_nothing(target, scale, f, init):
    sampler = mc.Sampler(target, mc.MetropolisHastings(mc.RandomWalk(scale)))
    with pytest.warns(mc.ReliabilityWarning) as caught:
        trace = sampler.run_until(f, 1e3, max_draws=20_000, chains=2, init=init, seed=1)
    assert "max_draws = 20,000 ran out" in str(caught[0].message)
    assert trace.draws.shape[1] == 20_000


def test_the_pictures_show_the_traces_own_figures():
    from matplotlib.figure import Figure

    trace, axes = SAMPLER.run(20_000, seed=1), Figure().subplots(3)
    mean = plots.running_mean(trace, first, 3.5, axes[0]).lines[0].get_ydata()
    assert mean[-1] == pytest.approx(trace.estimate(first).value)
    rates = [line.get_ydata()[-1] for line in plots.running_acceptance(trace, axes[1]).lines]
    assert rates == pytest.approx(trace.acceptance_rate)
    dots = plots.draws_over_contours(trace, TwoModes(), axes[2]).lines
    assert sum(len(line.get_xdata()) for line in dots) == 2000
