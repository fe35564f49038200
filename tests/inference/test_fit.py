"""Estimates and their errors, against answers that are found in other ways."""

import math
from pathlib import Path

import attrs
import numpy as np
import pytest
from scipy import linalg, stats

import mcframe as mc
from mcframe.sde import models

TREASURY = Path(__file__).parents[3] / "shared" / "reference" / "treasury_10y.csv"


@attrs.frozen
class Well(mc.SDE):
    alpha: float
    beta: float
    sigma: float = 1.0

    def drift(self, t, x):
        return self.alpha * x - self.beta * x**3

    def diffusion(self, t, x):
        return self.sigma


@attrs.frozen
class Reverting(mc.SDE):
    rate: float
    mean: float
    sigma: float

    def drift(self, t, x):
        return self.rate * (self.mean - x)

    def diffusion(self, t, x):
        return self.sigma


@attrs.frozen
class Logistic(mc.SDE):
    rate: float
    capacity: float
    sigma: float

    def drift(self, t, x):
        return self.rate * x * (1 - x / self.capacity)

    def diffusion(self, t, x):
        return self.sigma * x


@attrs.frozen
class CKLS(mc.SDE):
    a: float
    b: float
    c: float
    g: float

    def drift(self, t, x):
        return self.a + self.b * x

    def diffusion(self, t, x):
        return self.c * x**self.g


@attrs.frozen
class Linear(mc.SDE):
    matrix: np.ndarray
    mixing: np.ndarray

    def drift(self, t, x):
        return self.matrix @ x

    def diffusion(self, t, x):
        return self.mixing


def series(sde, x0, gap, count, paths=1, substeps=200):
    t = gap * np.arange(count + 1)
    run = mc.Simulator(sde, dt=gap / substeps).run(x0, t[-1], paths=paths, save_at=t, seed=1)
    return t, run.x if paths > 1 else run.x[0]


def values(named):
    return np.concatenate(list(named.values()), axis=None)


def z_scores(truth, t, paths, **options):
    fits = [mc.fit(truth, t, x, **options) for x in paths]
    return np.array(
        [(values(f.parameters) - attrs.astuple(truth)) / values(f.stderr) for f in fits]
    )


def assert_standard_normal(z):
    assert np.all(abs(z.mean(axis=0)) < 0.15 + 3 / math.sqrt(len(z)))  # 0.15: the bias of any MLE
    assert np.all(abs(z.std(axis=0) - 1) < 3.5 / math.sqrt(2 * len(z)))
    assert np.mean(abs(z) < 1.96) > 0.95 - 3 * math.sqrt(0.95 * 0.05 / len(z))


def autoregression(t, x):
    """Ornstein and Uhlenbeck's maximum at even gaps: (rate, mean, sigma), and the likelihood."""
    slope, intercept = np.polyfit(x[:-1], x[1:], 1)
    errors, rate = x[1:] - intercept - slope * x[:-1], -math.log(slope) / (t[1] - t[0])
    sigma = errors.std() * math.sqrt(2 * rate / (1 - slope**2))
    return (rate, intercept / (1 - slope), sigma), stats.norm.logpdf(errors, 0, errors.std()).sum()


def test_a_drift_that_is_linear_in_its_parameters_has_its_closed_form():
    t, x = series(Well(1, 1), 0.0, 0.01, 20_000, substeps=1)
    m2, m4, m6 = (np.sum(x[:-1] ** n * np.diff(t)) for n in (2, 4, 6))
    b1, b3 = (np.sum(x[:-1] ** n * np.diff(x)) for n in (1, 3))
    fitted = mc.fit(Well(-30, 0), t, x, free=["alpha", "beta"], method="euler")
    closed = np.array([b1 * m6 - b3 * m4, b1 * m4 - b3 * m2]) / (m2 * m6 - m4**2)
    np.testing.assert_allclose(values(fitted.parameters), closed, rtol=1e-10)
    np.testing.assert_allclose(fitted.covariance, linalg.inv([[m2, -m4], [-m4, m6]]), rtol=1e-7)
    assert fitted.sde == Well(*values(fitted.parameters))
    errors = (np.diff(x) - fitted.sde.drift(0, x[:-1]) * 0.01) / 0.1
    np.testing.assert_allclose(fitted.residuals, errors, atol=1e-9)
    assert fitted.aic == pytest.approx(4 - 2 * stats.norm.logpdf(0.1 * errors, 0, 0.1).sum())


def test_the_drifts_spread_over_repeats_is_the_exact_covariance():
    t, paths = series(Well(1, 1), 0.0, 0.02, 20_000, paths=400, substeps=1)
    fits = [mc.fit(Well(1, 1), t, x, free=["alpha", "beta"], method="euler") for x in paths]
    exact = np.array([[5.45982312736, 2.7831059905], [2.7831059905, 1.78447809124]]) / t[-1]
    spread = np.cov([values(f.parameters) for f in fits], rowvar=False)
    np.testing.assert_allclose(spread, exact, rtol=3 * math.sqrt(2 / 400))
    np.testing.assert_allclose(np.mean([f.covariance for f in fits], axis=0), exact, rtol=0.08)


@pytest.mark.skipif(not TREASURY.exists(), reason="the Treasury series is not in this checkout")
def test_the_treasury_series_has_its_published_likelihood_and_optimum():
    x = np.loadtxt(TREASURY, delimiter=",", skiprows=1, usecols=1)
    t, published = (
        np.arange(len(x)) / 252,
        CKLS(0.0189153215, 2.13208446e-5, 0.558760343, 0.337675286),
    )
    assert mc.log_likelihood(published, t, x, method="euler") == pytest.approx(
        20275.049011, abs=1e-6
    )
    for start in (CKLS(0.01, 0.1, 0.2, 0.6), CKLS(-50, 9, 0.001, 0), CKLS(0, 0, 100, 2)):
        fitted = mc.fit(start, t, x, method="euler")
        assert fitted.log_likelihood == pytest.approx(20275.7128, abs=1e-4)
        expected = 0.263106, -0.050004, 0.558646, 0.337772
        np.testing.assert_allclose(values(fitted.parameters), expected, atol=2e-6)


@pytest.mark.parametrize(
    ("cls", "method"), [(Reverting, "moments"), (models.OrnsteinUhlenbeck, "exact")]
)
@pytest.mark.parametrize(("time", "size"), [(1, 1), (1e-6, 1e8), (1e6, 1e-8)])
def test_wide_gaps_in_any_units_give_the_autoregressions_answer(cls, method, time, size):
    t, x = series(Reverting(1, 2, 0.5), 2.0, 1.0, 400)
    expected, log_likelihood = autoregression(time * t, size * x)
    fitted = mc.fit(cls(1, 0, 1), time * t, size * x)
    assert fitted.method == method
    np.testing.assert_allclose(values(fitted.parameters), expected, rtol=1e-4)
    assert fitted.log_likelihood == pytest.approx(log_likelihood, abs=1e-3)
    assert fitted.residuals.std() == pytest.approx(1, abs=1e-3)


def test_intervals_cover_at_gaps_of_a_relaxation_time_where_eulers_dont():
    truth = Reverting(1.0, 2.0, 0.5)
    t, paths = series(truth, 2.0, 1.0, 400, paths=100)
    assert_standard_normal(z_scores(truth, t, paths))
    assert z_scores(truth, t, paths[:5], method="euler")[:, 2].max() < -8


def test_intervals_cover_on_a_nonlinear_equation_where_the_moments_alone_dont():
    truth = Logistic(1.0, 100.0, 0.6)
    t, paths = series(truth, 100.0, 1.0, 800, paths=20)
    assert_standard_normal(z_scores(truth, t, paths))
    assert z_scores(truth, t, paths, method="moments")[:, 2].mean() < -1.5


def test_a_long_series_of_a_double_well_with_wide_gaps_shows_no_bias():
    t, x = series(Well(1, 1, 0.6), 1.0, 1.0, 3000)
    fitted = mc.fit(Well(0.3, 3, 2), t, x)
    assert fitted.method == "simulated"
    assert np.all(abs(values(fitted.parameters) - [1, 1, 0.6]) < 3 * values(fitted.stderr))
    assert np.all(values(fitted.stderr) < [0.11, 0.11, 0.015])


def test_gaps_that_hide_the_dynamics_give_a_message_and_never_a_silent_number():
    t, x = series(Well(1, 1), 1.0, 8.0, 150, substeps=800)
    with pytest.raises(
        (mc.ReliabilityWarning, ValueError, RuntimeError), match="too wide|apart|converge"
    ):
        mc.fit(Well(1, 1), t, x)


def test_gaps_that_leave_a_ridge_give_a_warning_or_intervals_that_cover():
    t, paths = series(Well(1, 1), 1.0, 2.0, 300, paths=6)
    for x in paths:
        try:
            z = z_scores(Well(1, 1), t, [x])
        except mc.ReliabilityWarning as warning:
            z = 0 if "too wide" in str(warning) else math.inf
        assert np.all(np.abs(z) < 3)


def test_rough_starts_reach_one_optimum_past_the_pole_in_the_capacity():
    t, x = series(Logistic(1, 100, 0.3), 100.0, 0.1, 500, substeps=1)
    design = np.column_stack([np.ones(500), -x[:-1]])
    rate, crowding = np.linalg.lstsq(design, np.diff(x) / x[:-1] / 0.1)[0]
    for start in 10 ** np.random.default_rng(1).uniform(-2, 2, (30, 3)) * [1, 100, 1]:
        fitted = mc.fit(Logistic(*start), t, x, method="euler").sde
        np.testing.assert_allclose([fitted.rate, fitted.capacity], [rate, rate / crowding], 1e-5)
        assert fitted.sigma > 0


def test_a_matrix_is_fitted_where_noise_reaches_one_component_only_through_the_drift():
    truth = Linear(np.array([[0, 1], [-1, -0.5]]), np.array([[0], [0.5]]))
    rng = np.random.default_rng(1)
    t, x, log_likelihood = np.cumsum(rng.uniform(0.1, 1.5, 300)), [np.zeros(2)], 0.0
    stationary = linalg.solve_continuous_lyapunov(truth.matrix, -truth.mixing @ truth.mixing.T)
    for gap in np.diff(t):
        flow = linalg.expm(truth.matrix * gap)
        law = stats.multivariate_normal(flow @ x[-1], stationary - flow @ stationary @ flow.T)
        x.append(law.rvs(random_state=rng))
        log_likelihood += law.logpdf(x[-1])
    assert mc.log_likelihood(truth, t, x) == pytest.approx(log_likelihood, abs=0.005)
    fitted = mc.fit(attrs.evolve(truth, matrix=[[0, 2], [-2, -1]]), t, x, free="matrix")
    assert np.all(abs(fitted.parameters["matrix"] - truth.matrix) < 3.5 * fitted.stderr["matrix"])
    assert fitted.stderr["matrix"].max() < 0.1
    assert fitted.residuals.shape == (299, 2)
    assert "matrix[1, 0]" in repr(fitted)
    with pytest.raises(ValueError, match="doesn't reach every direction.*'moments'"):
        mc.fit(truth, t, x, free="matrix", method="euler")


def test_a_stratonovich_equation_is_converted():
    @attrs.frozen
    class Growth(mc.SDE):
        mu: float
        sigma: float
        stratonovich = True

        def drift(self, t, x):
            return self.mu * x

        def diffusion(self, t, x):
            return self.sigma * x

    t, x = series(Logistic(0.5, math.inf, 0.8), 1.0, 0.01, 2000, substeps=1)
    returns = np.diff(x) / x[:-1]
    fitted = mc.fit(Growth(0, 1), t, x, method="euler").sde
    assert fitted.sigma == pytest.approx(returns.std() / 0.1)
    assert fitted.mu == pytest.approx(returns.mean() / 0.01 - fitted.sigma**2 / 2, abs=1e-6)


def test_a_bound_holds_the_estimate_and_leaves_the_others_at_their_best():
    t, x = series(Reverting(1, 2, 0.5), 2.0, 1.0, 400)
    free = mc.fit(Reverting(9, 0, 1), t, x, bounds={"rate": (0.1, 5), "sigma": (0, None)})
    np.testing.assert_allclose(values(free.parameters), autoregression(t, x)[0], rtol=1e-4)
    with pytest.warns(mc.ReliabilityWarning, match="bound of mean"):
        held = mc.fit(Reverting(1, 0, 1), t, x, bounds={"mean": (None, 1.9)})
    u = x - 1.9
    assert held.parameters["rate"] == pytest.approx(
        -math.log(u[1:] @ u[:-1] / (u[:-1] @ u[:-1])), 1e-4
    )
    assert held.parameters["mean"] == 1.9
    assert math.isnan(held.stderr["mean"])
    assert "at its bound" in repr(held)
    low, high = held.interval(0.9)["rate"]
    assert high - low == pytest.approx(2 * 1.644854 * held.stderr["rate"])
