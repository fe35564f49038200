"""RandomWalk() and Langevin() find their own steps and covariances."""

import itertools
import math

import attrs
import numpy as np
import pytest

import mcframe as mc

both = pytest.mark.parametrize("proposal", [mc.RandomWalk, mc.Langevin])


@attrs.frozen
class Autoregressive(mc.Target):
    """A normal whose neighbouring coordinates have the correlation rho."""

    mean: np.ndarray
    sd: np.ndarray
    rho: float = 0.0

    @property
    def dim(self):
        return len(self.sd)

    def log_density(self, x):
        return np.sum((x - self.mean) * self.gradient(x)) / 2

    def gradient(self, x):
        z = (x - self.mean) / self.sd
        pull = z.copy()
        pull[1:] = (z[1:] - self.rho * z[:-1]) / (1 - self.rho**2)
        pull[:-1] = pull[:-1] - self.rho * pull[1:]
        return -pull / self.sd

    def covariance(self):
        lags = np.abs(np.subtract.outer(range(self.dim), range(self.dim)))
        return self.rho**lags * np.outer(self.sd, self.sd) if self.rho else self.sd**2


def normal(sd, rho=0.0, far=0.0):
    sd = np.array(sd, float)
    return Autoregressive(far * sd * (-1.0) ** np.arange(len(sd)), sd, rho)


WIDE = [1e-8, 1, 1e8]
EXPONENTIAL, UNIFORM, STUDENT, LOG_EXPONENTIAL, FLAT = range(5)


@attrs.frozen
class Shape(mc.Target):
    kind: int
    unit: float = 1.0
    dim = 1

    def log_density(self, x):
        z = x[0] / self.unit
        if self.kind == EXPONENTIAL:
            return -z if z > 0 else -math.inf
        if self.kind == UNIFORM:
            return 0.0 if 0 < z < 1 else -math.inf
        if self.kind == STUDENT:
            return -2 * math.log1p(z * z)
        return z - np.exp(z) if self.kind == LOG_EXPONENTIAL else 0.0

    def gradient(self, x):
        z = x[0] / self.unit
        slopes = np.array([-1.0, 0.0, -4 * z / (1 + z * z), 1 - np.exp(min(z, 700.0)), 0.0])
        return np.array([slopes[self.kind] / self.unit])


def run(target, proposal, draws, rule=None, **options):
    kernel = mc.MetropolisHastings(proposal, rule or mc.Metropolis())
    return mc.Sampler(target, kernel).run(draws, seed=1, **options)


def assert_mean(values, exact, precision):
    found = mc.estimate(values)
    assert abs(found.value - exact) < 4 * found.stderr < 4 * precision


def jumps(trace, target):
    """Each chain's mean squared jump, in the coordinate where it is least: a proxy of ESS."""
    return np.mean((np.diff(trace.draws, axis=1) / target.sd) ** 2, axis=1).min(axis=1)


@both
@pytest.mark.parametrize(
    "target",
    [
        normal(WIDE),
        normal(WIDE, rho=0.9),
        normal([1, 1e-3, 10], rho=0.5, far=1e6),
        normal([1, 1, 1], rho=0.999, far=1e3),
        normal(np.logspace(-2, 2, 20), rho=0.9),
        normal(np.logspace(-3, 3, 200), far=100),
    ],
    ids=["wide", "wide and correlated", "far", "far on a ridge", "20 dimensions", "200 dimensions"],
)
def test_tuning_comes_close_to_knowing_the_covariance(proposal, target):
    thin = target.dim // 3 if proposal is mc.RandomWalk else 1
    trace = run(target, proposal(), 4000, thin=thin)
    z = (trace.draws - target.mean) / target.sd
    for i in (0, 1, -1):
        assert_mean(z[..., i], 0, 0.05)
        assert_mean(z[..., i] ** 2, 1, 0.06)
    # Diffusion limits give the best step, and so the jumps that the best tuning would make.
    if proposal is mc.RandomWalk:
        step = 2.38 / math.sqrt(target.dim)
    else:
        step = 1.65**2 / 2 / target.dim ** (1 / 3)
    informed = proposal(step, target.covariance())
    best = run(target, informed, 4000, thin=thin, init=target.mean + target.sd)
    assert jumps(trace, target).min() > 0.5 * jumps(best, target).mean()


@both
@pytest.mark.parametrize("unit", [1e-8, 1.0, 1e8])
@pytest.mark.parametrize(
    ("kind", "start", "quantile"),
    [
        (EXPONENTIAL, 300, math.log(4)),
        (UNIFORM, 1e-9, 0.75),
        (STUDENT, 30, 0.441610791705),
        (LOG_EXPONENTIAL, 300, math.log(math.log(4))),
    ],
)
def test_edges_and_tails_in_any_unit(proposal, unit, kind, start, quantile):
    trace = run(Shape(kind, unit), proposal(), 20_000, init=[start * unit])
    assert_mean(trace.draws[..., 0] < quantile * unit, 0.75, 0.01)


@pytest.mark.parametrize("far", [0.0, 1e3])
def test_langevin_finds_an_extreme_ridge_in_every_chain(far):
    target = normal([1e-3, 1, 1e3], rho=0.999999, far=far)
    trace = run(target, mc.Langevin(), 1000, chains=16)
    assert jumps(trace, target).min() > 0.6
    assert_mean((trace.draws[..., 0] - target.mean[0]) ** 2 * 1e6, 1, 0.03)


def test_like_scales_in_many_dimensions_are_measured_in_groups():
    calls, sd = itertools.count(), np.repeat([1e-3, 1e3], 4000)
    sd[1234], sd[2345] = 1e-6, 1.0

    class BlackBox(mc.Target):
        dim = len(sd)

        def log_density(self, x):
            next(calls)
            return -np.sum((x / sd) ** 2) / 2

    with pytest.warns(mc.InterpreterWarning):
        trace = run(BlackBox(), mc.RandomWalk(), 1, chains=1, warmup=0, init=np.zeros(len(sd)))
    assert np.allclose(trace.tuning.proposal.factor / sd, 1)
    assert next(calls) < 1.5 * len(sd)  # singly, each coordinate takes six or so


@both
def test_a_flat_target_is_refused(proposal):
    with pytest.raises(ValueError, match="improper"):
        run(Shape(FLAT), proposal(), 100)


@both
@pytest.mark.parametrize("warmup", [0, 1, 5, 20])
def test_a_short_warmup_gives_a_usable_step(proposal, warmup):
    trace = run(normal(WIDE), proposal(), 2000, chains=16, warmup=warmup, init=WIDE)
    assert jumps(trace, normal(WIDE)).min() > 0.15


@both
def test_tuning_is_frozen_after_the_warmup(proposal):
    short, long = (run(normal(WIDE), proposal(), draws).tuning.proposal for draws in (1, 3000))
    assert np.array_equal(short.step, long.step)
    assert np.array_equal(short.factor, long.factor)


@both
def test_given_values_are_kept(proposal):
    target = normal([1, 2, 3], rho=0.5)
    factor = np.linalg.cholesky(target.covariance())
    given = run(target, proposal(0.123, target.covariance()), 10).tuning.proposal
    assert (given.step == 0.123).all()
    assert (given.factor == factor).all()
    trace = run(target, proposal(covariance=1e4 * target.covariance()), 3000)
    assert np.allclose(trace.tuning.proposal.factor, 100 * factor)
    assert jumps(trace, target).min() > 0.25


def test_tuning_under_barkers_rule():
    trace = run(normal(WIDE), mc.RandomWalk(), 4000, mc.Barker())
    best = run(normal(WIDE), mc.RandomWalk(1.42 * np.array(WIDE)), 4000, mc.Barker(), init=WIDE)
    assert jumps(trace, normal(WIDE)).min() > 0.6 * jumps(best, normal(WIDE)).mean()


@attrs.frozen
class NoisyNormal(mc.NoisyTarget):
    sd: float
    noise: float
    zeros: float
    dim = 2

    def log_estimate(self, x, rng):
        if rng.random() < self.zeros:
            return -math.inf
        return -np.sum((x / self.sd) ** 2) / 2 + self.noise * rng.standard_normal()


@pytest.mark.parametrize("sd", [1e-4, 1.0, 1e4])
@pytest.mark.parametrize(("noise", "zeros"), [(1.8, 0.0), (0.0, 0.5)])
def test_the_step_does_not_collapse_where_noise_keeps_acceptance_below_the_goal(sd, noise, zeros):
    trace = run(NoisyNormal(sd, noise, zeros), mc.RandomWalk(), 1, chains=64, init=[sd, sd])
    tuning = trace.tuning.proposal
    sizes = tuning.step[:, None] * np.linalg.norm(tuning.factor, axis=2) / sd
    assert 0.8 < np.median(sizes) < 3  # the best is about 1.8
    assert 0.15 < sizes.min() < sizes.max() < 10
