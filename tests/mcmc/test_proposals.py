"""Proposals and rules against closed forms, quadrature and transition matrices."""

import math

import attrs
import numpy as np
import pytest
from scipy import stats

import mcframe as mc
from mcframe import logpdf


@attrs.frozen
class Normal(mc.Target):
    mean: np.ndarray = np.zeros(1)
    precision: np.ndarray = np.eye(1)

    @property
    def dim(self):
        return len(self.mean)

    def log_density(self, x):
        return (x - self.mean) @ self.gradient(x) / 2

    def gradient(self, x):
        return self.precision @ (self.mean - x)


@attrs.frozen
class Binomial(mc.Target):
    n: int
    dim = 1
    discrete = True

    def log_density(self, x):
        return logpdf.binomial(x[0], self.n, 0.3)


class Geometric(mc.Target):
    dim = 1
    discrete = True

    def log_density(self, x):
        return logpdf.geometric(x[0], 0.3)


class Quartic(mc.Target):
    dim = 1

    def log_density(self, x):
        return -2 * np.log1p(x[0] ** 2)


def run(target, proposal, rule=None, draws=100_000, **options):
    kernel = mc.MetropolisHastings(proposal, rule or mc.Metropolis())
    return mc.Sampler(target, kernel).run(draws, seed=1, **options)


def assert_mean(values, exact, precision):
    found = mc.estimate(values)
    assert abs(found.value - exact) < 4 * found.stderr < 4 * precision


def assert_mixing(trace, acceptance, time):
    assert_mean(trace.stats["acceptance_rate"], acceptance, 0.002)
    assert trace.draws.size / mc.ess(trace.draws[..., 0]) == pytest.approx(time, rel=0.12)


def test_binomial_by_uniform_proposals():
    trace = run(Binomial(20), mc.Independence(stats.randint(0, 21)))
    assert trace.draws.dtype == np.int64
    assert_mean(trace.draws[..., 0], 6, 0.01)
    assert_mean((trace.draws[..., 0] - 6) ** 2, 4.2, 0.03)
    assert_mixing(trace, 0.313348122518, 4.18987734143)
    draws = run(Binomial(3), mc.Independence(stats.randint(0, 4))).draws[..., 0]
    for k in range(4):
        assert_mean(draws == k, stats.binom.pmf(k, 3, 0.3), 0.002)


def test_geometric_by_an_integer_walk():
    trace = run(Geometric(), mc.IntegerWalk(3))
    assert trace.draws.min() == 1
    assert_mean(trace.draws[..., 0], 10 / 3, 0.03)
    assert_mixing(trace, 0.580857142857, 24.4940390134)


def test_scale_mixture_on_the_positive_half():
    trace = run(Quartic(), mc.ScaleMixture(2, 0.5), init=[1])
    assert_mean(trace.stats["acceptance_rate"], 0.716289881927, 0.002)
    for level, quantile in {0.05: 0.0393103495456, 0.5: 0.441610791705, 0.95: 1.837386231}.items():
        assert_mean(trace.draws[..., 0] <= quantile, level, 0.004)


def test_scale_mixture_with_no_width_keeps_to_its_lattice():
    trace = run(Quartic(), mc.ScaleMixture(2, 0), init=[1])
    assert (np.log2(trace.draws) % 1 == 0).all()
    assert_mean(trace.stats["acceptance_rate"], 0.71758717158, 0.002)
    for point, mass in {0.125: 0.106949236798, 0.5: 0.28241282842, 2: 0.0706032071051}.items():
        assert_mean(trace.draws[..., 0] == point, mass, 0.002)


def test_scale_mixture_is_flagged_on_both_sides_and_mended_by_a_random_walk():
    sides = [[-1], [-1], [1], [1]]
    with pytest.warns(mc.ReliabilityWarning, match="disagree"):
        run(Quartic(), mc.ScaleMixture(), draws=5000, init=sides)
    kernels = [mc.MetropolisHastings(p) for p in (mc.ScaleMixture(), mc.RandomWalk(1.0))]
    trace = mc.Sampler(Quartic(), mc.Mixture(kernels)).run(50_000, init=[1], seed=1)
    assert_mean(trace.draws[..., 0] <= 1, 0.5 + 0.818309886184 / 2, 0.003)
    assert_mean(trace.draws[..., 0] <= 0, 0.5, 0.005)


@pytest.mark.parametrize(
    ("rule", "scale", "acceptance", "time"),
    [
        (mc.Metropolis(), 1.0, 0.704832764699, 8.30042953885),
        (mc.Metropolis(), 2.4, 0.442284123247, 4.39677712597),
        (mc.Barker(), 0.5, 0.472956653799, 36.7145164012),
        (mc.Barker(), 2.4, 0.275454803503, 6.7646011508),
        (mc.Barker(), 5.0, 0.153471334872, 9.65633410339),
    ],
)
def test_acceptance_rules(rule, scale, acceptance, time):
    assert_mixing(run(Normal(), mc.RandomWalk(scale), rule), acceptance, time)


def test_barkers_rule_at_the_extremes():
    logs = [mc.Barker().log_probability(r) for r in (-math.inf, -1e3, 0.0, 1e3, math.inf)]
    assert logs == [-math.inf, -1e3, -math.log(2), 0, 0]


class WideNormal:
    def sample(self, rng):
        return rng.normal(0, 2)

    def log_density(self, x):
        return -(x[0] ** 2) / 8


@pytest.mark.parametrize(
    ("law", "bound", "acceptance", "time"),
    [
        (WideNormal(), 2.0, 0.590334470674, 1.87005665541),
        (stats.t(3), 1.17036359012, 0.881323390257, 1.23487168779),
    ],
)
def test_independence_sampler(law, bound, acceptance, time):
    trace = run(Normal(), mc.Independence(law))
    assert_mixing(trace, acceptance, time)
    origins, chances = trace.draws[:, :-1, 0], trace.stats["acceptance_rate"][:, 1:]
    for centre in (0.0, 1.0, 2.0):
        near = chances[np.abs(np.abs(origins) - centre) < 0.1]
        assert near.mean() > 1 / bound - 4 * near.std() / math.sqrt(near.size)


SIGMA = np.array([[2.0, 0.5], [0.5, 1.0]])


@pytest.mark.parametrize(
    ("step", "covariance", "acceptance"),
    [
        (0.5, None, 0.88207426753),
        (2.0, None, 0.352665846829),
        (1.0, SIGMA, 2 / 3),
        (2.0, SIGMA, 0.292893218813),
    ],
)
def test_mala(step, covariance, acceptance):
    trace = run(Normal([3.0, 6.0], np.linalg.inv(SIGMA)), mc.Langevin(step, covariance))
    assert_mean(trace.stats["acceptance_rate"], acceptance, 0.002)
    assert_mean(trace.draws[..., 0] ** 3 + trace.draws[..., 1] ** 2, 82, 0.3)


def test_the_unadjusted_diffusion_has_its_known_bias():
    @attrs.frozen
    class Diffusion(mc.SDE):
        target: Normal

        def drift(self, t, x):
            return self.target.gradient(x)

        def diffusion(self, t, x):
            return math.sqrt(2)

    simulator = mc.Simulator(Diffusion(Normal([3.0, 6.0], np.linalg.inv(SIGMA))), dt=0.5)
    x = simulator.run([3, 6], 50_000, paths=4, seed=1).x[:, 100:]
    assert_mean(x[..., 0] ** 3 + x[..., 1] ** 2, 85, 0.4)


@attrs.frozen
class ObservedSum(mc.Target):
    """Independent normals of sd 1/k, whose first two sum to 1 when seen with noise of sd 0.1."""

    sd: np.ndarray

    @property
    def dim(self):
        return len(self.sd)

    def log_density(self, x):
        return -np.sum((x / self.sd) ** 2) / 2 - 50 * (x[0] + x[1] - 1) ** 2


def test_crank_nicolsons_step_does_not_shrink_with_the_dimension():
    steps = []
    for dim in (20, 500):
        sd = 1 / np.arange(1, dim + 1)
        proposal = mc.CrankNicolson(covariance=sd**2)
        trace = run(ObservedSum(sd), proposal, draws=2000, thin=10, init=np.zeros(dim))
        assert_mean(trace.draws[..., 0], 1 / 1.26, 0.02)
        assert_mean((trace.draws[..., -1] * dim) ** 2, 1, 0.06)
        steps.append(trace.tuning.proposal.step.mean())
    assert steps[1] == pytest.approx(steps[0], rel=0.25)


class Triangle:
    def sample(self, rng):
        return math.sqrt(rng.random())

    def log_density(self, x):
        return math.log(2 * x[0]) if 0 < x[0] < 1 else -math.inf


@pytest.mark.parametrize(
    ("target", "proposal", "message"),
    [
        (Geometric(), mc.RandomWalk(), "target is discrete"),
        (Geometric(), mc.ScaleMixture(), "target is discrete"),
        (Geometric(), mc.CrankNicolson(), "target is discrete"),
        (Geometric(), mc.Independence(stats.expon()), "target is discrete"),
        (Geometric(), mc.Independence(WideNormal()), "target is discrete"),
        (Normal(), mc.IntegerWalk(1), "target is continuous"),
        (Normal(), mc.Independence(stats.poisson(3)), "target is continuous"),
        (Normal(), mc.Independence(stats.norm([0, 0])), "dim is 1"),
        (Normal(), mc.CrankNicolson(mean=[0, 0]), "dim is 1"),
        (Normal(), mc.Independence(stats.expon()), "no mass"),
        (Normal(), mc.Independence(stats.uniform(-3, 6)), "no mass"),
        (Normal(), mc.Independence(Triangle()), "no mass"),
        (Binomial(3), mc.Independence(stats.randint(1, 4)), r"no mass at x = \[0\]"),
        (Binomial(3), mc.Independence(stats.randint(0, 3)), r"no mass at x = \[3\]"),
    ],
)
def test_pairings_that_would_sample_the_wrong_law_are_refused(target, proposal, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(target, proposal, init=[1])


def test_a_bounded_proposal_serves_where_the_mass_beyond_it_is_negligible():
    proposal = mc.Independence(stats.uniform(-10, 20))
    assert_mean(run(Normal(), proposal).draws[..., 0] ** 2, 1, 0.01)
    with pytest.raises(ValueError, match=r"no mass at x = \[11.\]"):
        run(Normal(), proposal, init=[[0], [0], [11], [0]])


def test_a_partial_proposal_is_invariant():
    proposal = mc.Independence(stats.expon(), partial=True)
    assert 0.4 < mc.check_kernel(proposal, Normal(), stats.norm(), seed=1).moved < 0.6


def test_bad_proposals_are_refused_when_made():
    class Misspelt(mc.Proposal):
        def proposal(self, x, rng):
            return x, 0.0

    for make, message in [
        (Misspelt, "must define propose"),
        (lambda: mc.IntegerWalk(0.5), "whole number"),
        (lambda: mc.ScaleMixture(2, 1), "eps < a - 1"),
        (lambda: mc.CrankNicolson(1.5), "1 at most"),
        (lambda: mc.Independence(stats.norm), "needs its parameters"),
        (lambda: mc.Independence(stats.norm(0, -1)), "not valid"),
        (lambda: mc.Independence(WideNormal), "instance"),
        (lambda: mc.Independence(2.0), "neither"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            make()
