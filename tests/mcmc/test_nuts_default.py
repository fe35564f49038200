"""Which kernel runs when none is given, and where its chains start."""

import math
import warnings

import attrs
import numpy as np
import pytest
from problems import assert_near

import mcframe as mc
from mcframe.mcmc.roughness import is_rough
from mcframe.mcmc.scouting import PARTY, Survey
from mcframe.mcmc.starting import Points

short_run = pytest.mark.filterwarnings("ignore::mcframe.ReliabilityWarning")


@attrs.frozen
class Obstacles(mc.Target):
    """A Laplace law about `centre`, cut off below `wall`, with a jump at 0."""

    centre: float = 0.0
    wall: float = -1e9
    jump: float = 0.0
    dim = 2

    def log_density(self, x):
        if x[0] < self.wall:
            return -math.inf
        return -np.sum(np.abs(x - self.centre)) + (self.jump if x[0] > 0 else 0.0)


@pytest.mark.parametrize(
    ("target", "mean", "kernel"),
    [
        (Obstacles(centre=1.0), 1, mc.NUTS),
        (Obstacles(centre=30.0, wall=0.0), 30, mc.NUTS),
        (Obstacles(wall=0.0), 1, mc.Cycle),
        (Obstacles(jump=1.0), math.tanh(0.5), mc.Cycle),
        (Obstacles(jump=0.1), math.tanh(0.05), mc.NUTS),
        (Obstacles(jump=3.0), math.tanh(1.5), mc.Cycle),
    ],
    ids=["kink", "distant wall", "wall", "jump", "small jump", "jump to where there is little"],
)
def test_kinks_walls_and_jumps_are_sampled_without_warnings(target, mean, kernel):
    sampler = mc.Sampler(target)
    trace = sampler.extend(sampler.run(seed=1), 9000)
    assert isinstance(trace.kernel, kernel)
    assert_near(mc.estimate(trace.draws[..., 0]), mean, stderr_below=0.02)


@pytest.mark.parametrize("jump", [0.0, -3.0])
def test_one_jump_among_many_dimensions_is_not_left_to_nuts(jump):
    def evaluate(x):
        return Points(x, -np.sum(x**2, axis=1) / 2 + jump * (x[:, 0] > 0), -x)

    x = np.random.default_rng(0).normal(size=(PARTY, 25))
    x[:, 0] = -abs(x[:, 0])
    found = Survey(evaluate(x), edge_share=0.0, is_easy=False, gradients=0, pace=0.0)
    assert is_rough(evaluate, found) == bool(jump)


def test_an_exponential_tail_is_not_taken_for_a_vast_scale():
    class LogGammas(mc.Target):
        dim = 10

        def log_density(self, x):
            return np.sum(x / 20 - np.exp(x))  # each has a standard deviation of 20

    with warnings.catch_warnings(action="ignore"):  # some trajectories diverge at the steep side
        trace = mc.Sampler(LogGammas()).run(1, chains=24, seed=2)
    assert np.mean(trace.stats["step_size"] < 0.005) < 0.15


def test_a_wall_is_no_divergence():
    trace = mc.Sampler(Obstacles(wall=0.0), mc.NUTS()).run(10_000, seed=1)
    assert trace.stats["at_edge"].mean() > 0.2
    assert not trace.stats["diverging"].any()
    assert_near(mc.estimate(trace.draws[..., 0]), 1, stderr_below=0.03)


def test_an_automatic_gradient_that_misses_the_slope_is_not_followed():
    class Rounded(mc.Target):
        dim = 1

        def log_density(self, x):
            return -0.5 * (np.floor(1e6 * x[0]) / 1e6) ** 2

    assert_near(mc.estimate(mc.Sampler(Rounded()).run(seed=1).draws ** 2), 1, stderr_below=0.04)
    with pytest.warns(mc.ReliabilityWarning, match="component 0.*small steps"):
        mc.Sampler(Rounded(), mc.MetropolisHastings(mc.Langevin(0.5))).run(10, seed=1)


def test_a_gradient_that_overflows_only_far_out_is_followed():
    class Naive(mc.Target):
        """The logit of a beta(2, 3) law. Beyond 355, the slope of the quotient underflows."""

        dim = 1

        def log_density(self, x):
            return np.log(1 / (1 + np.exp(x[0]))) - 4 * np.logaddexp(0, x[0]) + 2 * x[0]

    trace = mc.Sampler(Naive()).run(init=500, seed=1)
    assert isinstance(trace.kernel, mc.NUTS)
    assert_near(trace.estimate(lambda x: 1 / (1 + np.exp(-x[0]))), 0.4, stderr_below=0.01)


def test_no_chain_starts_where_rounding_would_freeze_it():
    class Cliffs(mc.Target):
        dim = 10

        def log_density(self, x):
            return -x @ x / 2 - np.sum(np.exp(300 * (x - 1)))

    for seed in range(5):
        with warnings.catch_warnings(action="ignore", category=mc.ReliabilityWarning):
            assert mc.Sampler(Cliffs()).run(20, seed=seed).stats["lp"].min() > -30


def test_roughness_that_no_trajectory_can_reach_is_ignored():
    class Ridge(mc.Target):
        dim = 2

        def log_density(self, x):
            cost = (300 * (x[1] - x[0] ** 2)) ** 2
            return -(x[0] ** 2) / 2 - cost - (np.floor(cost) if cost > 5000 else 0.0)

    for seed in range(4):
        with warnings.catch_warnings(action="ignore", category=mc.ReliabilityWarning):
            assert isinstance(mc.Sampler(Ridge()).run(1, seed=seed).kernel, mc.NUTS)


def test_a_discrete_target_gets_a_kernel_that_finds_its_scale():
    class Poisson(mc.Target):
        dim, discrete = 1, True

        def log_density(self, x):
            return x[0] * math.log(1e4) - math.lgamma(x[0] + 1) if x[0] >= 0 else -math.inf

    assert_near(mc.Sampler(Poisson()).run(seed=1).estimate(), 1e4, stderr_below=2)


def test_a_target_with_no_exact_gradient_needs_none():
    class Sorted(mc.Target):
        dim = 2

        def log_density(self, x):
            return -0.5 * np.sum(np.sort(x) ** 2)

    trace = mc.Sampler(Sorted()).run(10_000, seed=1)
    assert not trace.kernel.uses_gradient
    assert_near(mc.estimate(trace.draws**2), 1, stderr_below=0.03)
    with pytest.warns(mc.InterpreterWarning, match="finite differences"):
        trace = mc.Sampler(Sorted(), mc.NUTS()).run(3000, seed=1)
    assert_near(mc.estimate(trace.draws**2), 1, stderr_below=0.03)


@attrs.frozen
class TwoBasins(mc.Target):
    """Normals of unit mass, the right one times exp(log_weight). A cliff at 0 keeps them apart."""

    log_weight: float
    right_sd: float = 0.1
    dim = 4

    def log_density(self, x):
        centre, sd = (3.0, self.right_sd) if x[0] > 0 else (-3.0, 0.1)
        terms = mc.logpdf.normal(x[0], centre, 0.1) + np.sum(mc.logpdf.normal(x[1:], 0, sd))
        return terms + (self.log_weight if x[0] > 0 else 0.0)


def sides(target, chains=48):
    return mc.Sampler(target, mc.NUTS()).run(100, chains=chains, seed=1).draws[:, -1, 0] > 0


def test_no_chain_starts_in_a_negligible_mode():
    assert not sides(TwoBasins(-40.0)).any()


@pytest.mark.parametrize("target", [TwoBasins(-3.0), TwoBasins(0.0, 1e-5)], ids=["low", "narrow"])
def test_modes_that_matter_show_as_disagreement(target):
    with pytest.warns(mc.ReliabilityWarning, match="disagree"):
        assert 0.2 < sides(target).mean() < 0.8


@attrs.frozen
class ThreeGroups(mc.Model):
    y: np.ndarray

    def parameters(self):
        return {"weight": mc.Simplex(3), "mean": mc.Ordered(3), "sd": mc.Positive(3)}

    def log_prior(self, p):
        return np.sum(np.log(p.weight) - p.mean**2 / 200 + mc.logpdf.lognormal(p.sd, 0, 1))

    def log_likelihood(self, p):
        return np.log(np.exp(mc.logpdf.normal(self.y[:, None], p.mean, p.sd)) @ p.weight)


@short_run
def test_scouts_that_disagree_go_on_until_they_find_the_best_mode():
    centres = [-5, 0, 6]  # after their first outing, some parties have yet to tell them apart
    y = np.random.default_rng(0).normal(np.repeat(centres, [30, 75, 45]))
    trace = mc.Sampler(ThreeGroups(y)).run(10, chains=240, warmup=200, seed=1)
    assert np.abs(trace["mean"].mean(axis=1) - centres).max() < 1


@short_run
def test_scouts_leave_a_chain_independent_of_the_others():
    sampler = mc.Sampler(TwoBasins(-40.0), mc.NUTS())
    many = sampler.run(20, chains=15, seed=1, threads=2).draws
    for chains in (1, 13):
        assert np.array_equal(
            sampler.run(20, chains=chains, seed=1, threads=1).draws, many[:chains]
        )


def test_the_warm_up_notices_narrow_places_before_they_diverge():
    class LatentProcess(mc.Model):
        y = np.array([40.0, 37, 29, 12, 4, 3, 9, 19, 77, 82, 33])
        distances = 2.0 * (np.arange(11)[:, None] - np.arange(11))

        def parameters(self):
            return {"length": mc.Positive(), "height": mc.Positive(), "z": mc.Real(11)}

        def log_prior(self, p):
            return mc.logpdf.gamma(p.length, 25, 4) - p.height**2 / 8 - p.z @ p.z / 2

        def log_likelihood(self, p):
            correlation = np.exp(-0.5 * (self.distances / p.length) ** 2) + 1e-10 * np.eye(11)
            return mc.logpdf.poisson_log(self.y, p.height * (np.linalg.cholesky(correlation) @ p.z))

    aims = mc.Sampler(LatentProcess()).run(1, chains=16, seed=1).tuning.aim
    assert np.sum(aims == 0.95) >= 12  # 97% of chains do, and none if stumbles are ignored
    assert np.all(mc.Sampler(TwoBasins(-40.0), mc.NUTS()).run(1, seed=1).tuning.aim == 0.8)
