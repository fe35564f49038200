import math

import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import Gaussian, Normal, TwoModes, assert_near, random_walk

import mcframe as mc

short_run = pytest.mark.filterwarnings("ignore::mcframe.ReliabilityWarning")


def test_two_modes_has_its_exact_moments_and_acceptance():
    trace = mc.Sampler(TwoModes(), random_walk()).run(500_000, seed=1)
    moments = trace.estimate(lambda x: (x[0], x[1], (x[0] - 3.5) ** 2, x[1] ** 2))
    assert_near(moments, [3.5, 0, 13.25, 1], stderr_below=0.04)
    assert_near(mc.estimate(trace.stats["acceptance_rate"]), 0.30146343, stderr_below=5e-4)
    assert moments.stderr[0] ** 2 * 2e6 == pytest.approx(2007.35, rel=0.15)


@pytest.mark.parametrize(
    ("proposal", "acceptance"),
    [
        (mc.Langevin(0.5), 0.88207427),
        (mc.Langevin(1.0, Gaussian().covariance), 2 / 3),
        (mc.Langevin(), None),
        (mc.RandomWalk(), None),
    ],
)
def test_the_gaussian_has_its_exact_mean(proposal, acceptance):
    trace = mc.Sampler(Gaussian(), mc.MetropolisHastings(proposal)).run(200_000, seed=2)
    assert_near(trace.estimate(lambda x: x[0] ** 3 + x[1] ** 2), 82, stderr_below=0.25)
    if acceptance:
        assert_near(mc.estimate(trace.stats["acceptance_rate"]), acceptance, stderr_below=1e-3)


def test_langevin_without_its_hastings_term_is_caught():
    class Unadjusted(mc.Langevin):
        def move(self, target, point, state, rng):
            return super().move(target, point, state, rng)[0], 0.0

    trace = mc.Sampler(Gaussian(), mc.MetropolisHastings(Unadjusted(0.5))).run(200_000, seed=2)
    with pytest.raises(AssertionError):
        assert_near(trace.estimate(lambda x: x[0] ** 3 + x[1] ** 2), 82, stderr_below=0.25)


def test_lp_is_the_density_of_each_draw():
    trace = mc.Sampler(TwoModes(), random_walk()).run(50, seed=1)
    np.testing.assert_allclose(trace.stats["lp"], TwoModes().log_density(trace.draws.T).T)


@pytest.mark.parametrize(
    "init", [[0], 0, (0,), np.zeros(1, np.float32), pd.Series([0]), [[0]] * 4, [0] * 4]
)
def test_init_may_be_held_in_any_way(init):
    sampler = mc.Sampler(Normal(), random_walk())
    trace = sampler.run(20_000, init=init, seed=3)
    assert trace.draws.dtype == np.float64
    assert np.array_equal(trace.draws, sampler.run(20_000, init=[0.0], seed=3).draws)
    assert_near(trace.estimate(lambda x: x[0] ** 2), 1, stderr_below=0.02)


@attrs.frozen
class Window(mc.Target):
    """exp(-rate x) from low to high; `outside` elsewhere."""

    low: float = 0.0
    high: float = 1.0
    rate: float = 0.0
    outside: float = -math.inf
    dim = 1

    def log_density(self, x):
        return -self.rate * x[0] if self.low < x[0] < self.high else self.outside


def test_a_start_outside_the_support_names_the_chain_and_the_point():
    with pytest.raises(ValueError, match=r"Chain 2 .*\[100\.\]"):
        mc.Sampler(Window(), random_walk()).run(init=[0.5, 0.5, 100, 0.5])


@pytest.mark.parametrize(("low", "high"), [(0.9, 1.0), (300.0, 900.0), (-0.01, -0.001)])
def test_dispersed_starts_are_retried(low, high):
    trace = mc.Sampler(Window(low, high), random_walk(high - low)).run(10_000, seed=1)
    assert_near(trace.estimate(), (low + high) / 2, stderr_below=(high - low) / 100)


def test_a_target_with_no_support_asks_for_an_init():
    with pytest.raises(ValueError, match="No start was found.*nan.*init"):
        mc.Sampler(Window(1.0, 0.0, outside=math.nan), random_walk()).run()


def test_the_law_is_right_at_an_edge():
    trace = mc.Sampler(Window(0.0, math.inf, 1.0), random_walk(1.0)).run(200_000, seed=4)
    near_edge = trace.estimate(lambda x: (x[0], x[0] < 0.1))
    assert_near(near_edge, [1, 1 - math.exp(-0.1)], stderr_below=0.01)


def test_nan_is_rejected_and_counted_with_one_warning():
    with pytest.warns(mc.ReliabilityWarning, match=r"NaN at [\d,]+ points.*x = \[") as caught:
        trace = mc.Sampler(Window(outside=math.nan), random_walk(1.0)).run(20_000, seed=5)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert_near(trace.estimate(), 0.5, stderr_below=0.005)


def test_an_infinite_density_is_an_error():
    with pytest.raises(ValueError, match=r"\+inf at x = \["):
        mc.Sampler(Window(outside=math.inf), random_walk(1.0)).run(init=0.5, seed=5)


def test_the_default_kernel_has_no_absolute_scale():
    class Scaled(mc.Target):
        dim = 3

        def log_density(self, x):
            return -0.5 * np.sum((x / np.array([1e-8, 1, 1e8])) ** 2)

    trace = mc.Sampler(Scaled()).run(20_000, seed=6)
    assert_near(mc.estimate((trace.draws / [1e-8, 1, 1e8]) ** 2), 1, stderr_below=0.03)


def test_no_two_chains_are_alike():
    sampler = mc.Sampler(Normal(), random_walk())
    runs = [sampler.run(50, init=0, warmup=0, seed=seed).draws for seed in (1, 2)]
    assert len({chain.tobytes() for chain in np.concatenate(runs)}) == 8


@short_run
@settings(max_examples=25)
@given(st.integers(0, 2**70), st.integers(1, 7), st.integers(1, 60), st.integers(0, 300))
def test_thinning_extending_and_fewer_chains_change_no_bit(seed, thin, draws, warmup):
    sampler = mc.Sampler(Gaussian(), mc.MetropolisHastings(mc.Langevin()))
    full = sampler.run(2 * draws * thin, warmup=warmup, seed=seed)
    part = sampler.run(draws, chains=3, warmup=warmup, thin=thin, seed=seed)
    whole = sampler.extend(part, draws)
    assert np.array_equal(whole.draws, full.draws[:3, thin - 1 :: thin])
    assert np.array_equal(whole.stats["lp"], full.stats["lp"][:3, thin - 1 :: thin])
    assert np.array_equal(sampler.extend(part, draws).draws, whole.draws)


@pytest.mark.parametrize("dim", [2, 40])
def test_threads_and_the_bar_change_no_bit(dim, capsys):
    target = Gaussian(np.zeros(dim), np.eye(dim) + 0.1)
    sampler = mc.Sampler(target, mc.MetropolisHastings(mc.Langevin()))
    one = sampler.run(20_000, chains=5, seed=7, threads=1)
    assert capsys.readouterr().err == ""
    two = sampler.run(20_000, chains=5, seed=7, threads=2, progress=True)
    assert "100%" in capsys.readouterr().err
    assert np.array_equal(one.draws, two.draws)


def test_a_fresh_seed_is_recorded():
    sampler = mc.Sampler(Normal(), random_walk())
    first, second = sampler.run(20), sampler.run(20)
    assert first.seed != second.seed
    assert np.array_equal(sampler.run(20, seed=first.seed).draws, first.draws)


def test_a_trace_of_another_target_is_not_extended():
    trace = mc.Sampler(Normal(), random_walk()).run(20, seed=1)
    with pytest.raises(ValueError, match="another target"):
        mc.Sampler(Normal(2.0), random_walk()).extend(trace, 20)


def test_an_output_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match=r"GB.*thin="):
        mc.Sampler(Normal(), random_walk()).run(10**12)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"draws": 0}, ValueError, "draws"),
        ({"draws": 2.5}, ValueError, "draws"),
        ({"chains": "4"}, TypeError, "chains"),
        ({"warmup": -1}, ValueError, "warmup"),
        ({"threads": 0}, ValueError, "threads"),
        ({"seed": -1}, ValueError, "seed"),
        ({"init": [1, 2, 3]}, ValueError, r"init.*\(2,\)"),
        ({"init": [1, math.nan]}, ValueError, r"init\[1\] is nan"),
        ({"init": "origin"}, TypeError, "init"),
    ],
)
def test_a_bad_argument_is_named(options, error, message):
    with pytest.raises(error, match=message):
        mc.Sampler(TwoModes(), random_walk()).run(**options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mc.Sampler(TwoModes), r"TwoModes\(\.\.\.\)"),
        (lambda: mc.Sampler(lambda x: 0.0), "Target"),
        (lambda: mc.Sampler(TwoModes(), mc.RandomWalk()), "MetropolisHastings"),
        (lambda: mc.RandomWalk(-1), "positive"),
        (lambda: mc.RandomWalk(np.eye(2)), "covariance="),
        (lambda: mc.Langevin(covariance=[[1, 2], [2, 1]]), "positive definite"),
        (lambda: mc.Sampler(TwoModes(), random_walk([1, 2, 3])).run(), "dim is 2"),
    ],
)
def test_a_bad_part_is_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.arviz
@short_run
@pytest.mark.parametrize(("target", "chains", "draws"), [(Normal(), 1, 50), (TwoModes(), 8, 4)])
def test_arviz_always_gets_chain_and_draw(target, chains, draws):
    trace = mc.Sampler(target, random_walk()).run(draws, chains=chains, seed=1)
    data = trace.to_inference_data()
    assert data.posterior["x"].dims[:2] == ("chain", "draw")
    assert np.array_equal(data.posterior["x"], trace.draws)
    assert data.sample_stats["lp"].shape == (chains, draws)


@pytest.mark.arviz
def test_arviz_summarises_and_plots_a_trace():
    import arviz as az
    import matplotlib.pyplot as plt

    trace = mc.Sampler(Gaussian(), random_walk()).run(5000, seed=1)
    data = trace.to_inference_data()
    means = az.summary(data)["mean"].astype(float)
    np.testing.assert_allclose(means, trace.draws.mean(axis=(0, 1)), atol=0.06)
    np.testing.assert_allclose(az.ess(data, method="mean")["x"], trace.estimate().ess, rtol=0.15)
    for plot in (az.plot_trace, az.plot_autocorr):
        plot(data)
        assert any(axes.lines or axes.collections for axes in plt.gcf().axes)
        plt.close("all")
