"""The particle filter, against Kalman's."""

import math

import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import mcframe as mc
from mcframe.core.running import chunks
from mcframe.inference import particle_loop

RATE, MEAN, SIGMA, NOISE = 0.7, 1.0, 0.8, 0.5
T = np.cumsum(np.random.default_rng(0).uniform(0.1, 0.9, 20))
Y = MEAN + np.random.default_rng(1).normal(0, 0.7, 20)
Y[[3, 4, 19]] = np.nan


def kalman(t, y, t0, mean, covariance, move, noise_sd):
    """`move(gap)` is (A, b, Q), and column k of y is component k plus noise."""
    m, p, total, means, sds = np.array(mean, float), np.array(covariance, float), 0.0, [], []
    for gap, row in zip(np.diff(t, prepend=t0), np.reshape(y, (len(t), -1)), strict=True):
        a, b, q = move(gap)
        m, p = a @ m + b, a @ p @ a.T + q
        for k in np.flatnonzero(~np.isnan(row)):
            s = p[k, k] + noise_sd**2
            total += stats.norm.logpdf(row[k], m[k], math.sqrt(s))
            m, p = m + p[k] / s * (row[k] - m[k]), p - np.outer(p[k], p[k]) / s
        means.append(m)
        sds.append(np.sqrt(np.diag(p)))
    return total, np.squeeze(means), np.squeeze(sds)


def euler_move(slope, shift, diffusion, dt):
    def move(gap):
        steps, a, b, q = math.ceil(gap / dt), np.eye(len(slope)), 0 * shift, 0 * slope
        for _ in range(steps):
            one = np.eye(len(slope)) + slope * gap / steps
            a, b = one @ a, one @ b + shift * gap / steps
            q = one @ q @ one.T + diffusion @ diffusion.T * gap / steps
        return a, b, q

    return move


def exact_move(gap):
    decay = math.exp(-RATE * gap)
    return np.array([[decay]]), MEAN * (1 - decay), SIGMA**2 * (1 - decay**2) / (2 * RATE)


OU_MOVE = euler_move(np.array([[-RATE]]), np.array([RATE * MEAN]), np.array([[SIGMA]]), 0.25)
OU = mc.OrnsteinUhlenbeck(RATE, MEAN, SIGMA)
SPREAD = mc.PerPath(lambda rng: rng.normal(0.5, 1.0))


@attrs.frozen
class Noisy:
    sd: float = NOISE

    def __call__(self, t, x, y):
        return mc.logpdf.normal(y, x, self.sd)


FILTER = mc.ParticleFilter(OU, Noisy(), dt=0.25)


def assert_unbiased(logs, exact, precision=0.02):
    ratios = np.exp(logs - exact)
    stderr = ratios.std() / math.sqrt(len(ratios))
    assert abs(ratios.mean() - 1) < 4 * stderr, "biased"
    assert stderr < precision


def assert_states_match(filtered, means, sds):
    """Errors of earlier times carry over, so the allowance is 6 of one time's standard errors."""
    error = 6 * sds / np.sqrt(filtered.ess).reshape(-1, *[1] * (sds.ndim - 1))
    assert (error < 0.1 * sds).all()
    assert (abs(filtered.mean - means) < error).all()
    assert (abs(filtered.sd - sds) < error).all()
    for edge, z in zip(filtered.band(0.9), stats.norm.ppf([0.05, 0.95]), strict=True):
        assert (abs(edge - (means + z * sds)) < 0.2 * sds).all()


@pytest.mark.parametrize(("particles", "sd"), [(1, 3.0), (7, 1.5), (10, NOISE), (200, 0.2)])
def test_the_mean_likelihood_is_kalmans(particles, sd):
    method = mc.ParticleFilter(OU, Noisy(sd), dt=0.25)
    logs = method.log_likelihoods(T, Y, SPREAD, t0=0, particles=particles, repeats=20_000, seed=1)
    assert_unbiased(logs, kalman(T, Y, 0, [0.5], [[1]], OU_MOVE, sd)[0])


def test_the_states_are_kalmans_and_only_some_steps_resample():
    filtered = FILTER.run(T, Y, SPREAD, particles=50_000, seed=1)
    assert_states_match(filtered, *kalman(T, Y, T[0], [0.5], [[1]], OU_MOVE, NOISE)[1:])
    assert 3 <= np.sum(filtered.ess < 25_000) <= 12
    assert filtered.quantile([0.1, 0.5]).shape == (2, 20)


def forgets_skipped_weights(system, x, log_weights, t, y):
    for i in range(len(log_weights)):
        log_weights[i] = system.log_weight(t, x.T[i], y)


def favours_the_heavy(x, weights, scale, offset, systematic=particle_loop._systematic):
    return systematic(x, weights**2, len(weights) / np.sum(weights**2), offset)


@pytest.mark.parametrize(
    ("name", "bug"), [("_weigh", forgets_skipped_weights), ("_systematic", favours_the_heavy)]
)
def test_a_planted_bug_fails(monkeypatch, name, bug):
    class Unseen(Noisy):
        """A class of its own, so that the patched filter serves this test alone."""

    monkeypatch.setattr(bug, "__module__", particle_loop.__name__)
    monkeypatch.setattr(particle_loop, name, bug)
    method = mc.ParticleFilter(OU, Unseen(), dt=0.25)
    logs = method.log_likelihoods(T, Y, SPREAD, t0=0, particles=10, repeats=20_000, seed=1)
    with pytest.raises(AssertionError, match="biased"):
        assert_unbiased(logs, kalman(T, Y, 0, [0.5], [[1]], OU_MOVE, NOISE)[0])


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 9), min_size=1, max_size=12).filter(any), st.floats(0.001, 0.999))
def test_each_particle_gets_its_share_rounded_up_or_down(weights, offset):
    weights, count = np.array(weights, float), len(weights)
    scale = count / weights.sum()
    chosen = particle_loop._systematic(np.arange(count), weights, scale, offset)
    copies = np.bincount(chosen.astype(int), minlength=count)
    assert (abs(copies - scale * weights) < 1 + 1e-9).all()
    assert not copies[weights == 0].any()


def test_the_exact_scheme_needs_no_dt_and_a_start_may_be_fixed():
    method = mc.ParticleFilter(OU, Noisy(), mc.Exact())
    logs = method.log_likelihoods(T, Y, 2, t0=-1, particles=30, repeats=5000, seed=1)
    assert_unbiased(logs, kalman(T, Y, -1, [2], [[0]], exact_move, NOISE)[0])


def test_a_scheme_may_use_areas():
    method = mc.ParticleFilter(OU, Noisy(), mc.SRA1(), dt=0.25)  # its bias is far below Euler's
    filtered = method.run(T, Y, 2, t0=-1, particles=100_000, seed=1)
    assert_states_match(filtered, *kalman(T, Y, -1, [2], [[0]], exact_move, NOISE)[1:])


def test_a_filter_carries_on_from_its_particles_and_so_does_a_simulator():
    first = FILTER.run(T[:10], Y[:10], SPREAD, particles=50_000, seed=1)
    start = mc.PerPath(first.particles)
    rest = FILTER.run(T[10:], Y[10:], start, t0=T[9], particles=50_000, seed=2)
    _, means, sds = kalman(T, Y, T[0], [0.5], [[1]], OU_MOVE, NOISE)
    assert_states_match(rest, means[10:], sds[10:])
    ahead = mc.Simulator(OU, mc.Exact(), dt=1).run(start, T[9] + 1, t0=T[9], seed=3).x[:, -1]
    decay, shift, added = exact_move(1.0)
    assert ahead.mean() == pytest.approx(decay.item() * means[9] + shift, abs=0.015)
    assert ahead.var() == pytest.approx((decay.item() * sds[9]) ** 2 + added, rel=0.03)


SLOPE, MIXING = np.array([[0.0, 1.0], [-1.0, -0.5]]), np.array([[0.3, 0, 0.1], [0.2, 0.6, 0]])
PAIRS = np.random.default_rng(2).normal(0, 0.5, (20, 2))
PAIRS[[0, 5, 6], 0] = PAIRS[[6, 9], 1] = np.nan


class Spring(mc.SDE):
    def drift(self, t, x):
        return SLOPE @ x

    def diffusion(self, t, x):
        return MIXING


@pytest.mark.parametrize(
    ("y", "observation"), [(PAIRS, Noisy()), (PAIRS[:, 0], lambda t, x, y: Noisy()(t, x[0], y))]
)
def test_a_vector_state_may_be_seen_in_part(y, observation):
    method, start = mc.ParticleFilter(Spring(), observation, dt=0.25), [0.3, -0.2]
    move = euler_move(SLOPE, np.zeros(2), MIXING, 0.25)
    exact, *states = kalman(T, y, 0, start, np.zeros((2, 2)), move, NOISE)
    logs = method.log_likelihoods(T, y, start, t0=0, particles=30, repeats=5000, seed=1)
    assert_unbiased(logs, exact)
    filtered = method.run(T, y, start, t0=0, particles=100_000, seed=1)
    assert_states_match(filtered, *states)
    assert filtered.particles.shape == (100_000, 2)


class Fragile(mc.SDE):
    """Brownian motion, which fails in a step from below 0."""

    def drift(self, t, x):
        return 0 * np.sqrt(x)

    def diffusion(self, t, x):
        return 1.0


FRAGILE = mc.ParticleFilter(Fragile(), lambda t, x, y: 0 * np.sqrt(x - y), dt=1)


@pytest.mark.parametrize("last", [np.nan, -100.0])
def test_particles_that_fail_leave_the_likelihood_unbiased(last):
    """A walk stays positive for n steps with the chance C(2n, n) / 4ⁿ (Sparre Andersen)."""
    y = [0.0, np.nan, -100.0, last]
    logs = FRAGILE.log_likelihoods([1, 2, 4, 6], y, 0, t0=0, particles=3, repeats=20_000, seed=1)
    assert 0.1 < np.mean(logs == -math.inf) < 0.9
    assert_unbiased(logs, math.log(math.comb(10, 5) / 4**5))


def test_lost_particles_are_reported():
    with pytest.warns(mc.ReliabilityWarning, match="stopped being finite at t = 2"):
        FRAGILE.run([1, 2], [-100, -100], 0, t0=0, seed=1)
    with pytest.warns(mc.ReliabilityWarning, match="log density of NaN at t = 1"):
        FRAGILE.run([1, 2], [0, -100], 0, t0=0, seed=1)
    with pytest.warns(mc.ReliabilityWarning, match="No particle could explain row 1"):
        filtered = FRAGILE.run([1, 2, 3], [-100, 100, 0], 50, t0=0, seed=1)
    assert filtered.log_likelihood == -math.inf
    assert np.isnan(filtered.mean).tolist() == np.isnan(filtered.band()[0]).tolist() == [0, 1, 1]
    with pytest.warns(mc.ReliabilityWarning, match=r"\(row 1\) rests on 1\.\d effective"):
        FILTER.run([0, 1], [0, 30], SPREAD, seed=1)


def test_threads_change_no_bit():
    one, two = (
        FILTER.log_likelihoods(T, Y, SPREAD, particles=999, repeats=200, seed=5, threads=threads)
        for threads in (1, 3)
    )
    assert np.array_equal(one, two)
    assert len(set(one)) == 200
    assert FILTER.run(T, Y, SPREAD, particles=999, seed=5).log_likelihood == one[0]


def test_a_filter_shows_its_progress_and_its_chunks_change_no_bit(monkeypatch, capsys):
    whole = FILTER.run(T, Y, SPREAD, particles=500, seed=1)
    monkeypatch.setattr(chunks, "LONGEST_CHUNK", 0.0)
    by_row = FILTER.run(T, Y, SPREAD, particles=500, seed=1, progress=True)
    assert "100%" in capsys.readouterr().err
    assert np.array_equal(whole.particles, by_row.particles)
    unbroken = FILTER.log_likelihoods(T, Y, SPREAD, repeats=1, particles=500, seed=1)
    assert by_row.log_likelihood == unbroken[0]


def test_dates_lists_and_pandas_give_the_clean_result():
    days, values = [0, 1, 4, 6], [1, None, 2, 0]
    clean = FILTER.run(np.array(days, float), np.array(values, float), SPREAD, seed=1)
    series = pd.Series(values, pd.Timestamp("2020-02-27") + pd.to_timedelta(days, "D"), "Int64")
    assert np.array_equal(FILTER.run(days, values, SPREAD, seed=1).mean, clean.mean)
    assert np.array_equal(FILTER.run(None, series, SPREAD, time_unit="day", seed=1).sd, clean.sd)


def test_a_density_that_cannot_compile_is_interpreted():
    width = NOISE * math.sqrt(2)  # this generalised normal is the normal
    method = mc.ParticleFilter(OU, lambda t, x, y: stats.gennorm.logpdf(y, 2, x, width), dt=0.25)
    with pytest.warns(mc.InterpreterWarning):
        slow = method.log_likelihoods(T, Y, SPREAD, particles=20, repeats=1, seed=1)
    fast = FILTER.log_likelihoods(T, Y, SPREAD, particles=20, repeats=1, seed=1)
    assert slow == pytest.approx(fast, rel=1e-10)


def summed(t, x, y):
    return np.sum(Noisy()(t, x, y))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mc.ParticleFilter(OU, Noisy()), "Give dt"),
        (lambda: mc.ParticleFilter(OU, 0.5, dt=1), "must be a function"),
        (lambda: FILTER.run(T, Y[1:], 0), "y has 19 rows"),
        (lambda: FILTER.run(T[::-1], Y, 0), "goes back"),
        (lambda: FILTER.run(T, Y, 0, t0=5), "after the first observation"),
        (lambda: FILTER.run(T, Y, 0, particles=0), "particles must be"),
        (lambda: mc.ParticleFilter(Spring(), Noisy(), dt=1).run(T, Y, [0, 0]), "Pick out"),
        (
            lambda: mc.ParticleFilter(Spring(), summed, dt=1).run(T, PAIRS, [0, 0]),
            "summing",
        ),
        (
            lambda: mc.ParticleFilter(Spring(), Noisy(), mc.Exact()).run(T, PAIRS, [0, 0]),
            "no exact",
        ),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
