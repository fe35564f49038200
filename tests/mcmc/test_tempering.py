"""Parallel and simulated tempering."""

import math

import attrs
import numpy as np
import pytest
from problems import assert_near
from scipy import stats

import mcframe as mc
from mcframe import plots
from mcframe.mcmc.kernels.tempering import trips

TUNED = mc.MetropolisHastings(mc.RandomWalk())
BOTH = [mc.ParallelTempering, mc.SimulatedTempering]


@attrs.frozen
class Distant(mc.Target):
    """Modes of weight 0.3 and 0.7, 30 standard deviations apart. With `nu`, they are Student's."""

    dim: int
    width: float = 1.0
    nu: float = 0.0
    bound: float = math.inf

    def shape(self, squares):
        return -(self.nu + self.dim) / 2 * np.log1p(squares / self.nu) if self.nu else -squares / 2

    def log_density(self, x):
        if np.max(np.abs(x)) > self.bound:
            return -math.inf
        left = math.log(0.3) + self.shape(np.sum(x**2))
        right = self.shape(np.sum((x - 30 / math.sqrt(self.dim)) ** 2) / self.width**2)
        return np.logaddexp(left, math.log(0.7 / self.width**self.dim) + right)


def right_weight(trace):
    return mc.estimate(trace.draws.mean(axis=2) > 15 / math.sqrt(trace.draws.shape[2]))


@pytest.mark.parametrize("tempering", BOTH)
@pytest.mark.parametrize(
    "target", [Distant(2), Distant(2, width=0.4), Distant(2, nu=3.0), Distant(2, bound=26.0)]
)
def test_distant_modes_get_their_weights_with_no_settings(tempering, target):
    draws = 200_000 if target.nu else 40_000  # heavy tails allow little heat
    trace = mc.Sampler(target, tempering(TUNED)).run(draws, init=[0, 0], seed=1)
    assert_near(right_weight(trace), 0.7, stderr_below=0.015)
    for ladder in trace.ladders:
        assert ladder.round_trips > 1000
        if target.nu:  # beyond 2.5, the tails are improper
            assert 1.5 < ladder.temperatures[-1] < 2
        else:
            assert ladder.swap_rates.min() > 0.3


@pytest.mark.parametrize("tempering", BOTH)
def test_extending_and_threads_change_no_bit(tempering):
    sampler = mc.Sampler(Distant(2), tempering(TUNED))
    whole = sampler.run(80, seed=1, threads=1)
    joined = sampler.extend(sampler.run(33, seed=1, threads=2), 47)
    assert np.array_equal(whole.draws, joined.draws)
    assert np.array_equal(whole.stats["round_trips"], joined.stats["round_trips"])
    assert len(plots.ladder(whole).lines) >= 4
    with pytest.raises(ValueError, match="needs a level at the prior"):
        _ = whole.log_evidence
    with pytest.raises(ValueError, match="keep_levels"):
        whole.level_draws(1)


@pytest.mark.parametrize("tempering", BOTH)
@pytest.mark.parametrize("warmup", [0, 1, 5, 20])
def test_a_short_warmup_ends_and_moves(tempering, warmup):
    trace = mc.Sampler(Distant(2), tempering(TUNED)).run(99, warmup=warmup, seed=1)
    assert np.all(trace.acceptance_rate > 0.05)


def test_a_ladder_that_is_never_crossed_is_flagged():
    with pytest.warns(mc.ReliabilityWarning, match="from only 4 trips"):
        mc.Sampler(Distant(2), mc.SimulatedTempering(TUNED)).run(warmup=20, init=[0, 0], seed=1)


# Whether a chain finds the wider mode is a toss-up, and decides which count of trips falls short.
@pytest.mark.parametrize(
    ("width", "message"), [(0.5, "half as wide as the others"), (2.0, "trips to the hottest")]
)
def test_unequal_modes_in_ten_dimensions_are_flagged(width, message):
    sampler = mc.Sampler(Distant(10, width), mc.ParallelTempering(TUNED))
    with pytest.warns(mc.ReliabilityWarning) as caught:
        sampler.run(3000, chains=2, init=np.zeros(10), seed=1)
    assert any(message in str(warning.message) for warning in caught)


def test_effective_trips_discount_a_point_that_stays_cold():
    counts, replica = trips.new_trips(dim=1), mc.State(cold_draws=0)
    for length in (1, 1, 1, 97):
        for i in range(length):
            trips.count_draw(counts, replica, returned=i == 0)
    assert trips.statistics(counts) == {"round_trips": 4, "effective_trips": 1, "trips_needed": 8}


class Well(mc.Target):
    """exp(-H / 0.1), where H = x⁴/4 - x²/2."""

    dim = 1

    def log_density(self, x):
        return -10 * (x[0] ** 4 / 4 - x[0] ** 2 / 2)

    def gradient(self, x):
        return -10 * (x**3 - x)


class Drifting(mc.Proposal):
    def propose(self, x, rng):
        step = rng.normal(0.5, 1.0)
        return x + step, -step


ASYMMETRIC = mc.MetropolisHastings(Drifting())
SQUARES = {1: 0.871362908042, 2: 0.830895352665, 5: 0.893464969574, 10: 1.04179729649}
MASSES = {1: 15.1701961737, 2: 6.2458273368, 5: 4.16574806895, 10: 3.90513716986}


def assert_each_level_has_its_law(trace):
    for level, temperature in enumerate(trace.ladders[0].temperatures):
        x, weights = trace.level_draws(level)
        excess = weights * (x[:, 0] ** 2 - SQUARES[round(temperature)]) / weights.mean()
        assert_near(mc.estimate(excess), 0, stderr_below=0.015)


def run_well(kernel):
    return mc.Sampler(Well(), kernel).run(300_000, chains=1, seed=1)


def test_textbook_parallel_tempering():
    kernel = mc.ParallelTempering(ASYMMETRIC, [1, 10], move_probability=0.4, keep_levels=True)
    trace = run_well(kernel)
    assert_each_level_has_its_law(trace)
    assert trace.ladders[0].swap_rates == pytest.approx([0.534232347264], abs=0.01)


@pytest.mark.parametrize("normalised", [True, False])
def test_textbook_simulated_tempering(normalised):
    weights = [1 / MASSES[1], 1 / MASSES[10]] if normalised else [1, 1]
    options = {"move_probability": 0.5, "weights": weights, "keep_levels": True}
    trace = run_well(mc.SimulatedTempering(ASYMMETRIC, [1, 10], **options))
    assert_each_level_has_its_law(trace)
    assert_near(mc.estimate(trace.draws**2), SQUARES[1], stderr_below=0.005)
    (ladder,) = trace.ladders
    assert ladder.shares[0] == pytest.approx(0.5 if normalised else 0.795278168957, abs=0.01)
    if normalised:
        assert ladder.swap_rates == pytest.approx([0.633243340295], abs=0.01)


def test_simulated_tempering_learns_the_masses_and_corrects_a_lopsided_proposal():
    a = [[0.1, 0.6, 0.2, 0.1], [0.2, 0, 0.7, 0.1], [0.3, 0.1, 0, 0.6], [0.5, 0.3, 0.2, 0]]
    kernel = mc.SimulatedTempering(ASYMMETRIC, list(MASSES), level_proposal=a, keep_levels=True)
    trace = run_well(kernel)
    assert_each_level_has_its_law(trace)
    exact = np.log(MASSES[1]) - np.log(list(MASSES.values()))
    assert trace.ladders[0].log_weights == pytest.approx(exact, abs=0.15)


def test_gradients_follow_their_points_through_swaps():
    mala = mc.MetropolisHastings(mc.Langevin(0.06))
    assert_each_level_has_its_law(run_well(mc.ParallelTempering(mala, [1, 2, 5], keep_levels=True)))


def test_a_tempered_hastings_term_is_caught():
    class Planted(Drifting):
        def move(self, target, point, state, rng):
            y, log_hastings = self.propose(point.x, rng)
            return target.at(y), target.beta * log_hastings

    kernel = mc.ParallelTempering(mc.MetropolisHastings(Planted()), [1, 4])
    with pytest.raises(AssertionError, match="invariant"):
        mc.check_kernel(kernel, steps=300, chains=4000, seed=1)


@pytest.mark.parametrize(
    "kernel",
    [
        mc.Cycle([mc.ParallelTempering(mc.Gibbs(ASYMMETRIC), [1, 4]), mc.Slice()]),
        mc.Gibbs(mc.SimulatedTempering(ASYMMETRIC, [1, 2, 4])),
    ],
)
def test_nested_tempering_is_invariant(kernel):
    assert mc.check_kernel(kernel, steps=300, chains=4000, seed=1).moved > 0.9


@attrs.frozen
class Posterior(mc.Target):
    """A N(0, 1) prior, and a normal likelihood about 0 that is zero below `floor`."""

    sd: float
    floor: float
    dim = 1

    def log_parts(self, x):
        likelihood = -((x[0] / self.sd) ** 2) / 2 if x[0] > self.floor else -math.inf
        return -(x[0] ** 2) / 2 - math.log(2 * math.pi) / 2, likelihood

    def log_density(self, x):
        return sum(self.log_parts(x))


@pytest.mark.parametrize("tempering", BOTH)
@pytest.mark.parametrize(("sd", "floor"), [(math.inf, 0.0), (1e-5, -math.inf), (0.1, 0.0)])
def test_the_evidence(tempering, sd, floor):
    trace = mc.Sampler(Posterior(sd, floor), tempering(TUNED)).run(50_000, seed=1)
    variance = 1 / (1 + sd**-2)
    exact = math.log(variance) / 2 + math.log(stats.norm.sf(floor))
    assert_near(trace.log_evidence, exact, stderr_below=0.03)
    assert_near(mc.estimate(trace.draws**2 / variance), 1, stderr_below=0.02)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mc.ParallelTempering(mc.Cycle([mc.Gibbs({0: np.add})])), "exact conditional"),
        (lambda: mc.SimulatedTempering(mc.ParallelTempering(TUNED)), "tempered already"),
        (lambda: mc.Gibbs(mc.ParallelTempering(TUNED)), "can't update a Gibbs block"),
        (lambda: mc.ParallelTempering(TUNED, [1, 0.5]), "must rise from 1"),
        (lambda: mc.ParallelTempering(TUNED, [1, math.inf]), "proper prior"),
        (lambda: mc.ParallelTempering(TUNED, [1, 2], hottest=5), "not both"),
        (lambda: mc.ParallelTempering(TUNED, move_probability=1), "between 0 and 1"),
        (lambda: mc.SimulatedTempering(TUNED, weights=[1, 2]), "need the temperatures"),
        (lambda: mc.SimulatedTempering(TUNED, [1, 2], weights=[1, 0]), "2 positive"),
        (lambda: mc.SimulatedTempering(TUNED, [1, 2], level_proposal=np.ones((2, 2))), "sum to 1"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mc.Sampler(Well(), make()).run()
