"""StateSpaceModel, against posteriors that Kalman's filter gives on a grid."""

import attrs
import numpy as np
import pytest

import mcframe as mc

RATE, NOISE = 0.5, 0.4
T = np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 40))
Y = 2 + np.random.default_rng(1).normal(0, 0.7, 40)
Y[[7, 8, 20]] = np.nan
VALUES = {"mean": 2.0, "sigma": 0.7}


class Linear(mc.StateSpaceModel):
    integrator = mc.Exact()
    prior_sd = 2.0

    def parameters(self):
        return {"mean": mc.Real(), "sigma": mc.Positive()}

    def log_prior(self, p):
        return mc.logpdf.normal(p.mean, 0, self.prior_sd) + mc.logpdf.half_normal(p.sigma, 1)

    def sde(self, p):
        return mc.OrnsteinUhlenbeck(RATE, p.mean, p.sigma)

    def initial(self, p, rng):
        return rng.normal(p.mean, p.sigma / np.sqrt(2 * RATE))

    def log_observation(self, p, t, x, y):
        return mc.logpdf.normal(y, x, NOISE)


def exact_moments(jacobian=1):
    """The posterior means of the two parameters, and of their squares."""
    mean, sigma = np.meshgrid(np.linspace(-1, 5, 300), np.linspace(0.01, 3, 300))
    m, v, total = mean, sigma**2 / (2 * RATE), -(mean**2) / 8 - sigma**2 / 2
    for decay, y in zip(np.exp(-RATE * np.diff(T, prepend=T[0])), Y, strict=True):
        m, v = mean + decay * (m - mean), decay**2 * v + sigma**2 * (1 - decay**2) / (2 * RATE)
        if not np.isnan(y):
            s = v + NOISE**2
            total = total - (y - m) ** 2 / (2 * s) - np.log(s) / 2
            m, v = m + v / s * (y - m), v * NOISE**2 / s
    weights = np.exp(total - total.max()) * sigma ** (jacobian - 1.0)
    return np.array([np.average(f, weights=weights) for f in (mean, sigma, mean**2, sigma**2)])


def assert_matches(trace, exact):
    found = trace.estimate(lambda p: np.array([p.mean, p.sigma, p.mean**2, p.sigma**2]))
    assert (found.stderr < 0.01 * found.value).all()
    assert (abs(found.value - exact) < 4 * found.stderr).all(), "another law"


@pytest.mark.parametrize(("particles", "draws"), [(None, 10_000), (35, 25_000)])
def test_the_posterior_is_exact_however_noisy_the_filter(particles, draws):
    trace = mc.Sampler(Linear(T, Y, particles=particles)).run(draws, seed=1, threads=1)
    assert_matches(trace, exact_moments())
    with pytest.raises(AssertionError, match="another law"):  # as if the Jacobian were left out
        assert_matches(trace, exact_moments(jacobian=0))


def test_the_particles_give_a_variance_near_the_goal():
    mean, sigma = exact_moments()[:2]
    logs = Linear(T, Y).log_likelihoods({"mean": mean, "sigma": sigma}, repeats=2000, seed=1)
    assert 0.8 < logs.var() < 1.8


def test_the_pilot_finds_a_posterior_that_is_far_from_zero():
    model = Linear(T, Y + 700)
    model.prior_sd = 1000.0
    starts = model.starts(8, seed=1)
    assert abs(starts[:, 0] - 702).max() < 1.5
    assert len(set(starts[:, 0])) > 4


def test_threads_and_extending_change_no_bit():
    sampler = mc.Sampler(Linear(T, Y))
    whole = sampler.run(90, seed=3, threads=1)
    in_parts = sampler.extend(sampler.run(40, seed=3, threads=3), 50, threads=2)
    assert np.array_equal(whole.draws, in_parts.draws)
    assert np.array_equal(whole.stats["lp"], in_parts.stats["lp"])


@pytest.mark.arviz
def test_arviz_gets_the_names_and_the_observations():
    data = mc.Sampler(Linear(T, Y)).run(50, seed=1).to_inference_data()
    assert set(data.posterior.data_vars) == set(VALUES)
    assert np.array_equal(data.observed_data["y"], Y, equal_nan=True)


def test_a_model_filters_as_its_parts_do():
    sde, start = mc.OrnsteinUhlenbeck(RATE, 2.0, 0.7), mc.PerPath(lambda rng: rng.normal(2, 0.7))
    method = mc.ParticleFilter(sde, lambda t, x, y: mc.logpdf.normal(y, x, NOISE), mc.Exact())
    expected = method.run(T, Y, start, seed=1)
    assert Linear(T, Y).filter(VALUES, seed=1).mean == pytest.approx(expected.mean, rel=1e-9)


class Checked(mc.OrnsteinUhlenbeck):
    def __init__(self, mean, sigma):
        assert sigma > 0
        super().__init__(RATE, mean, sigma)


@attrs.frozen
class WithFields(Linear):
    t: list
    y: list
    particles: int = 50

    def sde(self, p):
        return Checked(p.mean, p.sigma)


def test_a_model_may_have_fields_and_an_sde_with_any_constructor():
    x = np.array([1.5, -0.2])
    found, expected = (
        model.log_estimate(x, np.random.default_rng(0))
        for model in (WithFields(list(T), list(Y)), Linear(T, Y, particles=50))
    )
    assert found == pytest.approx(expected, rel=1e-9)


def test_bad_input_is_refused():
    class Impossible(Linear):
        def log_observation(self, p, t, x, y):
            return -np.inf

    with pytest.raises(ValueError, match="estimated as zero at all"):
        mc.Sampler(Impossible(T, Y)).run(seed=1)
    with pytest.raises(TypeError, match="no setting 'step'"):
        Linear(T, Y, step=0.1)
    with pytest.raises(TypeError, match="Give dt"):
        Linear(T, Y, integrator=mc.EulerMaruyama()).filter(VALUES)
    with pytest.raises(ValueError, match="no value for 'sigma'"):
        Linear(T, Y).filter({"mean": 1})
    with pytest.raises(TypeError, match="no exact density"):
        mc.Sampler(Linear(T, Y), mc.NUTS())
