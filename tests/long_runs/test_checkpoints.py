import errno
import functools
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import attrs
import numpy as np
import pytest
from long_jobs import JOBS, WALK, WELL, bits, positive
from problems import DoubleWell, Gaussian, Normal, assert_near, random_walk
from stored.making import HERE, MODEL, Hop, checkpointed

import mcframe as mc
from mcframe.analysis import piecewise
from mcframe.core import memory
from mcframe.core.running import Course, tables
from mcframe.targets import quantities

pytestmark = pytest.mark.filterwarnings("ignore::mcframe.ReliabilityWarning")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", JOBS)
def test_a_run_that_keeps_being_stopped_has_the_same_bits(name, request, tmp_path):
    expected, stops = bits(JOBS[name]()), 0
    stop_after = request.getfixturevalue("stop_after")

    def call():
        return JOBS[name](checkpoint=tmp_path, threads=1 + stops % 3)

    while (result := stop_after(3, call)) is None:
        stops += 1
    assert stops >= 2
    assert bits(result) == expected
    assert bits(stop_after(0, call)) == expected


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
def test_fifty_sigkills_change_no_bit(tmp_path):
    command = [sys.executable, Path(__file__).with_name("killing.py"), tmp_path, "50", "0.04"]
    told = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
    assert {"saved", "same"} <= set(told)
    assert "different" not in told


def test_a_fresh_seed_is_remembered(stop_after, tmp_path):
    run = functools.partial(JOBS["walk"], seed=None, checkpoint=str(tmp_path / "new" / "folder"))
    stop_after(4, run)
    trace = run()
    assert bits(trace) == bits(JOBS["walk"](seed=trace.seed))


def test_an_extension_has_a_checkpoint_too(stop_after, tmp_path):
    sampler = mc.Sampler(Normal(), WALK)
    extend = functools.partial(sampler.extend, sampler.run(50, seed=1), 70, checkpoint=tmp_path)
    stop_after(4, extend)
    assert bits(extend()) == bits(sampler.run(120, seed=1))


def test_the_checkpoints_of_version_1_carry_on(tmp_path):
    folder = shutil.copytree(HERE / "checkpoints_v1", tmp_path / "copy")
    saved = np.load(folder / "chains" / "0-0-x.npy")
    trace, estimate = (call(checkpoint=folder / name) for name, call in checkpointed().items())
    assert np.array_equal(trace.draws[:, :10], saved[:, :10])
    assert not saved[:, -1].any()
    assert np.array_equal(trace.stats["steps"][1], 52 + 2 * np.arange(saved.shape[1]))
    assert_near(estimate, 1.0, stderr_below=0.05)


WALL = 9.0


@attrs.frozen
class Walled(mc.Target):
    y: np.ndarray
    dim = 1

    def log_density(self, x):
        return -0.5 * np.mean((x[0] - self.y) ** 2) if x[0] < WALL else -np.inf


def walled(y=range(-9, 10), kernel=WALK, **options):
    return mc.Sampler(Walled(list(y)), kernel).run(**dict(draws=70, seed=1) | options)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (dict(seed=2), "seed was 1, and is now 2"),
        (dict(y=range(-8, 11)), r"target\.y was an array"),
        (dict(kernel=random_walk(3)), "scale was None, and is now 3"),
        (dict(thin=2, chains=2), "chains was 4.*thin was 1"),
        (dict(draws=71), "draws was 70"),
        (dict(init=[0]), "init was None"),
        ({}, "the log density was .* and is now -inf"),
    ],
)
def test_another_run_is_refused_by_name(change, named, stop_after, tmp_path, monkeypatch):
    stop_after(4, lambda: walled(checkpoint=tmp_path))
    before = contents(tmp_path)
    monkeypatch.setitem(globals(), "WALL", 9.0 if change else 4.0)
    with pytest.raises(mc.CheckpointError, match=named):
        walled(checkpoint=tmp_path, **change)
    assert contents(tmp_path) == before


def test_an_edit_that_no_probe_sees_is_told(tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "WALL", 1e3)
    walled(checkpoint=tmp_path)
    monkeypatch.setattr(Walled, "derived", lambda self, p: {}, raising=False)
    monkeypatch.setitem(globals(), "WALL", 2e3)
    with pytest.warns(mc.ReliabilityWarning, match=r"begun: \S*WALL was 1000, and is now 2000\. "):
        walled(checkpoint=tmp_path)


def test_another_estimate_is_refused_by_name(tmp_path, monkeypatch):
    def estimate(f=positive, simulator=WELL, x0=-1.0):
        return simulator.estimate(f, x0, 1.0, paths=99, checkpoint=tmp_path)

    def scaled(self, t, x):
        return x - 2 * x**3

    assert bits(estimate()) == bits(estimate(x0=-1))
    for change, named in [
        (dict(f=lambda x: x > 0.5), "f was positive"),
        (dict(simulator=mc.Simulator(DoubleWell(4), dt=0.01)), r"sde\.beta was 5, and is now 4"),
        (dict(simulator=mc.Simulator(DoubleWell(), dt=0.02)), "dt was 0.01"),
    ]:
        with pytest.raises(mc.CheckpointError, match=named):
            estimate(**change)
    with pytest.raises(mc.CheckpointError, match="another run"):
        JOBS["walk"](checkpoint=tmp_path)
    monkeypatch.setattr(DoubleWell.drift, "__code__", scaled.__code__)
    with pytest.raises(mc.CheckpointError, match=r"sde\.drift .* was code"):
        estimate()


def test_the_code_of_a_kernel_and_of_a_stopping_rule_is_compared(tmp_path, monkeypatch):
    def until(f):
        return mc.Sampler(MODEL, Hop()).run_until(f, 1.0, max_draws=9, checkpoint=tmp_path)

    until(lambda p: p.mu)
    with pytest.raises(mc.CheckpointError, match="f .* was code"):
        until(lambda p: p.sd)
    monkeypatch.setattr(Hop.transition, "__code__", (lambda *args: args[2]).__code__)
    with pytest.raises(mc.CheckpointError, match=r"kernel\.transition .* was code"):
        until(lambda p: p.mu)


class Careful(mc.Target):
    """It counts its calls, remembers its answers, and sets itself up on the first."""

    dim = 1

    def __init__(self, mean=0.0):
        self.mean, self.calls, self.known, self.scale = mean, 0, {}, None

    def log_density(self, x):
        self.calls, self.scale = self.calls + 1, self.scale or 0.5
        return self.known.setdefault(x[0], -self.scale * (x[0] - self.mean) ** 2)


@pytest.mark.filterwarnings("ignore::mcframe.InterpreterWarning")
def test_counters_and_caches_are_no_part_of_a_target(stop_after, tmp_path):
    def run(target, draws=30, **options):
        return mc.Sampler(target, WALK).run(draws, warmup=20, seed=1, **options)

    used = Careful()
    for target in (used, used, Careful()):
        assert stop_after(1, functools.partial(run, target, checkpoint=tmp_path)) is None
    with pytest.raises(mc.CheckpointError, match=r"run: target\.mean was 0, and is now 1\. It"):
        run(Careful(1.0), checkpoint=tmp_path)
    run(used, checkpoint=tmp_path).save(tmp_path / "trace.nc")
    trace = mc.load(tmp_path / "trace.nc")
    assert bits(mc.Sampler(Careful(), WALK).extend(trace, 5)) == bits(run(Careful(), 35))
    with pytest.raises(ValueError, match=r"since: target\.mean was 0, and is now 1\.$"):
        mc.Sampler(Careful(1.0), WALK).extend(trace, 5)
    with pytest.raises(ValueError, match="is a folder.*repeat the call"):
        mc.load(tmp_path)


@pytest.mark.filterwarnings("ignore::mcframe.InterpreterWarning")
def test_only_after_an_exception_may_a_target_be_mended(stop_after, tmp_path, monkeypatch):
    def run(**options):
        return mc.Sampler(Normal()).run(70, chains=1, warmup=100, seed=1, **options)

    def broken_disk(*_):
        raise OSError("The disk is full")

    compilable = Normal.log_density
    with monkeypatch.context() as patch:
        patch.setattr(Normal, "log_density", lambda self, x: time.sleep(0) or compilable(self, x))
        unbroken = run()
        for folder in (tmp_path, tmp_path / "killed"):
            assert stop_after(3, functools.partial(run, checkpoint=folder)) is None
        patch.setattr(tables._Files, "added", broken_disk)
        with pytest.raises(OSError, match="full"):
            run(checkpoint=tmp_path)
    with pytest.raises(mc.CheckpointError, match=r"target\.log_density .* was code"):
        run(checkpoint=tmp_path / "killed")
    with pytest.warns(mc.ReliabilityWarning, match=r"edited.*target\.log_density"):
        trace = run(checkpoint=tmp_path)
    assert trace.kernel == unbroken.kernel != mc.NUTS()
    np.testing.assert_allclose(trace.draws, unbroken.draws, atol=1e-6)


@pytest.mark.parametrize("file", ["state.npz", "0-0-x.npy"])
@pytest.mark.parametrize("damage", ["empty", "halved", "flipped"])
def test_damage_is_named_and_loses_nothing_more(file, damage, stop_after, tmp_path):
    run = functools.partial(JOBS["many paths"], checkpoint=tmp_path)
    stop_after(6, run)
    good = (tmp_path / file).read_bytes()
    flipped = good[:200] + bytes([good[200] ^ 1]) + good[201:]
    bad = dict(empty=b"", halved=good[: len(good) // 2], flipped=flipped)[damage]
    (tmp_path / file).write_bytes(bad)
    before = contents(tmp_path)
    with pytest.raises(mc.CheckpointError, match=f"{file} is .*corrupt"):
        run()
    assert contents(tmp_path) == before
    (tmp_path / file).unlink() if file == "state.npz" else (tmp_path / file).write_bytes(good)
    assert bits(run()) == bits(JOBS["many paths"]())


def test_a_newer_format_and_a_pickle_are_refused(tmp_path):
    text = json.dumps({"version": 2}).encode()
    np.savez(tmp_path / "state.npz", contents=np.frombuffer(text, np.uint8))
    with pytest.raises(mc.CheckpointError, match="version 2.*Upgrade"):
        JOBS["walk"](checkpoint=tmp_path)
    np.savez(tmp_path / "state.npz", contents=np.array([print], object))
    with pytest.raises(mc.CheckpointError, match="corrupt"):
        JOBS["walk"](checkpoint=tmp_path)
    with pytest.raises(mc.CheckpointError, match="is a file"):
        JOBS["walk"](checkpoint=tmp_path / "state.npz")


def test_two_runs_cannot_share_a_path(tmp_path):
    with Course(checkpoint=tmp_path), pytest.raises(mc.CheckpointError, match="Another run"):
        JOBS["walk"](checkpoint=tmp_path)
    JOBS["walk"](checkpoint=tmp_path)


def test_a_full_disk_leaves_the_last_save(stop_after, tmp_path, monkeypatch):
    def half_written(file, **arrays):
        file.write(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    run = functools.partial(JOBS["walk"], checkpoint=tmp_path)
    stop_after(5, run)
    state = (tmp_path / "state.npz").read_bytes()
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space.*intact"):
        patch.setattr(np, "savez", half_written) or run()
    assert (tmp_path / "state.npz").read_bytes() == state
    assert bits(run()) == bits(JOBS["walk"]())
    with pytest.raises(OSError, match="GB free"):
        mc.Sampler(Normal(), WALK).run(10**15, checkpoint=tmp_path / "huge")


@pytest.mark.parametrize("checkpoint", [False, True])
def test_large_output_stays_on_disk(checkpoint, short_legs, tmp_path, monkeypatch):
    sampler = mc.Sampler(Gaussian(), random_walk(1e-3))
    expected = bits(sampler.run(6000, seed=1)), bits(JOBS["many paths"]())
    monkeypatch.setattr(memory, "fits", lambda size: size < 10**5)
    monkeypatch.setattr(memory, "SLAB_BYTES", 2**15)
    monkeypatch.setattr(tables, "MOST_READ_BACK", 0)
    with pytest.warns(mc.ReliabilityWarning, match="disagree"):
        trace = sampler.run(5000, seed=1, checkpoint=tmp_path / "a" if checkpoint else None)
    paths = JOBS["many paths"](checkpoint=tmp_path / "b" if checkpoint else None)
    longer = sampler.extend(trace, 1000)
    assert all(map(memory.is_mapped, [trace.draws, longer.stats["lp"], paths.x]))
    assert (bits(longer), bits(paths)) == expected


def test_functions_of_draws_on_disk_get_them_in_slabs(tmp_path, monkeypatch):
    run = functools.partial(mc.Sampler(MODEL, Hop()).run, 500, seed=1)
    expected, sizes, per_draw = run(), [], quantities.per_draw
    derived = expected["twice"]

    def watched(model, f, rows, **options):
        sizes.append(rows.nbytes)
        return per_draw(model, f, rows, **options)

    for name in ("mcframe.mcmc.averaging.per_draw", "mcframe.targets.export.per_draw"):
        monkeypatch.setattr(name, watched)
    monkeypatch.setattr(memory, "SLAB_BYTES", 2**13)
    monkeypatch.setattr(piecewise, "PIECE_BYTES", 2**13)
    monkeypatch.setattr(tables, "MOST_READ_BACK", 0)
    trace = run(checkpoint=tmp_path)
    assert np.array_equal(trace.values(lambda p: p.mu), expected["mu"])
    assert np.array_equal(trace["twice"], derived)
    assert max(sizes) <= 2**13
    assert len(list(memory.slabs(trace["mu"], 1))) == len(list(memory.slabs(trace.draws, 1)))
