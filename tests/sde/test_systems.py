"""States with too many components to be written out."""

import itertools

import attrs
import numpy as np
import pytest
from compiled import compiled

import mcframe as mc
from mcframe.core.compiler.dependence import ANYTHING, NOTHING, OWN_ENTRY, dependence
from mcframe.sde.calculus import in_sense_of
from mcframe.sde.coefficients import Coefficients
from mcframe.sde.motions import mixed, shape_of_motions

DIM = 11
MIXING = np.random.default_rng(0).normal(size=(DIM, 3))
DIFFUSIONS = {
    "constant": (lambda x: 1.0, NOTHING),
    "additive": (lambda x: MIXING, NOTHING),
    "own": (lambda x: np.sqrt(1 + x**2), OWN_ENTRY),
    "own rows": (lambda x: np.sin(x)[:, None] * MIXING, OWN_ENTRY),
    "reversed": (lambda x: np.sin(x[::-1]), ANYTHING),
    "neighbour": (lambda x: x * np.roll(x, 1), ANYTHING),
    "mean": (lambda x: x + np.mean(x), ANYTHING),
    "first": (lambda x: np.cos(x[0]), ANYTHING),
    "chosen": (lambda x: x if x[3] > 0 else 2 * x, ANYTHING),
}


@attrs.frozen
class Ring(mc.SDE):
    pull: float = 1.0
    noise: str = "own"

    def drift(self, t, x):
        return self.pull * (np.roll(x, 1) - x + (np.mean(x) if x[0] > 0 else 0.0))

    def diffusion(self, t, x):
        return DIFFUSIONS[self.noise][0](x)


def test_paths_are_eulers_and_the_same_alone_as_in_lanes():
    sde, dt, steps = Ring(), 0.01, 70
    options = {"x0": np.zeros(DIM), "t_end": steps * dt, "seed": 1, "keep_increments": True}
    few, many = (mc.Simulator(sde, dt=dt).run(paths=n, **options) for n in (3, 301))
    assert np.array_equal(few.dw, many.dw[:3])
    np.testing.assert_allclose(few.x, many.x[:3], atol=1e-12)
    for x, dw in zip(many.x[-9:], many.dw[-9:], strict=True):
        moves = [sde.drift(0, y) * dt + sde.diffusion(0, y) * dw[k] for k, y in enumerate(x[:-1])]
        np.testing.assert_allclose(np.diff(x, axis=0), moves, atol=1e-12)
    assert len(np.unique(many.dw)) == many.dw.size
    pairs = many.dw.reshape(-1, 2 * DIM) / np.sqrt(dt)
    assert abs(np.cov(pairs.T) - np.eye(2 * DIM)).max() < 5 * np.sqrt(2 / len(pairs))


def test_coupled_runs_follow_one_brownian_path():
    simulator = mc.Simulator(Ring(0.0, "constant"), dt=0.1)
    assert abs(simulator.bias(lambda x: x @ x, np.zeros(DIM), 3, paths=5, seed=1).value) < 1e-10


@pytest.mark.parametrize(("diffusion", "wanted"), DIFFUSIONS.values(), ids=DIFFUSIONS)
def test_dependence_is_read_from_the_code(diffusion, wanted):
    def is_found(x, dw):
        return dependence(lambda y: mixed(diffusion(y), dw, y), x) == wanted

    x = np.ones(DIM)
    assert compiled(is_found, x, np.ones(shape_of_motions(diffusion(x), x)))


@pytest.mark.parametrize(
    ("scheme", "noise"),
    [
        (mc.Heun(), "own rows"),
        *itertools.product([mc.Heun(), mc.WeakRungeKutta()], ["additive", "own"]),
    ],
)
def test_short_cuts_for_simple_noise_give_the_general_step(scheme, noise):
    x = np.linspace(-1, 2, DIM)
    sde = Coefficients.of(in_sense_of(Ring(noise=noise), scheme.stratonovich), 0.0, x)
    noises = np.random.default_rng(0).normal(0, 0.3, (1 + scheme.uses_area, *sde.noise_shape(x)))
    args = sde, 0.0, x, 0.1, *noises
    np.testing.assert_allclose(compiled(scheme.step, *args), scheme.step(*args), 1e-7)
