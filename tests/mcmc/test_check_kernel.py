import math

import attrs
import numpy as np
import pytest
from scipy import stats

import mcframe as mc


class Exponential(mc.Target):
    dim = 1

    def log_density(self, x):
        return -x[0] if x[0] > 0 else -math.inf


@attrs.frozen
class LogWalk(mc.Proposal):
    """Right with a power of 1. With 0 the Jacobian is missing, and with -1 it is upside down."""

    power: float = 1.0

    def propose(self, x, rng):
        step = rng.normal()
        return x * math.exp(step), self.power * step


@attrs.frozen
class Autoregression(mc.Kernel):
    """Right for independent normals if the noises' correlation is 0; each margin always is."""

    correlation: float = 0.0
    memory: float = 0.5

    def transition(self, target, point, state, rng):
        first, second = rng.standard_normal(2)
        second = self.correlation * first + math.sqrt(1 - self.correlation**2) * second
        noise = math.sqrt(1 - self.memory**2) * np.array([first, second])
        return target.at(self.memory * point.x + noise)


class Normals(mc.Target):
    dim = 2

    def log_density(self, x):
        return -np.sum(x**2) / 2


NORMALS = np.random.default_rng(0).standard_normal((20_000, 2))


@pytest.mark.parametrize(
    "kernel",
    [
        mc.RandomWalk(),
        mc.Langevin(),
        mc.Langevin(0.3, [[1, 0.5], [0.5, 2]]),
        mc.MetropolisHastings(mc.RandomWalk(1.5), mc.Barker()),
        mc.Cycle([mc.MetropolisHastings(mc.IntegerWalk(2))]),
        mc.ScaleMixture(),
        mc.ScaleMixture(3, eps=0),
        mc.CrankNicolson(),
        mc.CrankNicolson(0.6, mean=[2, -1], covariance=[[2, -1], [-1, 3]]),
        mc.Independence(stats.t(3, [0, 1], 2)),
        mc.Independence(stats.multivariate_t([0, 0], [[1, 0.5], [0.5, 2]], df=4)),
    ],
    ids=lambda kernel: type(kernel).__name__,
)
def test_built_in_proposals_pass(kernel):
    found = mc.check_kernel(kernel, seed=1)
    assert found.moved > 0.5
    assert "20,000 chains" in str(found)


@pytest.mark.parametrize("power", [0.0, -1.0, 0.9])
def test_a_wrong_hastings_factor_fails(power):
    with pytest.raises(AssertionError, match="doesn't leave the target invariant"):
        mc.check_kernel(LogWalk(power), Exponential(), stats.expon(), seed=1)


def test_right_margins_with_a_wrong_dependence_fail():
    mc.check_kernel(Autoregression(), Normals(), NORMALS, seed=1)
    with pytest.raises(AssertionError, match=r"dependence of x\[0\] and x\[1\]"):
        mc.check_kernel(Autoregression(correlation=0.08), Normals(), NORMALS, seed=1)


def test_a_model_is_checked_on_its_constrained_values():
    class Shares(mc.Model):
        def parameters(self):
            return {"w": mc.Simplex(3)}

        def log_likelihood(self, p):
            return np.sum(np.log(p.w))

    kernel = mc.Gibbs({"w": mc.MetropolisHastings(mc.RandomWalk(1.0))})
    exact = stats.dirichlet([2, 2, 2])
    assert mc.check_kernel(kernel, Shares(), exact, chains=2000, seed=1).moved > 0.9


def test_a_kernel_that_never_moves_fails():
    with pytest.raises(AssertionError, match="hardly moves"):
        mc.check_kernel(Autoregression(memory=1.0), Normals(), NORMALS, seed=1)


def test_false_alarms_are_as_rare_as_stated():
    def p_value(seed):
        arguments = LogWalk(), Exponential(), lambda rng: rng.exponential()
        return mc.check_kernel(*arguments, chains=500, false_alarm=1e-9, seed=seed).p_value

    alarms = sum(p_value(seed) < 0.1 for seed in range(400))
    assert 10 <= alarms <= stats.binom(400, 0.1).ppf(0.999)


def test_bad_arguments():
    with pytest.raises(TypeError, match="both a target and exact"):
        mc.check_kernel(LogWalk(), Exponential())
    with pytest.raises(ValueError, match="a row for each of 500"):
        mc.check_kernel(LogWalk(), Exponential(), np.ones(10))
    with pytest.raises(ValueError, match="must have 1"):
        mc.check_kernel(LogWalk(), Exponential(), NORMALS)
    with pytest.raises(TypeError, match="not a class"):
        mc.check_kernel(Autoregression)
