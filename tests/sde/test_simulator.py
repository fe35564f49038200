import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import DoubleWell, Linear, assert_near

import mcframe as mc


def independent_mean(values):
    return mc.estimate(values[None])


def test_the_double_well_has_its_exact_probability():
    simulator = mc.Simulator(DoubleWell(5), mc.EulerMaruyama(), dt=0.01)
    estimate = simulator.estimate(lambda x: x > 0, x0=-1, t_end=1, paths=4e6, seed=1)
    assert_near(estimate, 0.0331463045, stderr_below=1e-4)
    assert "dt = 0.01" in str(estimate)


def test_a_scheme_with_the_wrong_noise_is_caught():
    class TooQuiet(mc.Integrator):
        def step(self, sde, t, x, dt, dw):
            return x + sde.drift(t, x) * dt + 0.99 * sde.noise(t, x, dw)

    simulator = mc.Simulator(DoubleWell(5), TooQuiet(), dt=0.01)
    estimate = simulator.estimate(lambda x: x > 0, x0=-1, t_end=1, paths=4e6, seed=1)
    with pytest.raises(AssertionError):
        assert_near(estimate, 0.0331463045, stderr_below=1e-4)


@pytest.mark.parametrize(
    ("t0", "t_end", "dt", "steps"),
    [(0, 1, 0.1, 10), (0, 0.3, 0.1, 3), (0, 1, 0.3, 4), (0, 1, 5, 1), (1e9, 1e9 + 0.3, 0.1, 3)],
)
def test_the_fewest_equal_steps_end_exactly(t0, t_end, dt, steps):
    paths = mc.Simulator(Linear(a=1.0, sigma=0.0), dt=dt).run(0, t_end, t0=t0)
    assert paths.x.shape == (1, steps + 1)
    assert (paths.t[0], paths.t[-1]) == (t0, t_end)
    np.testing.assert_allclose(paths.x[0], np.linspace(0, t_end - t0, steps + 1))


@pytest.mark.parametrize("tau", [1e-11, 1.0, 1e11])
def test_time_has_no_absolute_scale(tau):
    paths = mc.Simulator(Linear(b=-1 / tau, sigma=0.0), dt=tau / 1000).run(1, tau, save_at=tau)
    assert paths.x[0, 0] == pytest.approx(0.999**1000, rel=1e-10)


@pytest.mark.parametrize("options", [{"save_at": [0.5]}, {"t0": 0.5, "save_at": 1}])
def test_half_a_unit_of_brownian_motion(options):
    paths = mc.Simulator(Linear(), dt=1).run(0, 1, paths=100_000, seed=2, **options)
    assert_near(independent_mean(paths.x[:, 0] ** 2), 0.5, stderr_below=0.003)


def test_no_method_is_called_outside_the_interval():
    class Bounded(Linear):
        def drift(self, t, x):
            if not 0 <= t <= 0.3:
                raise ValueError(t)
            return math.sqrt(t)

    class LooksAhead(mc.Integrator):
        def step(self, sde, t, x, dt, dw):
            return x + sde.drift(t + dt, x) * dt

    for steps in range(1, 40):
        x = mc.Simulator(Bounded(), LooksAhead(), dt=0.3 / steps).run(0, 0.3).x[0, -1]
        assert x == pytest.approx(np.sqrt(np.linspace(0, 0.3, steps + 1)).sum() * 0.3 / steps)


@pytest.mark.parametrize(
    ("sigma", "covariance"),
    [
        (2, 4 * np.eye(2)),
        ((1, 2), np.diag([1, 4])),
        (((1,), (2,)), [[1, 2], [2, 4]]),
        (((1.5, 0), (1, 1)), [[2.25, 1.5], [1.5, 2]]),
        ([[1, 0], [0, 2], [1, 1]], [[1, 0, 1], [0, 4, 2], [1, 2, 2]]),
        (np.tri(10, 12) / 3, np.tri(10, 12) @ np.tri(10, 12).T / 9),
    ],
)
def test_the_rank_of_the_diffusion_decides_the_noise(sigma, covariance):
    simulator = mc.Simulator(Linear(sigma=sigma), dt=0.25)
    x0 = (0,) * len(covariance)
    estimate = simulator.estimate(lambda x: np.outer(x, x), x0, 1, paths=200_000, seed=3)
    assert_near(estimate, covariance, stderr_below=0.015)


def test_a_scalar_state_may_mix_several_noises():
    simulator = mc.Simulator(Linear(sigma=[[3, 4]]), dt=0.5)
    assert_near(simulator.estimate(lambda x: x**2, 0, 1, seed=4), 25, stderr_below=0.15)


@pytest.mark.parametrize("x0", [(1, 0), [1, 0], np.array([1, 0], np.float32), pd.Series([1, 0])])
def test_a_start_may_be_held_in_any_way(x0):
    simulator = mc.Simulator(Linear(b=-1.0), dt=0.1)
    assert np.array_equal(simulator.run(x0, 1, seed=5).x, simulator.run([1.0, 0.0], 1, seed=5).x)


def test_each_path_may_have_its_own_start():
    simulator = mc.Simulator(Linear(), dt=0.5)
    starts = np.arange(200.0).reshape(100, 2)
    assert np.array_equal(simulator.run(mc.PerPath(starts), 1).x[:, 0], starts)
    drawn = mc.PerPath(lambda rng: rng.normal(1, 2))
    moments = simulator.estimate(lambda x: (x, x**2), drawn, 1, seed=6)
    assert_near(moments, [1, 6], stderr_below=0.03)


class Cubic(mc.SDE):
    def drift(self, t, x):
        return -(x**3)

    def diffusion(self, t, x):
        return 1


@pytest.mark.parametrize("copies", [1, 50])
def test_a_failed_path_is_marked_and_leaves_the_others_alone(copies):
    simulator = mc.Simulator(Cubic(), dt=0.1)
    with pytest.warns(mc.ReliabilityWarning, match=f"{copies} of {2 * copies} paths failed"):
        paths = simulator.run(mc.PerPath([0, 10] * copies), 2, seed=7)
    assert list(paths.status) == ["ok", "failed"] * copies
    assert paths.failure_time[1] == pytest.approx(0.6)
    assert np.array_equal(np.isnan(paths.x[1]), paths.t > 0.55)
    assert np.array_equal(paths.x[::2], simulator.run(0, 2, paths=2 * copies, seed=7).x[::2])


def test_a_failed_path_cannot_hide_in_an_estimate():
    simulator, starts = mc.Simulator(Cubic(), dt=0.1), mc.PerPath([0, 10] * 500)
    with pytest.raises(FloatingPointError, match="500 of 1,000 paths failed.*failed="):
        simulator.estimate(lambda x: x > 100, starts, 2)
    assert simulator.estimate(lambda x: x > 100, starts, 2, failed=1).value == 0.5


def test_an_event_that_no_path_hits_gets_a_bound():
    with pytest.warns(mc.ReliabilityWarning, match="bound"):
        estimate = mc.Simulator(Linear(), dt=1).estimate(lambda x: x > 9, 0, 1, paths=1000, seed=1)
    assert 0.002 < estimate.interval()[1] < 0.005


@settings(max_examples=25)
@given(st.integers(0, 2**70), st.integers(1, 300), st.integers(1, 700))
def test_a_path_depends_on_its_seed_and_index_alone(seed, paths, steps):
    simulator = mc.Simulator(DoubleWell(), dt=1 / steps / 4)
    many = simulator.run(-1, 0.25, paths=300, seed=seed)
    few = simulator.run(-1, 0.25, paths=paths, seed=seed, save_at=[0, 0.25])
    assert np.array_equal(few.x, many.x[:paths, [0, -1]])


def test_an_estimate_is_the_mean_of_the_same_paths():
    simulator = mc.Simulator(DoubleWell(), dt=0.5)
    ends = simulator.run(-1, 1, paths=1_200_001, seed=8, save_at=1).x[:, 0]
    estimate = simulator.estimate(lambda x: x, -1, 1, paths=1_200_001, seed=8)
    assert estimate.value == pytest.approx(ends.mean(), rel=1e-12)
    assert estimate.stderr == pytest.approx(ends.std(ddof=1) / len(ends) ** 0.5, rel=1e-10)


@pytest.mark.parametrize(("x0", "paths"), [(-1, 100_000), (np.zeros(30), 1000)])
def test_threads_change_no_bit(x0, paths):
    simulator = mc.Simulator(DoubleWell(), dt=0.003)
    one, two = (
        (
            simulator.run(
                x0, 1, paths=paths, save_at=[0.5, 1], seed=9, threads=threads
            ).x.tobytes(),
            simulator.estimate(np.sum, x0, 1, paths=paths, seed=9, threads=threads),
        )
        for threads in (1, 2)
    )
    assert one == two


@pytest.mark.parametrize(
    "job",
    [
        lambda: mc.Simulator(Linear(), dt=1).estimate(lambda x: x, 0, 1, paths=2e7, seed=1),
        lambda: mc.Simulator(Linear(), dt=1e-6).run(0, 1, save_at=[0.5, 1], seed=1),
        lambda: mc.Simulator(Linear(), dt=0.1).run(np.zeros(10_000), 1, save_at=1, seed=1),
    ],
)
def test_memory_follows_the_output(job):
    job()
    tracemalloc.start()
    job()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8e6


def test_an_output_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match=r"GB.*save_at"):
        mc.Simulator(Linear(), dt=1e-4).run(0, 1, paths=10**8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"t_end": 0}, "after t0"),
        ({"t_end": math.inf}, "t_end"),
        ({"paths": 0}, "paths"),
        ({"x0": [0, None]}, r"x0\[1\]"),
        ({"x0": np.zeros((5, 2))}, "PerPath"),
        ({"x0": lambda rng: 0.0}, "PerPath"),
        ({"x0": mc.PerPath([1, 2, 3]), "paths": 4}, "4 paths"),
        ({"save_at": [0.5, 0.2]}, r"save_at\[1\]"),
        ({"save_at": [0.5, 2]}, "outside"),
        ({"save_at": pd.date_range("2020-01-01", periods=2)}, "save_at must be numbers"),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mc.Simulator(Linear(), dt=0.1).run(**{"x0": 0, "t_end": 1, **options})


def test_a_diffusion_of_the_wrong_length_is_named():
    with pytest.raises(ValueError, match=r"Linear.diffusion has the shape \(2,\).*3 components"):
        mc.Simulator(Linear(sigma=(1, 2)), dt=0.1).run([0, 0, 0], 1)


@pytest.mark.arviz
def test_paths_go_to_arviz():
    import arviz as az

    paths = mc.Simulator(Linear(), dt=0.5).run([0, 1], 1, paths=500, save_at=[0.5, 1], seed=1)
    data = paths.to_inference_data()
    assert data.posterior["x"].dims[:3] == ("chain", "draw", "time")
    assert np.array_equal(data.posterior["x"].sel(time=1.0)[0], paths.x[:, 1])
    assert len(az.summary(data, kind="stats")) == 4
