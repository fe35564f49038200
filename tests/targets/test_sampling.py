"""A Model through Sampler and Trace."""

import math

import attrs
import numpy as np
import pandas as pd
import pytest
from problems import assert_near
from scipy import linalg, stats

import mcframe as mc
from mcframe import logpdf

short_run = pytest.mark.filterwarnings("ignore::mcframe.ReliabilityWarning")
Y = np.array([2.1, 0.4, 1.7, 3.0, 1.2, 2.6, 0.9, 1.9, 2.2, 1.4, 0.1, 2.8])
COUNTS = np.array([5.0, 1, 3])


@attrs.frozen
class Conjugate(mc.Model):
    """Normal-gamma, beside an unrelated Dirichlet law."""

    y: np.ndarray = Y

    def parameters(self):
        return {"mu": mc.Real(), "precision": mc.Positive(), "w": mc.Simplex(3, dims="kind")}

    def log_prior(self, p):
        mean = logpdf.normal(p.mu, 0, p.precision**-0.5)
        return mean + logpdf.gamma(p.precision, 3, rate=2) + logpdf.dirichlet(p.w, COUNTS)

    def log_likelihood(self, p):
        return logpdf.normal(self.y, p.mu, p.precision**-0.5)

    def derived(self, p):
        return {"variance": 1 / p.precision, "odds": p.w / (1 - p.w)}

    def simulate(self, p, rng):
        return rng.normal(p.mu, p.precision**-0.5, len(self.y))

    def coords(self):
        return {"kind": ["a", "b", "c"]}

    def dims(self):
        return {"y": "case", "odds": "kind"}


KAPPA, SHAPE = 1 + len(Y), 3 + len(Y) / 2
MU = Y.sum() / KAPPA
RATE = 2 + (Y @ Y - KAPPA * MU**2) / 2
MEANS = [MU, SHAPE / RATE, *COUNTS / COUNTS.sum()]
PRIOR_PREDICTIVE = stats.multivariate_t(np.zeros(len(Y)), 2 / 3 * (np.eye(len(Y)) + 1), df=6)


def draw_mu(p, rng):
    return rng.normal(MU, (KAPPA * p.precision) ** -0.5)


def draw_the_rest(p, rng):
    rate = 2 + (p.mu**2 + np.sum((Y - p.mu) ** 2)) / 2
    return {"w": rng.dirichlet(COUNTS), "precision": rng.gamma(SHAPE + 0.5, 1 / rate)}


@pytest.fixture(scope="module")
def trace():
    return mc.Sampler(Conjugate()).run(2000, seed=1)


def test_users_see_constrained_values_by_name(trace):
    assert list(trace) == ["mu", "precision", "w", "variance", "odds"]
    assert trace.draws.shape == (4, 2000, 5)
    np.testing.assert_array_equal(trace["w"], trace.draws[..., 2:])
    np.testing.assert_allclose(trace["variance"], 1 / trace["precision"])
    assert_near(trace.estimate(), MEANS, stderr_below=0.01)
    assert_near(trace.estimate(lambda p: 1 / p.precision), RATE / (SHAPE - 1), stderr_below=0.01)
    with pytest.raises(KeyError, match="'precision'.*not 'sigma'"):
        trace["sigma"]


def test_predictions_have_the_predictive_law(trace):
    new = trace.posterior_predictive()
    variance = RATE / (SHAPE - 1) * (1 + 1 / KAPPA)
    assert_near(mc.estimate(np.mean((new - MU) ** 2, axis=2)), variance, stderr_below=0.02)
    assert np.array_equal(new, trace.posterior_predictive())
    assert not np.array_equal(new, trace.posterior_predictive(seed=2))


@pytest.mark.parametrize(
    "kernel",
    [
        mc.MetropolisHastings(mc.Langevin()),
        mc.Gibbs({"mu": draw_mu, ("precision", "w"): draw_the_rest}),
        mc.Cycle([mc.Gibbs({"mu": draw_mu}), mc.Gibbs({("w", "precision"): mc.Slice()})]),
    ],
    ids=["langevin", "exact", "nested"],
)
def test_other_kernels_have_the_same_law(kernel):
    sampler = mc.Sampler(Conjugate(), kernel)
    trace = sampler.extend(sampler.run(5000, seed=1), 5000)
    assert_near(trace.estimate(), MEANS, stderr_below=0.01)


def test_tempering_gives_the_evidence_and_constrained_levels():
    kernel = mc.ParallelTempering(mc.NUTS(), keep_levels=True)
    trace = mc.Sampler(Conjugate(), kernel).run(2000, seed=1)
    assert_near(trace.log_evidence, PRIOR_PREDICTIVE.logpdf(Y), stderr_below=0.05)
    assert_near(trace.estimate(), MEANS, stderr_below=0.01)
    prior = np.array([trace.level_draws(-1, chain)[0] for chain in range(4)])
    assert_near(mc.estimate(prior), [0, 1.5, *MEANS[2:]], stderr_below=0.03)


@pytest.mark.parametrize("kernel", [mc.Slice(), mc.MetropolisHastings(mc.Langevin())])
def test_a_nan_likelihood_counts_as_zero_in_the_evidence(kernel):
    class Root(mc.Model):
        def parameters(self):
            return {"a": mc.Real(), "none": mc.Real(0)}

        def log_prior(self, p):
            return mc.logpdf.normal(p.a)

        def log_likelihood(self, p):
            return np.log(p.a)

    blocks = mc.Gibbs({"a": kernel, "none": kernel})
    with pytest.warns(mc.ReliabilityWarning, match="NaN"):
        trace = mc.Sampler(Root(), mc.ParallelTempering(blocks)).run(4000, seed=1)
    assert_near(trace.log_evidence, -0.5 * np.log(2 * np.pi), stderr_below=0.02)


def test_recycling_and_stopping_get_p():
    sampler = mc.Sampler(Conjugate(), mc.MetropolisHastings(mc.RandomWalk(), keep_proposals=True))
    trace = sampler.run_until(lambda p: p.precision, 0.005, seed=1)
    found = trace.estimate(lambda p: p.precision, recycle=True)
    assert_near(found, SHAPE / RATE, stderr_below=0.006)


@short_run
def test_init_is_constrained_and_may_be_partial():
    sampler = mc.Sampler(Conjugate(), mc.MetropolisHastings(mc.RandomWalk(1e-9)))

    def starts(init):
        return sampler.run(1, chains=2, warmup=0, init=init, seed=1).draws[:, 0]

    row = [1, 3, 0.2, 0.3, 0.5]
    for init in ({"mu": 1, "precision": 3, "w": row[2:]}, row, [row, row]):
        np.testing.assert_allclose(starts(init), [row, row], rtol=1e-6)
    partial = starts([{"precision": 3}, pd.Series({"precision": 5})])
    np.testing.assert_allclose(partial[:, 1], [3, 5], rtol=1e-6)
    assert partial[0, 0] != partial[1, 0]


@pytest.mark.parametrize(
    ("init", "message"),
    [
        ({"precision": -1}, "precision must be positive"),
        ({"w": [0.5, 0.5]}, r"w must be shaped \(3,\)"),
        ({"sigma": 1}, "no parameter 'sigma'"),
        ([{"mu": 0}] * 3, "one for each chain"),
        ([0, 1], "init must be a dict"),
    ],
)
def test_a_bad_init_is_named(init, message):
    with pytest.raises(ValueError, match=message):
        mc.Sampler(Conjugate()).run(init=init)


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ({"mu": draw_mu, "w": mc.Slice()}, "No block updates precision"),
        ({"nu": mc.Slice()}, "no parameter 'nu'"),
        ({0: draw_mu}, "by name"),
    ],
)
def test_a_bad_block_is_named(blocks, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mc.Sampler(Conjugate(), mc.Gibbs(blocks))


def test_a_gap_in_the_data_names_the_field():
    with pytest.raises(ValueError, match=r"Conjugate.y\[3\] is NaN"):
        mc.Sampler(Conjugate([*Y[:3], math.nan, *Y[4:]])).run()


def test_diagnostics_name_the_parameter():
    with pytest.warns(mc.ReliabilityWarning, match=r"about (mu|precision|w\[\d\]):"):
        mc.Sampler(Conjugate(), mc.MetropolisHastings(mc.RandomWalk(1e-9))).run(seed=1)


class Correlation(mc.Model):
    """Uniform on (-1, 1), where alone the matrix has a factor."""

    def parameters(self):
        return {"rho": mc.Real()}

    def log_likelihood(self, p):
        return np.linalg.cholesky(np.array([[1, p.rho], [p.rho, 1]]))[0, 0]


class InterpretedCorrelation(Correlation):
    def log_likelihood(self, p):
        return super().log_likelihood(p) + float(str(0))


class ScipysCorrelation(Correlation):
    def log_likelihood(self, p):
        return 0 * linalg.eigh([[np.sqrt(1 - p.rho**2)]])[0][0]


@pytest.mark.filterwarnings("ignore::mcframe.InterpreterWarning")
@pytest.mark.parametrize(
    "model", [Correlation(), InterpretedCorrelation(), ScipysCorrelation()], ids=repr
)
def test_a_failed_factorisation_is_rejected_and_counted(model):
    with pytest.warns(mc.ReliabilityWarning, match=r"[\d,]+ points, or a factorisation.*rho = "):
        trace = mc.Sampler(model).run(2000, seed=1)
    assert_near(trace.estimate(lambda p: p.rho**2), 1 / 3, stderr_below=0.01)


@pytest.mark.arviz
def test_arviz_gets_names_data_and_pointwise_terms(trace):
    import arviz as az
    import matplotlib.pyplot as plt

    data = trace.to_inference_data()
    np.testing.assert_array_equal(data.posterior["odds"].sel(kind="b"), trace["odds"][..., 1])
    np.testing.assert_array_equal(data.observed_data["y"], Y)
    assert data.posterior_predictive["y"].dims == ("chain", "draw", "case")

    def log_evidence(y):
        return stats.multivariate_t(0 * y, 2 / 3 * (np.eye(len(y)) + 1), df=6).logpdf(y)

    exact = sum(log_evidence(Y) - log_evidence(np.delete(Y, i)) for i in range(len(Y)))
    is_old, loo = az.__version__.startswith("0."), az.loo(data)
    assert (loo.elpd_loo if is_old else loo.elpd) == pytest.approx(exact, abs=0.1)
    az.plot_energy(data)
    az.plot_ppc(data, num_pp_samples=5) if is_old else az.plot_ppc_dist(data, num_samples=5)
    plt.close("all")
