"""Slice, Gibbs, Cycle and Mixture, alone and nested."""

import math

import attrs
import numpy as np
import pytest
from problems import Normal, assert_near
from scipy import stats

import mcframe as mc

WALK = mc.MetropolisHastings(mc.RandomWalk(1.0))
MALA = mc.MetropolisHastings(mc.Langevin(0.15))


class Correlated(mc.Target):
    """Standard normals with a correlation of 0.9."""

    dim = 2

    def log_density(self, x):
        return -(x[0] ** 2) / 2 - (x[1] - 0.9 * x[0]) ** 2 / 0.38

    def gradient(self, x):
        return -(x - 0.9 * x[::-1]) / 0.19


EXACT = stats.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]])


def first(x, rng):
    return rng.normal(0.9 * x[1], math.sqrt(0.19))


def second(x, rng):
    return rng.normal(0.9 * x[0], math.sqrt(0.19))


@attrs.frozen
class Scaled(mc.Target):
    sd: np.ndarray

    @property
    def dim(self):
        return len(self.sd)

    def log_density(self, x):
        return -0.5 * np.sum((x / self.sd) ** 2)


@pytest.mark.parametrize(
    "kernel",
    [
        mc.Gibbs({0: MALA, 1: second}, order="random"),
        mc.Mixture([mc.Cycle([MALA, WALK]), mc.Gibbs([([1, 0], mc.Gibbs(mc.Slice()))])], [2, 1]),
        mc.Cycle([mc.Gibbs({0: first}), mc.Gibbs({1: mc.Mixture([MALA, MALA])})]),
    ],
)
def test_nestings_are_invariant(kernel):
    assert mc.check_kernel(kernel, Correlated(), EXACT, seed=1).moved > 0.9


def test_a_stale_gradient_fails_the_check():
    class Stale(mc.Kernel):
        uses_gradient = True

        def start(self, target, x):
            return MALA.start(target, x)

        def transition(self, target, point, state, rng):
            moved = target.at(np.array([point.x[0], second(point.x, rng)]))
            stale = mc.Point(moved.x, moved.log_density, point.gradient)
            return MALA.transition(target, stale, state, rng)

    with pytest.raises(AssertionError, match="invariant"):
        mc.check_kernel(Stale(), Correlated(), EXACT, seed=1)


@attrs.frozen
class Lumps(mc.Target):
    """Slices of several pieces, on which doubling is wrong without Neal's test."""

    dim = 1

    def log_density(self, x):
        return np.logaddexp(-(x[0] ** 2) / 2, -50 * (x[0] - 4) ** 2 + math.log(10))


def test_slice_is_invariant_on_slices_of_several_pieces():
    def exact(rng):
        return rng.normal() if rng.random() < 0.5 else rng.normal(4, 0.1)

    assert mc.check_kernel(mc.Slice(0.3), Lumps(), exact, seed=1).moved == 1


def test_slice_samples_integers():
    class Poisson(mc.Target):
        dim, discrete = 1, True

        def log_density(self, x):
            return x[0] * math.log(3) - math.lgamma(x[0] + 1) if x[0] >= 0 else -math.inf

    assert mc.check_kernel(mc.Slice(), Poisson(), stats.poisson(3), seed=1).moved > 0.7


@pytest.mark.parametrize("warmup", [0, 1, 20, None])
def test_slice_has_no_scale_of_its_own(warmup):
    sd = np.array([1e-8, 1, 1e8])
    trace = mc.Sampler(Scaled(sd), mc.Slice()).run(4000, warmup=warmup, init=[0, 0, 0], seed=1)
    assert_near(mc.estimate((trace.draws / sd) ** 2), 1, stderr_below=0.03)
    if warmup is None:
        assert np.all(np.abs(np.log(trace.tuning.width / sd / 8)) < 1)


def test_slice_ends_on_a_flat_target():
    with pytest.raises(ValueError, match=r"no end to the density along x\[1\]"):
        mc.Sampler(Scaled(np.array([1, np.inf, 1])), mc.Slice()).run(seed=1)


def test_hundreds_of_blocks_share_one_kernel_and_tune_apart():
    sd = np.geomspace(1e-3, 1e3, 200)
    kernel = mc.Gibbs([(i, mc.Slice()) for i in range(200)])
    assert len(kernel.parts()) == 1
    trace = mc.Sampler(Scaled(sd), kernel).run(500, chains=2, warmup=100, seed=1)
    assert_near(mc.estimate(((trace.draws / sd) ** 2).mean(axis=2)), 1, stderr_below=0.01)
    assert np.all(np.abs(np.log(trace.tuning.groups[0].kernel.width[..., 0] / sd / 8)) < 1)


def test_only_those_that_need_an_evaluation_pay_for_it():
    calls = {"density": 0, "gradient": 0}

    class Counted(Correlated):
        def log_density(self, x):
            calls["density"] += 1
            return super().log_density(x)

        def gradient(self, x):
            calls["gradient"] += 1
            return super().gradient(x)

    def count(kernel):
        calls.update(density=0, gradient=0)
        with pytest.warns(mc.InterpreterWarning):
            mc.Sampler(Counted(), kernel).run(1, thin=1000, chains=1, warmup=0, seed=1)
        return calls

    assert 1000 <= count(mc.Gibbs({0: first, 1: second}))["density"] < 1010
    assert 100 < count(mc.Mixture([WALK, MALA], [9, 1]))["gradient"] < 300


def test_parts_tune_themselves_report_and_warn():
    class Noted(mc.Kernel):
        def start(self, target, x):
            return mc.State(progress=0.0)

        def transition(self, target, point, state, rng):
            return point

        def adapt(self, point, state, progress):
            state.progress = progress

        def statistics(self, state):
            return {"diverging": True}

        def warnings(self, stats):
            return [f"{stats['diverging'].mean():.1f} diverged"]

    tuned = mc.MetropolisHastings(mc.RandomWalk())
    sampler = mc.Sampler(Normal(1e-5), mc.Mixture([tuned, Noted()], [7, 3]))
    with pytest.warns(mc.ReliabilityWarning, match="0.3 diverged"):
        trace = sampler.run(5000, seed=1)
    assert np.all(trace.tuning.parts[1].progress == 1)
    assert np.array_equal(np.isnan(trace.stats["acceptance_rate"]), trace.stats["diverging"])
    assert np.all(np.abs(trace.acceptance_rate - 0.44) < 0.12)


@attrs.frozen
class Squares(mc.Target):
    a: float
    dim = 2

    def log_density(self, x):
        inside = np.all((x >= 0) & (x <= 1)) or np.all((x >= self.a) & (x <= self.a + 1))
        return 0.0 if inside else -np.inf


def squares_sampler(a, conditionals_for=None):
    b = conditionals_for or a

    def given(other, rng):
        return rng.uniform(0 if other < 1 else b, b + 1 if other > b else 1)

    blocks = {0: lambda x, rng: given(x[1], rng), 1: lambda x, rng: given(x[0], rng)}
    return mc.Sampler(Squares(a), mc.Gibbs(blocks))


@pytest.mark.parametrize(
    ("a", "variance", "covariance", "asymptotic"),
    [(0.5, 0.16369047619, 0.0714285714286, 0.2589286), (0.9, 0.287265494, 0.203517588, 2.2153269)],
)
def test_gibbs_on_overlapping_squares(a, variance, covariance, asymptotic):
    x = squares_sampler(a).run(100_000, init=[0.2, 0.2], seed=1).draws - (a + 1) / 2
    moments = np.stack([x[..., 0], x[..., 1] ** 2, x[..., 0] * x[..., 1]], axis=2)
    assert_near(mc.estimate(moments), [0, variance, covariance], stderr_below=0.003)
    assert mc.asymptotic_variance(x[..., 0]) == pytest.approx(asymptotic, rel=0.05)


def test_gibbs_on_squares_that_only_touch_is_flagged():
    with pytest.warns(mc.ReliabilityWarning, match="disagree"):
        trace = squares_sampler(1.0).run(chains=2, init=[[0.5, 0.5], [1.5, 1.5]], seed=1)
    assert_near(mc.estimate(trace.draws[:1]), 0.5, stderr_below=0.012)


def test_gibbs_on_long_blocks_that_interleave():
    class Ring(mc.Target):
        """Ising's chain of spins, closed."""

        dim, discrete = 20, True

        def log_density(self, x):
            return 0.5 * np.sum(x * np.roll(x, 1))

    def heat_bath(sites):
        def draw(x, rng):
            field = (np.roll(x, 1) + np.roll(x, -1))[sites]
            return np.where(rng.random(len(sites)) < 1 / (1 + np.exp(-field)), 1, -1)

        return sites, draw

    gibbs = mc.Gibbs([heat_bath(np.arange(0, 20, 2)), heat_bath(np.arange(-19, 0, 2))])
    trace = mc.Sampler(Ring(), gibbs).run(5000, init=np.ones(20, int), seed=1)
    found, t = trace.estimate(lambda x: np.mean(x * np.roll(x, 1))), math.tanh(0.5)
    assert abs(found.value - (t + t**19) / (1 + t**20)) < 4 * found.stderr < 0.01
    np.testing.assert_allclose(trace.stats["lp"], trace.values(Ring().log_density))


def test_a_conditional_that_leaves_the_support_is_an_error():
    with pytest.raises(ValueError, match="exact conditional led to"):
        squares_sampler(1.0, conditionals_for=0.5).run(init=[0.7, 0.7], seed=1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mc.Gibbs({0: first}), r"No block updates x\[1\]"),
        (lambda: mc.Gibbs({(1, 0): mc.Gibbs({0: WALK})}), r"No block updates x\[0\]"),
        (lambda: mc.Gibbs({(0, 1, 2): WALK}), "out of range"),
        (lambda: mc.Gibbs({(0, 1, -1): WALK}), "twice"),
        (lambda: mc.Gibbs({0.5: WALK}), "coordinates are an index"),
        (lambda: mc.Gibbs([WALK, WALK]), "is a pair"),
        (lambda: mc.Gibbs({0: mc.Slice}), "not a class"),
        (lambda: mc.Gibbs(WALK, order="shuffled"), "order must be"),
        (lambda: mc.Cycle([mc.RandomWalk()]), "not a kernel"),
        (lambda: mc.Cycle([]), "one or more"),
        (lambda: mc.Mixture([WALK, MALA], [1, 0]), "2 positive numbers"),
        (lambda: mc.Slice(-1), "positive"),
        (lambda: mc.Slice([1, 2, 3]), "3 widths"),
    ],
)
def test_bad_compositions_are_refused(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mc.Sampler(Correlated(), make()).run()
