"""NUTS on targets that are compiled apart from it, as all but the lightest are."""

from concurrent.futures import ThreadPoolExecutor

import attrs
import numpy as np
import pytest
from problems import Normal

import mcframe as mc
from mcframe import logpdf
from mcframe.core.compiler import machine

pytestmark = pytest.mark.filterwarnings("ignore::mcframe.ReliabilityWarning")
RNG = np.random.default_rng(0)


@attrs.frozen
class Regression(mc.Model):
    X: np.ndarray
    y: np.ndarray

    def parameters(self):
        return {"beta": mc.Real(self.X.shape[1])}

    def log_likelihood(self, p):
        return logpdf.normal(self.y, self.X @ p.beta, 1)


@attrs.frozen
class Shares(mc.Model):
    """Its posterior is Dirichlet, and a row of its draws is longer than a point."""

    counts: np.ndarray

    def parameters(self):
        return {"shares": mc.Simplex(len(self.counts))}

    def log_likelihood(self, p):
        return self.counts * np.log(p.shares)


@attrs.frozen
class Trap(mc.Target):
    beyond: np.ndarray  # the log density far out, if it has an entry
    dim = 20

    def log_density(self, x):
        return self.beyond[0] if x[0] > 2.5 else -0.5 * x @ x


REGRESSION = Regression(RNG.normal(size=(400, 3)), RNG.normal(size=400))


def test_only_a_light_target_is_compiled_into_nuts():
    assert mc.Sampler(REGRESSION).run(1, warmup=1).run.is_hosted
    assert not mc.Sampler(Normal()).run(1, warmup=1).run.is_hosted


def test_a_new_model_of_another_size_compiles_only_itself():
    mc.Sampler(REGRESSION).run(1)
    before, counts = len(machine._loaded), np.arange(30.0)
    trace = mc.Sampler(Shares(counts)).run(seed=1)
    assert len(machine._loaded) == before + 1
    found, exact = trace.estimate(lambda p: p.shares), (counts + 1) / (counts + 1).sum()
    assert np.all(np.abs(found.value - exact) < 4 * found.stderr)
    assert found.stderr.max() < 5e-4


def test_a_seed_fixes_the_bits_however_the_run_is_divided(tmp_path):
    sampler, options = mc.Sampler(REGRESSION), {"warmup": 300, "seed": 1}
    whole = sampler.run(40, threads=2, **options).draws
    sampler.run(15, threads=1, **options).save(tmp_path / "first.nc")
    np.testing.assert_array_equal(sampler.extend(mc.load(tmp_path / "first.nc"), 25).draws, whole)
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(sampler.run(40, executor=pool, **options).draws, whole)


def test_errors_in_the_middle_of_a_run_are_the_ordinary_ones():
    options = {"init": np.zeros(20), "warmup": 100, "seed": 1}
    with pytest.raises(ValueError, match=r"log_density is \+inf at x = \["):
        mc.Sampler(Trap(np.array([np.inf]))).run(**options)
    with pytest.raises(IndexError, match="out of bounds for axis 0"):
        mc.Sampler(Trap(np.zeros(0))).run(**options)


def test_a_discrete_target_with_a_gradient_starts_from_its_own_density():
    class Integers(mc.Target):
        dim, discrete = 1, True

        def log_density(self, x):
            return -(x[0] ** 2) / 8

        def gradient(self, x):
            return -x / 4

    class Stay(mc.Kernel):
        uses_gradient = True

        def transition(self, target, point, state, rng):
            return point

    trace = mc.Sampler(Integers(), Stay()).run(1, warmup=0, init=[20])
    assert np.all(trace.stats["lp"] == -50)
    with pytest.raises(TypeError, match="can't sample a discrete target"):
        mc.Sampler(Integers(), mc.NUTS()).run(init=[20])
