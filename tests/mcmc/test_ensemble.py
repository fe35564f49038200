import math
import threading
from concurrent.futures import ThreadPoolExecutor

import attrs
import numpy as np
import pytest

import mcframe as mc
from mcframe.analysis import estimate_chains

COVARIANCE = np.array([[1.0, 0.9, 0.5], [0.9, 1.0, 0.6], [0.5, 0.6, 1.0]])


@attrs.frozen
class Normal(mc.Target):
    """With a second mode at -3, `depth` below the first; and NaN beyond `edge`."""

    mean: np.ndarray = np.zeros(3)
    precision: np.ndarray = np.linalg.inv(COVARIANCE)
    depth: float = math.inf
    wall: float = -math.inf
    edge: float = math.inf
    dim = 3

    def log_density(self, x):
        if x[0] < self.wall or x[0] > self.edge:
            return -math.inf if x[0] < self.wall else math.nan
        d = x - self.mean
        return max(-d @ self.precision @ d / 2, -self.depth - 50 * np.sum((x + 3) ** 2))


@attrs.frozen
class Fallible(mc.Move):
    """The stretch move, if `power` is dim - 1."""

    power: float

    def propose(self, x, others, rng):
        partner, z = others[rng.integers(len(others))], (1 + rng.random()) ** 2 / 2
        return partner + z * (x - partner), self.power * math.log(z)


class Shares(mc.Model):
    def parameters(self):
        return {"rate": mc.Positive(), "w": mc.Simplex(3)}

    def log_likelihood(self, p):  # Gamma(3, 1), and Dirichlet(2, 1, 1)
        return 2 * np.log(p.rate) - p.rate + np.log(p.w[0])


class Counting(ThreadPoolExecutor):
    tasks = 0

    def submit(self, *args):
        self.tasks += 1
        return super().submit(*args)


def run(target=None, kernel=None, **options):
    return mc.Sampler(target or Normal(), kernel or mc.Ensemble()).run(**{"seed": 1} | options)


def errors(estimate, exact, most):
    assert np.all(estimate.stderr < most)
    return np.max(abs(estimate.value - exact) / estimate.stderr)


def assert_same(trace, other):
    np.testing.assert_array_equal(trace.draws, other.draws)
    np.testing.assert_equal(trace.stats, other.stats)


@pytest.mark.parametrize("weights", [(1, 1e-9), (1e-9, 1), (4, 1)])
def test_each_move_samples_the_law(weights):
    moves = list(zip([mc.DifferentialEvolution(), mc.Stretch()], weights, strict=True))
    trace = run(kernel=mc.Ensemble(13, moves), draws=10_000)
    assert errors(trace.estimate(), 0, 0.015) < 4
    assert errors(trace.estimate(statistic="variance"), 1, 0.015) < 4
    assert errors(trace.estimate(quantile=0.975), 1.959964, 0.03) < 4
    assert errors(estimate_chains(trace.stats["lp"], walkers=13), -1.5, 0.015) < 4


@pytest.mark.parametrize(("power", "right"), [(2.0, True), (3.0, False), (0.0, False)])
def test_a_wrong_power_of_the_stretch_shows(power, right):
    trace = run(kernel=mc.Ensemble(moves=Fallible(power)), draws=5000)
    assert (errors(trace.estimate(statistic="variance"), 1, 0.03) < 4) == right


def test_intervals_cover():
    trace = run(kernel=mc.Ensemble(8), chains=400, draws=500)
    found = estimate_chains(trace.draws[..., 0], walkers=8, per_chain=True, quiet=True)
    low, high = found.interval()
    assert low.shape == (400,)
    assert 0.92 < np.mean((low < 0) & (high > 0)) < 0.99  # 95% ± 1.1%, and a little cautious


def test_walkers_that_repeat_each_other_add_nothing():
    trace = run()
    copies = attrs.evolve(trace, draws=trace.draws[::16].repeat(16, axis=0))
    alone = mc.estimate(trace.draws[::16])
    np.testing.assert_allclose(copies.estimate(quiet=True).stderr, alone.stderr)
    assert f"{alone.ess[0]:,.0f}" in repr(copies).splitlines()[2].split()


def test_the_trace_has_a_row_for_each_walker():
    trace = run(chains=2, draws=300, thin=2)
    assert (trace.walkers, trace.draws.shape) == (16, (32, 300, 3))
    assert "2 × 16 walkers of 300 draws" in repr(trace)
    np.testing.assert_allclose(trace.stats["lp"], trace.values(Normal().log_density))
    np.testing.assert_array_equal(trace.draws[:, -1], trace.tuning.x.reshape(32, 3))
    assert np.all(abs(trace.acceptance_rate - 0.42) < 0.15)


def test_run_until_rests_on_many_autocorrelation_times():
    trace = mc.Sampler(Normal(), mc.Ensemble()).run_until(None, 0.1, chains=1, seed=1)
    assert np.all(trace.estimate().ess >= 400 * 16)


def test_it_is_affine_invariant():
    matrix, shift = np.array([[1e3, 0, 0], [5, 0.1, 0], [-1, 2, 1e-2]]), np.array([7.0, -2, 0])
    starts = np.random.default_rng(0).normal(size=(10, 3))
    skewed = Normal(shift, np.linalg.inv(matrix @ COVARIANCE @ matrix.T))
    options = dict(draws=30, warmup=0, chains=1)  # rounding errors grow at each step
    mapped = run(init=starts, **options).draws @ matrix.T + shift
    assert mapped.shape == (10, 30, 3)
    found = run(skewed, init=starts @ matrix.T + shift, **options).draws
    np.testing.assert_allclose(found, mapped, atol=1e-6)


@pytest.mark.parametrize("init", [None, [0, 0, 0], [[0, 1e-5, 3e4], [9, 0, -1e4]]])
def test_starts_need_not_know_the_scales(init):
    sd = np.array([1, 1e-5, 1e4])
    trace = run(Normal(2 * sd, np.linalg.inv(COVARIANCE) / np.outer(sd, sd)), chains=2, init=init)
    assert errors(trace.estimate(), 2 * sd, 0.05 * sd) < 4
    assert errors(trace.estimate(statistic="variance"), sd**2, 0.05 * sd**2) < 4


@pytest.mark.parametrize("init", [[0, 0, 0], np.random.default_rng(0).normal(size=(4, 12, 3))])
def test_walkers_start_within_the_support(init):
    assert np.all(run(Normal(wall=0.0), init=init, draws=1, warmup=0).stats["lp"] > -math.inf)
    trace = run(Normal(wall=0.0), init=init)
    assert errors(trace.estimate(lambda x: x[0]), math.sqrt(2 / math.pi), 0.02) < 4


def test_stranded_walkers_are_brought_back_or_reported():
    trapped = Normal(np.full(3, 90.0), depth=30.0)
    init = 90 + np.random.default_rng(0).normal(size=(16, 3))
    init[3] = -3
    assert errors(run(trapped, init=init).estimate(), 90, 0.03) < 4
    with pytest.warns(mc.ReliabilityWarning) as caught:
        trace = run(trapped, init=init, warmup=0, chains=1)
    assert any(str(w.message).startswith("Chain 3: a walker") for w in caught)
    assert not trace.estimate(quiet=True).reliable


def test_walkers_that_drift_together_are_reported():
    with pytest.warns(mc.ReliabilityWarning) as caught:
        trace = run(Normal(np.full(3, 1e12)), mc.Ensemble(100), warmup=0, chains=1, draws=150)
    assert any("may not have settled" in str(w.message) for w in caught)
    assert not trace.estimate(quiet=True).reliable


def test_a_model_shows_its_constrained_values():
    trace = run(Shares(), init={"rate": 1.0})
    assert errors(trace.estimate(), [3, 0.5, 0.25, 0.25], 0.05) < 4
    again = run(Shares(), init=trace.draws[:, -1], draws=1, warmup=0)
    kept = ~again.stats["acceptance_rate"][:, 0]
    np.testing.assert_allclose(again.draws[kept, 0], trace.draws[kept, -1])


@pytest.mark.parametrize(("chains", "spread"), [(1, True), (3, True), (2, False)])
def test_an_executor_changes_no_bit(chains, spread):
    options = dict(chains=chains, draws=20, warmup=40)
    with Counting(2) as pool:
        trace = run(executor=pool, **options)
    assert_same(trace, run(**options))
    halves = 2 * 60 * chains
    assert 2 * halves < pool.tasks < 2 * halves + 20 if spread else pool.tasks < 40
    assert trace.kernel.remote is None


def test_workers_report_nans_and_errors():
    options = dict(chains=1, draws=50, warmup=10)
    with ThreadPoolExecutor(2) as pool:
        with pytest.warns(mc.ReliabilityWarning, match="NaN") as caught:
            assert_same(*[run(Normal(edge=1.0), executor=e, **options) for e in (None, pool)])
        assert str(caught[0].message) == str(caught[1].message)
        with pytest.raises(ValueError, match=r"\+inf"):
            run(Normal(depth=-math.inf), executor=pool, **options)


CALLS = {"count": 0, "last": math.inf, "threads": set()}


class Failing(mc.Target):
    dim = 3

    def log_density(self, x):
        CALLS["threads"].add(threading.get_ident())
        CALLS["count"] += 1
        if CALLS["count"] > CALLS["last"]:
            raise OSError("The licence server is down.")
        return -x @ x / 2


@pytest.mark.filterwarnings("ignore::mcframe.InterpreterWarning")
def test_a_black_box_carries_on_from_a_checkpoint(tmp_path):
    options = dict(chains=1, draws=60, warmup=40)
    whole = run(Failing(), **options)
    CALLS.update(count=0, last=1200, threads=set())
    with ThreadPoolExecutor(2) as pool, pytest.raises(OSError, match="licence") as raised:
        run(Failing(), checkpoint=tmp_path, executor=pool, **options)
    assert CALLS["threads"] - {threading.get_ident()}
    partial = raised.value.partial
    np.testing.assert_array_equal(partial.draws, whole.draws[:, : partial.draws.shape[1]])
    CALLS.update(count=0, last=math.inf)
    with pytest.warns(mc.ReliabilityWarning, match="edited.*CALLS.last"):
        assert_same(run(Failing(), checkpoint=tmp_path, **options), whole)
    assert CALLS["count"] < 16 * 100


@pytest.mark.parametrize("init", [None, np.random.default_rng(0).normal(size=(11, 3))])
def test_a_loaded_trace_extends_to_the_same_bits(init, tmp_path):
    trace = run(init=init, draws=40)
    trace.save(tmp_path / "trace.nc")
    loaded = mc.load(tmp_path / "trace.nc")
    assert repr(loaded) == repr(trace)
    assert_same(mc.Sampler(Normal()).extend(loaded, 30), run(init=init, draws=70))


class Integers(Normal):
    discrete = True


class Noisy(mc.NoisyTarget):
    dim = 1

    def log_estimate(self, x, rng):
        return 0.0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: run(kernel=mc.Ensemble(5)), "5 walkers are too few.*6 or more"),
        (lambda: run(init=np.eye(3)), "3 walkers are too few"),
        (lambda: run(init=np.ones((8, 3))), "linearly dependent"),
        (lambda: run(init=np.outer(np.arange(8), [1, 2, 3])), "linearly dependent"),
        (lambda: run(kernel=mc.Ensemble(8), init=np.ones((9, 3))), "8 walkers.*It has 9"),
        (lambda: run(init=np.ones((8, 2))), "length 3"),
        (lambda: run(init=[[1, 2, 3], [1, 2]]), "rows of one length"),
        (lambda: run(Normal(wall=0.0), init=[-1, 0, 0]), "can't start"),
        (lambda: run(Normal(wall=9.0), init=np.eye(8, 3)), "can't start"),
        (lambda: run(Normal(wall=1.0, edge=1.0), init=[1, 0, 0]), "can't spread out"),
        (lambda: run(Integers()), "discrete"),
        (lambda: run(Noisy()), "NoisyTarget"),
        (lambda: run(kernel=mc.Cycle([mc.Ensemble(), mc.Slice()])), "part of another"),
        (lambda: run(kernel=mc.ParallelTempering(mc.Ensemble())), "part of another"),
        (lambda: mc.Ensemble(moves=[mc.RandomWalk()]), "Move"),
        (lambda: mc.Ensemble(moves=[(mc.Stretch(), -1)]), "weight"),
        (lambda: mc.Stretch(1), "above 1"),
        (lambda: mc.DifferentialEvolution(jump_probability=1), "below 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
