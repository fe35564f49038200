import multiprocessing
import os
import pickle
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import attrs
import numpy as np
import pytest
from long_jobs import JOBS, WALK, bits
from problems import Normal

import mcframe as mc
from mcframe.core.running import legs, parcels

pytestmark = pytest.mark.filterwarnings("ignore::mcframe.McframeWarning")
SHIFT = 0.0


class Counting(ProcessPoolExecutor):
    """Keeps the sizes of what it sends and gets."""

    def __init__(self):
        super().__init__(2, multiprocessing.get_context("spawn"))
        self.sent, self.got = [], []

    def submit(self, function, *args):
        self.sent.append(len(pickle.dumps(args)))
        future = super().submit(function, *args)
        future.add_done_callback(lambda done: self.got.append(len(pickle.dumps(done.result()))))
        return future


@pytest.fixture(scope="module")
def processes():
    with Counting() as pool:
        yield pool


@pytest.mark.parametrize("name", JOBS)
def test_workers_give_the_bits_of_threads(name, processes, request):
    expected = bits(JOBS[name]())
    request.getfixturevalue("short_legs")
    assert bits(JOBS[name](executor=processes)) == expected


def test_so_does_a_dask_cluster_that_loses_a_worker(short_legs, tmp_path, monkeypatch):
    from distributed import Client

    run, legs_run = legs._Site.run, []

    def killing_one(site, *args):
        legs_run.append(site)
        if len(legs_run) == 4:
            threading.Timer(0.002, os.kill, (victim, signal.SIGKILL)).start()
        return run(site, *args)

    expected = [bits(JOBS[name]()) for name in ("nuts", "levels", "one path")]
    local = dict(host="127.0.0.1", dashboard_address=None, silence_logs=100)
    with Client(n_workers=2, threads_per_worker=1, **local) as client:
        victim = min(client.run(os.getpid).values())
        monkeypatch.setattr(legs._Site, "run", killing_one)
        assert bits(JOBS["nuts"](executor=client, checkpoint=tmp_path)) == expected[0]
        assert bits(JOBS["levels"](executor=client)) == expected[1]
        assert bits(JOBS["one path"](executor=client)) == expected[2]
        assert victim not in client.run(os.getpid, on_error="ignore").values()
        assert not any(client.run(lambda: len(parcels._received), on_error="ignore").values())
    with pytest.raises(ValueError, match="has been closed"):
        JOBS["nuts"](executor=client)


def test_data_goes_once_to_each_worker_and_only_sums_come_back(processes, short_legs):
    @attrs.frozen
    class Tabled(mc.SDE):
        table: np.ndarray

        def drift(self, t, x):
            return -self.table[0] * x

        def diffusion(self, t, x):
            return 1.0

    simulator = mc.Simulator(Tabled(np.ones(10**6)), dt=0.1)
    list(processes.map(abs, range(99)))
    processes.sent.clear(), processes.got.clear()
    found = simulator.estimate(np.square, 0.0, 1.0, stderr=5e-4, seed=1, executor=processes)
    assert found.ess > 10**6
    assert len(processes.sent) > 20
    assert 2 <= sum(size > 10**5 for size in processes.sent) < len(processes.sent) / 2
    assert max(processes.got) < 30_000  # a block that is under way has its noise with it


class Shifted(mc.Target):
    dim = 1

    def log_density(self, x):
        if x[0] > 3.5 + SHIFT:
            raise Solver("It diverged")
        return -0.5 * (x[0] - SHIFT) ** 2


class Solver(Exception):
    pass


@pytest.mark.parametrize("kind", ["processes", "threads"])
def test_workers_see_todays_globals_and_their_errors_arrive(kind, processes, monkeypatch):
    sampler = mc.Sampler(Shifted(), mc.MetropolisHastings(mc.RandomWalk(0.2)))
    method = Shifted.log_density
    with ThreadPoolExecutor(2) as threads:
        executor = processes if kind == "processes" else threads
        for shift in (0.0, 0.5):
            monkeypatch.setitem(globals(), "SHIFT", shift)
            options = dict(draws=20, warmup=0, init=[0], seed=1)
            assert bits(sampler.run(executor=executor, **options)) == bits(sampler.run(**options))
        with pytest.raises(Solver, match="(?s)diverged.*on a worker.*in log_density"):
            sampler.run(10**6, init=[0], seed=1, executor=executor)
    assert Shifted.log_density is method


def test_what_cannot_travel_is_refused(processes):
    @attrs.frozen
    class Locked(Normal):
        lock: object = attrs.Factory(threading.Lock)

    with pytest.raises(TypeError, match="can't be sent to workers.*lock"):
        mc.Sampler(Locked(), WALK).run(executor=processes)
    with pytest.raises(TypeError, match="executor must be"):
        mc.Sampler(Normal(), WALK).run(executor=2)
