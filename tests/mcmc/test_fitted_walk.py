"""FittedWalk, the default for a target with no gradient."""

import itertools
import math

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import assert_near

import mcframe as mc
from mcframe.mcmc.tuning import bending, charting, paraboloid

KERNEL = mc.MetropolisHastings(mc.FittedWalk())
DIM = 10
LAGS = abs(np.arange(DIM) - np.arange(DIM)[:, None])


@attrs.frozen
class Bent(mc.Target):
    """Standard normals, of which the second is bent by the first. None is below `wall`."""

    bend: float = 0.0
    wall: float = -math.inf
    mean: np.ndarray = attrs.field(default=(0.0, 0.0, 0.0), converter=np.array)
    sd: np.ndarray = attrs.field(default=(1.0, 1.0, 1.0), converter=np.array)
    dim = 3

    def log_density(self, x):
        z = (x - self.mean) / self.sd
        z[1] -= self.bend * z[0] ** 2
        return -(z @ z) / 2 if np.min(z) > self.wall else -math.inf


def test_a_black_box_costs_few_evaluations():
    calls, precision = itertools.count(), np.linalg.inv(0.9**LAGS)

    class BlackBox(mc.Target):
        dim = DIM

        def log_density(self, x):
            next(calls)
            return -x @ precision @ x / 2

    with pytest.warns(mc.InterpreterWarning) as warnings:
        trace = mc.Sampler(BlackBox()).run(seed=1)
    assert len(warnings) == 1
    assert trace.kernel == KERNEL
    assert next(calls) < 7500
    assert_near(trace.estimate(), 0, stderr_below=0.04)
    assert_near(mc.estimate(trace.draws[..., :1] * trace.draws), 0.9 ** LAGS[0], stderr_below=0.08)


def test_wild_scales_and_far_means_are_found():
    sd = np.array([1e-8, 1, 1e8])
    trace = mc.Sampler(Bent(mean=1e3 * sd, sd=sd), KERNEL).run(seed=2)
    assert trace.tuning.proposal.finished.all()
    assert_near(mc.estimate((trace.draws / sd - 1e3) ** 2), 1, stderr_below=0.07)


def test_a_banana_is_not_taken_for_a_normal():
    trace = mc.Sampler(Bent(bend=0.5), KERNEL).run(50_000, seed=3)
    tuning = trace.tuning.proposal
    assert not tuning.finished.any()
    assert (tuning.shares.sum(axis=1) > 0.2).all()
    assert_near(mc.estimate(trace.draws**2), [1, 1.75, 1], stderr_below=0.06)


def test_the_error_bars_of_a_thin_banana_hold():
    sampler = mc.Sampler(Bent(bend=10.0, sd=[10, 1, 1]), KERNEL)
    found = [sampler.run(seed=seed).estimate()[1] for seed in range(20)]
    assert all(estimate.stderr < 0.8 for estimate in found)  # a walk's error is about 5
    assert np.mean([((e.value - 10) / e.stderr) ** 2 for e in found]) < 2.5


@attrs.frozen
class LogNormal(mc.Target):
    """The logs are standard normals, with the correlation rho."""

    rho: float = 0.0
    dim = 2

    def log_density(self, x):
        if np.min(x) <= 0:
            return -math.inf
        a, b = np.log(x)
        return -a - b - (a**2 + (b - self.rho * a) ** 2 / (1 - self.rho**2)) / 2


@pytest.mark.parametrize("rho", [0.0, -0.99], ids=["round", "a hyperbola"])
def test_long_tails_are_reached_but_never_wildly_overshot(rho):
    kernel = mc.MetropolisHastings(mc.FittedWalk(), keep_proposals=True)
    trace = mc.Sampler(LogNormal(rho), kernel).run(20_000, seed=7)
    assert trace.tuning.proposal.chart.is_squeezed.all()
    assert not trace.tuning.proposal.finished.any()  # that would give the walk the chart's scales
    assert_near(trace.estimate(), math.exp(0.5), stderr_below=0.025)
    assert_near(mc.estimate(np.log(trace.draws) ** 2), 1, stderr_below=0.015)
    assert np.abs(trace.stats["proposal"]).max() < 1e4


def random_bends(rng, count, dim):
    """Each is along one of some orthogonal directions, and pushes along the next."""
    axes = np.linalg.qr(rng.normal(size=(dim, dim)))[0]
    sizes = rng.uniform(0.5, 3, count)
    return np.array([(axes[i], sizes[i] * axes[i + 1], np.zeros(dim)) for i in range(count)])


@settings(max_examples=20)
@given(st.integers(0, 2**32))
def test_a_chart_can_be_undone_and_knows_its_jacobian(seed):
    rng = np.random.default_rng(seed)
    squeeze, x = rng.uniform(0.5, 2, (2, 3)), rng.normal(size=3)
    chart = charting.Chart(random_bends(rng, 2, 3), 2, squeeze, True, -math.inf, math.inf)
    v, gain = charting.onto(chart, x)
    assert np.allclose(np.append(*charting.back(chart, v)), [*x, gain])
    above, below = (charting.onto(chart, x + h * np.eye(3))[0] for h in (1e-6, -1e-6))
    log_volume = np.linalg.slogdet((above - below) / 2e-6 * squeeze[1][:, None])[1]
    assert gain == pytest.approx(-log_volume, abs=1e-4)


@settings(max_examples=20)
@given(st.sampled_from([2, 3, 5]), st.integers(0, 2**32))
def test_a_bend_is_recovered_from_one_arm_in_any_direction(dim, seed):
    rng = np.random.default_rng(seed)
    bends, units = random_bends(rng, 1, dim), 10 ** rng.uniform(-8, 8, dim)
    arm, everywhere = rng.normal(1, 0.5, (400, dim)), rng.normal(size=(400, dim))
    heights = -np.sum(arm**2, axis=1) / 2
    found, _ = bending.fitted_bends(units * bending.bent(bends, arm), heights, bends[:0])
    straight = bending.straightened(found, units * bending.bent(bends, everywhere))
    assert len(found) == 1
    assert paraboloid.fitted_normal(straight, -np.sum(everywhere**2, axis=1) / 2).misfit < 0.3


def rosenbrock(z, sd):
    """The points of a chained Rosenbrock law that these normals give, and their log densities."""
    x = z * sd
    x[:, 0] += 1
    for i in range(1, len(sd)):
        x[:, i] += x[:, i - 1] ** 2
    return x, -np.sum(z**2, axis=1) / 2


@pytest.mark.parametrize("order", [1, -1])
def test_bends_that_feed_one_another_are_all_found(order):
    rng, none = np.random.default_rng(0), np.zeros((0, 3, 4))
    surveys = [rosenbrock(rng.normal(size=(400, 4)), [0.25, 0.2, 0.2, 0.2]) for _ in range(10)]
    misfits = [bending.fitted_bends(x[:, ::order], heights, none)[1] for x, heights in surveys]
    assert max(misfits) < bending.CLOSE


def test_a_chart_covers_the_ends_of_a_ridge_that_the_chain_has_yet_to_see():
    z = np.random.default_rng(0).normal(size=(2, 400, 3))
    seen = rosenbrock(z[0] * [0.15, 1, 1] - [1, 0, 0], [0.7, 0.1, 0.1])
    found = charting.redrawn(np.zeros((0, 3, 3)), np.zeros(3), np.eye(3), seen, seen)
    chart = charting.Chart(*found[:6])
    assert all(charting.covers(chart, x) for x in rosenbrock(z[1], [0.7, 0.1, 0.1])[0])
    assert np.isfinite(chart.high).all()


def test_walls_that_spoil_an_exact_paraboloid_are_noticed():
    trace = mc.Sampler(Bent(wall=1.0), KERNEL).run(20_000, init=[2, 2, 2], seed=4)
    assert not trace.tuning.proposal.finished.any()
    assert_near(trace.estimate(), 1.5251353, stderr_below=0.01)  # φ(1) / (1 - Φ(1))


@pytest.mark.parametrize("bend", [0.0, 0.5])
def test_the_tuning_is_frozen_after_the_warmup(bend):
    sampler = mc.Sampler(Bent(bend), KERNEL)
    trace = sampler.run(5000, seed=5)
    before, after = (t.tuning.proposal for t in (trace, sampler.extend(trace, 1000)))
    assert all(map(np.array_equal, before.leaves(), after.leaves()))


def test_a_warmup_longer_than_the_default_is_run_in_full():
    trace = mc.Sampler(Bent(), KERNEL).run(warmup=3000, seed=6)
    assert (trace.tuning.proposal.walk.tuner.total == 3000).all()


@settings(max_examples=25)
@given(st.sampled_from([1, 2, 7, 60]), st.integers(0, 2**32))
def test_a_normal_is_recovered_from_points_off_to_one_side(dim, seed):
    rng = np.random.default_rng(seed)
    sd = 10 ** rng.uniform(-8, 8, dim)
    mixing = np.eye(dim) + np.tril(rng.normal(0, 0.5, (dim, dim)), -1) * (dim < 60)
    z = rng.normal(5, 0.3, (3 * paraboloid.terms(dim) + 10, dim))
    heights = -np.sum(z**2, axis=1) / 2
    heights[::7] = -math.inf
    found = paraboloid.fitted_normal(sd * (100 + z @ mixing.T), heights)
    factor = found.factor if found.factor.ndim == 2 else np.diag(found.factor)
    assert np.allclose(found.mean / sd, 100)
    assert np.allclose(factor / sd[:, None], mixing, atol=1e-6)
    assert found.misfit < 1e-6


@pytest.mark.parametrize("height", [np.zeros_like, np.square, lambda x: x - math.inf])
def test_no_normal_is_fitted_where_there_is_no_top(height):
    x = np.linspace(-1, 1, 50)
    assert paraboloid.fitted_normal(x[:, None], height(x)) is None


@given(st.integers(0, 2**32))
def test_no_normal_is_fitted_to_the_rounding_of_a_slope(seed):
    x = np.random.default_rng(seed).exponential(size=(50, 1))
    assert paraboloid.fitted_normal(x, -x[:, 0]) is None


def test_a_survey_in_very_many_dimensions_is_small_and_fits_nothing():
    survey = paraboloid.new_survey(2000)
    assert survey.x.size <= 10 * 2000
    survey.heights[:] = 0.0
    assert paraboloid.fitted_normal(survey.x, survey.heights) is None
