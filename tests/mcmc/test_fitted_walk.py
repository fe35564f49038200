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
from mcframe.mcmc.tuning import paraboloid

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


def test_a_survey_in_very_many_dimensions_is_small_and_fits_nothing():
    survey = paraboloid.new_survey(2000)
    assert survey.x.size <= 10 * 2000
    survey.heights[:] = 0.0
    assert paraboloid.fitted_normal(survey.x, survey.heights) is None
