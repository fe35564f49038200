import warnings

import attrs
import numpy as np
import pytest
from problems import assert_near
from targets.posteriors import MODELS, column, load

import mcframe as mc


def split_r_hat(draws):
    halves = draws.reshape(2 * len(draws), -1)
    return np.sqrt(1 + halves.mean(axis=1).var(ddof=1) / halves.var(axis=1).mean())


@pytest.mark.parametrize("name", MODELS)
def test_the_defaults_match_the_reference_draws(name):
    model, reference = load(name)
    trace = mc.Sampler(model).run(seed=1)
    assert isinstance(trace.kernel, mc.NUTS)
    for label, summary in reference.items():
        draws = column(trace, label)
        estimate = mc.estimate(draws)
        error = np.hypot(estimate.stderr, summary["mcse_mean"])
        assert abs(estimate.value - summary["mean"]) < 4 * error < 0.15 * summary["sd"], label
        assert draws.std() == pytest.approx(summary["sd"], rel=0.1), label
        assert split_r_hat(draws) < 1.01, label


def test_no_chain_overshoots_in_its_fall_from_a_distant_start():
    model, reference = load("earnings_height")  # the log density starts near -1e11
    starts = np.random.default_rng(0).uniform(-2, 2, (100, 3))
    init = [{"beta": x[:2], "sigma": np.exp(x[2])} for x in starts]
    means = mc.Sampler(model).run(200, chains=100, init=init, seed=1)["sigma"].mean(axis=1)
    assert np.abs(means - reference["sigma"]["mean"]).max() < reference["sigma"]["sd"]


@attrs.frozen
class Groups(mc.Model):
    group: np.ndarray
    y: np.ndarray
    count: int

    def parameters(self):
        return {"tau": mc.Positive(), "effect": mc.Real(self.count)}

    def log_prior(self, p):
        return mc.logpdf.half_normal(p.tau, 2) + np.sum(mc.logpdf.normal(p.effect, 0, p.tau))

    def log_likelihood(self, p):
        return mc.logpdf.normal(self.y, p.effect[self.group], 1.0)


def test_a_thousand_groups_of_ten_observations():
    rng, group = np.random.default_rng(0), np.arange(10_000) % 1000
    y = rng.normal(rng.normal(0, 1, 1000)[group])
    trace = mc.Sampler(Groups(group, y, 1000)).run(300, chains=2, warmup=300, seed=1)
    tau, means = np.linspace(0.7, 1.3, 601), np.bincount(group, y) / 10
    log_density = mc.logpdf.normal(means[:, None], 0, np.sqrt(tau**2 + 0.1)).sum(0) - tau**2 / 8
    exact = np.average(tau, weights=np.exp(log_density - log_density.max()))
    assert_near(mc.estimate(trace["tau"]), exact, stderr_below=0.002)


def test_a_centred_funnel_is_not_passed_in_silence():
    schools = load("eight_schools_noncentered")[0]

    class Centred(type(schools)):
        def log_prior(self, p):
            effects = np.sum(mc.logpdf.normal(p.z, p.mu, p.tau))
            return mc.logpdf.normal(p.mu, 0, 5) + mc.logpdf.half_cauchy(p.tau, 5) + effects

        def log_likelihood(self, p):
            return mc.logpdf.normal(self.y, p.z, self.sigma)

    for seed in range(10):
        with warnings.catch_warnings(record=True, action="always") as caught:
            mc.Sampler(Centred(schools.y, schools.sigma)).run(seed=seed)
        assert any("non-centred" in str(warning.message) for warning in caught), seed
