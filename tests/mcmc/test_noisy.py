"""Pseudo-marginal sampling."""

import math

import attrs
import numpy as np
import pytest
from problems import assert_near

import mcframe as mc

MASSES = np.array([0.5, 1.0, 3.0, 2.0, 0.25])
WALK = mc.MetropolisHastings(mc.RandomWalk(1.5))


@attrs.frozen
class Counts(mc.NoisyTarget):
    masses: np.ndarray = MASSES
    dim = 1
    discrete = True

    def log_estimate(self, x, rng):
        return np.log(rng.poisson(self.masses[x[0]]))


class Ring(mc.Proposal):
    def propose(self, x, rng):
        step = 1 if rng.random() < 0.7 else -1
        return (x + step) % 5, step * math.log(0.3 / 0.7)


RING = mc.MetropolisHastings(Ring())


@attrs.frozen
class Jittery(mc.NoisyTarget):
    """Normal, with estimates that are log-normal, or zero with the chance `zeros`."""

    sd: np.ndarray
    noise: float = 1.0
    zeros: float = 0.0
    dim = 2

    def log_estimate(self, x, rng):
        if rng.random() < self.zeros:
            return -math.inf
        return -np.sum((x / self.sd) ** 2) / 2 + self.noise * rng.normal()


def law(kernel):
    trace = mc.Sampler(Counts(), kernel).run(100_000, init=[4], seed=1)
    return trace, mc.estimate(trace.draws == np.arange(5))


def test_the_poisson_example():
    trace, found = law(RING)
    assert_near(found, MASSES / MASSES.sum(), stderr_below=0.003)
    assert_near(mc.estimate(trace.stats["acceptance_rate"]), 0.354751747556, stderr_below=0.002)
    assert_near(mc.estimate(np.exp(trace.stats["lp"])), 3.12037037037, stderr_below=0.01)
    assert mc.asymptotic_variance(trace.draws[..., 0]) == pytest.approx(6.05581014383, rel=0.06)


def test_a_redrawn_estimate_is_caught():
    class Redrawing(mc.MetropolisHastings):
        def transition(self, target, point, state, rng):
            return super().transition(target, target.at(point.x), state, rng)

    with pytest.raises(AssertionError):
        assert_near(law(Redrawing(Ring()))[1], MASSES / MASSES.sum(), stderr_below=0.003)


@pytest.mark.parametrize(
    "kernel", [mc.ParallelTempering(mc.Gibbs(WALK), [1, 3]), mc.SimulatedTempering(WALK, [1, 3])]
)
def test_the_estimate_is_carried_through_blocks_swaps_and_extension(kernel):
    sampler = mc.Sampler(Jittery(np.ones(2), zeros=0.3), kernel)
    trace = sampler.run(100_000, seed=1)
    assert_near(mc.estimate(trace.draws**2), 1, stderr_below=0.02)
    # A kept estimate is biased by its size, which shifts the noise's mean from 0 to 1.
    noise = trace.stats["lp"] + (trace.draws**2).sum(axis=2) / 2
    assert_near(mc.estimate(noise), 1, stderr_below=0.02)
    still = (np.diff(trace.draws, axis=1) == 0).all(axis=2)
    assert np.all(np.diff(trace.stats["lp"], axis=1)[still] == 0)
    joined = sampler.extend(sampler.run(40, seed=1), 40)
    assert np.array_equal(joined.stats["lp"], trace.stats["lp"][:, :80])
    with pytest.raises(ValueError, match="another target"):
        mc.Sampler(Jittery(np.full(2, 2.0), zeros=0.3), kernel).extend(joined, 1)


@pytest.mark.parametrize(
    ("sd", "noise", "zeros"), [((1, 1), 1.5, 0), ((1e-3, 1e3), 1, 0), ((1, 10), 0.3, 0.7)]
)
def test_the_default_kernel_tunes_itself_through_the_noise(sd, noise, zeros):
    target = Jittery(np.array(sd, float), float(noise), float(zeros))
    trace = mc.Sampler(target).run(50_000, seed=1)
    assert_near(mc.estimate((trace.draws / sd) ** 2), 1, stderr_below=0.04)


def test_an_estimate_that_is_always_zero_is_an_error():
    with pytest.raises(ValueError, match="every estimate was zero"):
        mc.Sampler(Counts(np.zeros(5)), RING).run(init=[0])


@pytest.mark.parametrize(
    "kernel",
    [
        mc.Slice(),
        mc.Cycle([WALK, mc.MetropolisHastings(mc.Langevin())]),
        mc.Gibbs({0: WALK, 1: lambda x, rng: rng.normal()}),
    ],
)
def test_kernels_that_need_the_exact_density_are_refused(kernel):
    with pytest.raises(TypeError, match="no exact density"):
        mc.Sampler(Jittery(np.ones(2)), kernel)
