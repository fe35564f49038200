"""Traces and paths in files: what comes back, what ArviZ sees, and what is refused."""

import errno
import pickle
import subprocess
import sys
import tracemalloc

import attrs
import h5py
import numpy as np
import pytest
from problems import Linear, Normal, assert_near
from stored.making import HERE, MODEL, SEED, Heights, Hop

import mcframe as mc
from mcframe.analysis import piecewise
from mcframe.analysis.netcdf import reading
from mcframe.core import memory

short_run = pytest.mark.filterwarnings("ignore::mcframe.ReliabilityWarning")
ODD = ("a/b", "a_b", "a b", " ", "", ".", ".hidden", "draw", "chain_", "side", "<i>", "\0")


class Odd(Heights):
    def parameters(self):
        return {"chain": mc.Real(), "σ": mc.Real(2, dims="side"), "Σ": mc.Real(2, dims="on/off")}

    def log_prior(self, p):
        return -0.5 * np.sum(p.σ**2 + p.Σ**2)

    def log_likelihood(self, p):
        return -0.5 * (self.y - p.chain) ** 2

    def derived(self, p):
        found = {"σ²": p.σ**2}
        for i, name in enumerate(ODD):
            found[name] = p.chain + i
        return found

    def simulate(self, p, rng):
        return {"y": rng.poisson(3.0, 4), "max/min": rng.random()}

    def coords(self):
        return {"side": ["é", "b/c"], "on/off": np.array(["2020-01-01", "2021-03-04"], "M8[D]")}


class Coin(mc.Target):
    dim, discrete = 1, True

    def log_density(self, x):
        return -0.5 * x[0] ** 2


@attrs.frozen
class Noisy(mc.NoisyTarget):
    dim = 1

    def log_estimate(self, x, rng):
        return -0.5 * x[0] ** 2 + 0.3 * rng.normal()


def assert_same(a, b):
    assert (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())


def assert_same_trace(a, b):
    assert (a.seed, a.warmup, a.thin, a.run.done) == (b.seed, b.warmup, b.thin, b.run.done)
    assert (a.keys(), list(a.stats), repr(a.kernel)) == (b.keys(), list(b.stats), repr(b.kernel))
    assert_same(a.draws, b.draws)
    for name in a:
        assert_same(a[name], b[name])
    for name in a.stats:
        assert_same(a.stats[name], b.stats[name])
    tuning = b.tuning.named_leaves()
    for name, leaf in a.tuning.named_leaves().items():
        assert_same(leaf, tuning[name])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "result.nc"


@pytest.fixture(scope="module")
def trace():
    return mc.Sampler(MODEL, Hop()).run(30, chains=2, warmup=50, thin=2, seed=SEED)


@pytest.fixture(scope="module")
def odd():
    return mc.Sampler(Odd(MODEL.y), Hop()).run(12, chains=2, warmup=20, seed=1)


def reloaded(result, path):
    result.save(path)
    return mc.load(path)


def test_a_models_trace_comes_back_whole(trace, path):
    loaded = reloaded(reloaded(trace, path), path)
    assert_same_trace(loaded, trace)
    assert repr(loaded) == repr(trace)
    assert_same(loaded.values(lambda p: p.mu * p.sd), trace["mu"][..., None] * trace["sd"])
    assert_same(loaded.posterior_predictive(), trace.posterior_predictive())
    with pytest.raises(TypeError, match="model=model"):
        loaded.posterior_predictive(seed=2)
    assert_same(loaded.posterior_predictive(2, model=MODEL), trace.posterior_predictive(2))
    with pytest.raises(ValueError, match="parameters are shaped"):
        loaded.posterior_predictive(model=Odd(MODEL.y))


def test_odd_names_survive(odd, path):
    loaded = reloaded(odd, path)
    assert loaded.keys() == ["chain", "σ", "Σ", "σ²", *ODD]
    assert_same_trace(loaded, odd)
    assert_same(loaded.posterior_predictive()["y"], odd.posterior_predictive()["y"])


@short_run
@pytest.mark.parametrize(
    ("target", "kernel"),
    [(MODEL, Hop()), (Normal(), None), (Coin(), None), (Noisy(), None)],
    ids=["own", "nuts", "integers", "noisy"],
)
def test_a_loaded_trace_extends_to_the_bits_of_a_longer_run(target, kernel, path):
    sampler, options = mc.Sampler(target, kernel), {"warmup": 50, "thin": 2, "seed": SEED}
    loaded = reloaded(sampler.run(15, **options), path)
    assert_same_trace(sampler.extend(loaded, 20), sampler.run(35, **options))


@short_run
def test_ladders_and_the_evidence_come_back(path):
    class Parts(Normal):
        def log_parts(self, x):
            return -0.25 * x[0] ** 2 - 1, -0.25 * x[0] ** 2  # unlike log_density, by a constant

    sampler = mc.Sampler(Parts(), mc.ParallelTempering(Hop(), [1, 3, np.inf]))
    trace = sampler.run(60, warmup=50, seed=1)
    loaded = reloaded(trace, path)
    assert loaded.log_evidence == trace.log_evidence
    assert_same(loaded.ladders[1].swap_rates, trace.ladders[1].swap_rates)
    assert_same_trace(sampler.extend(loaded, 9), sampler.run(69, warmup=50, seed=1))


@pytest.mark.parametrize("from_file", [False, True])
def test_another_model_or_kernel_is_refused_with_what_differs(trace, path, from_file):
    trace = reloaded(trace, path) if from_file else trace

    class Shifted(Heights):
        def log_likelihood(self, p):
            return -0.5 * (self.y - p.mu - 1) ** 2

    class Stay(Hop):
        def transition(self, target, point, state, rng):
            return point

    Shifted.__name__, Stay.__name__ = "Heights", "Hop"  # as when a cell is edited
    for target, kernel, message in [
        (Normal(), Hop(), "dim was 3, and is now 1"),
        (Heights(MODEL.y[::-1]), Hop(), r"target.y was \[1.0, 2.0, 3.0, 6.0\], and is now \[6.0"),
        (Shifted(MODEL.y), Hop(), "the log density was"),
        (MODEL, Hop(2.0), "kernel.width was 1, and is now 2"),
        (MODEL, mc.Slice(), "kernel was Hop, and is now Slice"),
        (MODEL, Stay(), "kernel.transition"),
    ]:
        with pytest.raises(ValueError, match=message):
            mc.Sampler(target, kernel).extend(trace, 5)


def test_a_kernel_that_is_no_default_must_be_given_again(trace, path):
    with pytest.raises(ValueError, match=r"made by Hop\(width=1.0\).* give it to the Sampler"):
        mc.Sampler(MODEL).extend(reloaded(trace, path), 5)


def without_draws(trace):
    stats = {name: values[:, :0] for name, values in trace.stats.items()}
    return attrs.evolve(trace, draws=trace.draws[:, :0], stats=stats)


def test_a_trace_without_draws_prints_and_comes_back(trace, path):
    empty = attrs.evolve(without_draws(trace), run=attrs.evolve(trace.run, done=7))
    loaded = reloaded(empty, path)
    assert_same_trace(loaded, empty)
    assert "2 chains of 0 draws" in repr(loaded)


def test_a_slip_in_derived_does_not_cost_the_draws(trace, path):
    class Slip(Heights):
        def derived(self, p):
            return {"twice": 2 * p.nu}

    density = attrs.evolve(trace.run.density, target=Slip(MODEL.y))
    with pytest.warns(mc.McframeWarning, match="no parameter 'nu'"):
        attrs.evolve(trace, run=attrs.evolve(trace.run, density=density)).save(path)
    assert_same(mc.load(path).draws, trace.draws)


def test_paths_come_back_whole(path):
    simulator = mc.Simulator(Linear(), mc.SRA1(), dt=0.25)
    paths = simulator.run(np.zeros(2), 1.0, paths=3, seed=SEED, keep_increments=True)
    paths = attrs.evolve(paths, failure_time=np.array([np.nan, 0.5, np.nan]))
    loaded = reloaded(paths, path)
    for name in ("x", "t", "dw", "dh", "failure_time", "failed"):
        assert_same(getattr(loaded, name), getattr(paths, name))
    assert (loaded.seed, loaded.dt, repr(loaded)) == (SEED, 0.25, repr(paths))
    assert "(3, 5, 2)" in loaded._repr_html_()


def test_the_files_of_version_1_open_and_extend():
    trace = mc.load(HERE / "trace_v1.nc")
    assert (trace.seed, trace.warmup, trace.thin, trace.draws.shape) == (SEED, 50, 2, (2, 20, 3))
    assert_same(trace["twice"], 2 * trace["mu"])
    assert (trace.stats["moved"].dtype, trace.posterior_predictive().shape) == (bool, (2, 20, 4))
    longer = mc.Sampler(MODEL, Hop()).extend(trace, 10_000)
    assert_same(longer.draws[:, :20], trace.draws)
    assert_same(longer.stats["steps"][1], 52 + 2 * np.arange(10_020))
    assert_near(mc.estimate(longer["mu"]), 3, stderr_below=0.02)
    longer = mc.Sampler(MODEL).extend(mc.load(HERE / "default_trace_v1.nc"), 4000)
    assert_near(mc.estimate(longer["mu"]), 3, stderr_below=0.01)
    paths = mc.load(HERE / "paths_v1.nc")
    assert (paths.seed, paths.dt, paths.t.tolist()) == (SEED, 0.25, [0, 0.25, 0.5, 0.75, 1])
    assert paths.dh.shape == paths.dw.shape == (3, 4)
    assert np.allclose(np.diff(paths.x), paths.dw)


def test_damage_is_noticed_or_harmless(trace, path):
    trace.save(path)
    good, noticed = path.read_bytes(), 0
    for start in range(0, len(good), 997):
        path.write_bytes(good[:start] + bytes(len(good[start:][:300])) + good[start + 300 :])
        try:
            assert_same_trace(mc.load(path), trace)
        except ValueError as error:
            noticed += 1
            assert str(path) in str(error)  # noqa: PT017
    assert noticed > 5
    place = good.index(trace.stats["lp"].tobytes())
    flipped = good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :]
    for contents in (flipped, good[:-1], good[: len(good) // 2], b"", b"mu,sd\n"):
        path.write_bytes(contents)
        with pytest.raises(ValueError, match="truncated or corrupt"):
            mc.load(path)


def test_newer_foreign_and_missing_files_are_told_apart(trace, path):
    with pytest.raises(FileNotFoundError):
        mc.load(path)
    with pytest.raises(FileNotFoundError, match="Can't save"):
        trace.save(path / "deeper.nc")
    with pytest.raises(ValueError, match="not a file"):
        trace.save(path.parent)
    trace.save(path)
    with h5py.File(path, "r+") as file:
        file.attrs["mcframe_format"] = 2
    with pytest.raises(ValueError, match="version 2, which is newer"):
        mc.load(path)
    h5py.File(path, "w").close()
    with pytest.raises(ValueError, match="not written by Trace.save"):
        mc.load(path)


@pytest.mark.parametrize("share", [0.01, 0.5, 0.999])
def test_a_save_that_runs_out_of_room_leaves_the_old_file(trace, path, share):
    resource = pytest.importorskip("resource")
    trace.save(path)
    old, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * len(old)), limits[1]))
    try:
        with pytest.raises(OSError, match="Can't save") as caught:
            trace.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG
    assert (path.read_bytes(), list(path.parent.iterdir())) == (old, [path])


def test_a_large_trace_is_saved_in_slabs_and_stays_on_the_disk(trace, path, monkeypatch):
    monkeypatch.setattr(memory, "SLAB_BYTES", 2**19)
    monkeypatch.setattr(piecewise, "PIECE_BYTES", 2**20)
    monkeypatch.setattr(reading, "MAPPED_BYTES", 2**16)
    draws = np.random.default_rng(0).random((2, 100_000, 3))
    large = attrs.evolve(trace, draws=draws, stats={"lp": draws[..., 1], "up": draws[..., 0] > 0.5})
    trace.save(path)
    tracemalloc.start()
    large.save(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 6
    loaded = mc.load(path)
    assert_same_trace(loaded, large)
    assert not loaded.stats["up"].flags.writeable
    assert_same(loaded.posterior_predictive(), large.posterior_predictive())
    noise = loaded.posterior_predictive() - draws[..., :1]
    assert len(np.unique(noise.round(12))) > 0.999 * noise.size  # no piece repeats a stream


READER = """
import pickle, sys
sys.modules["mcframe"] = None
import arviz

def groups(data):
    names = data.groups() if callable(data.groups) else data.children
    return {n: data[n].to_dataset() if hasattr(data[n], "children") else data[n] for n in names}

for path, exported in pickle.load(sys.stdin.buffer).items():
    found, expected = groups(arviz.from_netcdf(path)), groups(exported)
    assert set(found) == {"mcframe", *expected}
    for name, group in expected.items():
        assert found[name].identical(group), (found[name], group)
        assert all(found[name][v].dtype == group[v].dtype for v in group)
"""


@pytest.mark.arviz
def test_arviz_alone_opens_what_is_exported(trace, odd, tmp_path):
    results = [trace, odd, without_draws(trace), mc.load(HERE / "paths_v1.nc")]
    exported = {}
    for number, result in enumerate(results):
        loaded = reloaded(result, path := tmp_path / f"{number}.nc")
        loaded.save(again := tmp_path / f"{number}_again.nc")
        exported |= {path: loaded.to_inference_data(), again: result.to_inference_data()}
    subprocess.run([sys.executable, "-c", READER], input=pickle.dumps(exported), check=True)
    posterior = odd.to_inference_data().posterior
    assert posterior["Σ"].dims == ("chain", "draw", "on_off")
    for new, old in {"chain__": "chain", "a_b_": "a/b", "a_b": "a_b", "side_": "side"}.items():
        assert_same(posterior[new].values, odd[old])


def test_a_trace_prints_a_table_whose_cost_is_bounded(trace):
    rng = np.random.default_rng(1)
    draws = rng.normal([5, 0, 0], [2, 1, 1], (4, 100_000, 3))
    draws[0, :, 1] += 2
    draws[:, :, 2] = np.inf
    _, heading, mu, apart, infinite, note = repr(attrs.evolve(trace, draws=draws)).splitlines()
    assert heading.split() == ["mean", "sd", "stderr", "ESS", "R-hat"]
    mean, sd, stderr, ess, r_hat = map(float, mu.replace(",", "").split()[1:])
    assert "from 57,144 evenly spaced draws" in note
    assert abs(mean - 5) < 4 * stderr
    assert [sd, stderr, ess, r_hat] == pytest.approx([2, 2 / 57_144**0.5, 57_144, 1], rel=0.1)
    assert apart.split()[-2:] == ["1.36", "unreliable"]  # √(1 + 6/7)
    assert infinite.endswith("not finite")


def test_notebooks_get_tables_with_the_text_escaped(trace):
    assert "<td>sd[1]</td>" in trace._repr_html_()
    assert "&lt;b&gt;" in attrs.evolve(trace, seed="<b>")._repr_html_()
    assert "&lt; 0.0037" in mc.Estimate(0.0, 0.0, 1000, event=True)._repr_html_()
    assert "<td>2.00 ± 0.25 (ESS 9)</td>" in mc.Estimate([1, 2], [0.5, 0.25], 9)._repr_html_()
