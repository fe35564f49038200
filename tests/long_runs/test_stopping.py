"""Ctrl-C, and exceptions in users' methods."""

import contextlib
import itertools
import os
import signal
import threading
import time

import attrs
import numpy as np
import pytest
from long_jobs import WALK, WELL, bits, positive
from problems import Normal

import mcframe as mc
from mcframe.core.running import course, legs

pytestmark = pytest.mark.filterwarnings("ignore::mcframe.McframeWarning")


@pytest.fixture
def ctrl_c(monkeypatch):
    """Within this context, Ctrl-C is pressed soon after the first leg that is worth keeping."""

    @contextlib.contextmanager
    def pressed():
        timer = threading.Timer(0.15, os.kill, (os.getpid(), signal.SIGINT))
        secured = legs._Site.secured

        def starting_the_timer(*args):
            if timer.ident is None:
                timer.start()
            return secured(*args)

        with monkeypatch.context() as patch:
            patch.setattr(course, "SECONDS_WORTH_KEEPING", 0)
            patch.setattr(legs._Site, "secured", starting_the_timer)
            with pytest.warns(mc.McframeWarning, match="interrupted"):
                yield

    return pressed


def test_an_interrupted_trace_is_the_start_of_the_whole(ctrl_c, tmp_path):
    sampler = mc.Sampler(Normal(), WALK)
    with ctrl_c():
        trace = sampler.run(10**6, thin=1000, seed=1)
    assert 0 < (draws := trace.draws.shape[1]) < 10**6
    trace.save(tmp_path / "part.nc")
    longer = sampler.extend(mc.load(tmp_path / "part.nc"), 5)
    assert bits(longer) == bits(sampler.run(draws + 5, thin=1000, seed=1))


def test_interrupted_paths_and_estimates_are_those_of_fewer_paths_or_steps(ctrl_c):
    with ctrl_c():
        found = WELL.estimate(positive, 0.0, 1.0, paths=10**12, seed=1)
    assert bits(found) == bits(WELL.estimate(positive, 0.0, 1.0, paths=found.ess, seed=1))
    with ctrl_c():
        paths = WELL.run(0.0, 100.0, paths=10**6, save_at=[100], seed=1)
    assert bits(paths) == bits(WELL.run(0.0, 100.0, paths=len(paths.x), save_at=[100], seed=1))
    with ctrl_c():
        path = WELL.run(0.0, 1e8, save_at=np.arange(1, 10**5) * 1e3, seed=1)
    assert bits(path) == bits(WELL.run(0.0, path.t[-1], save_at=path.t, seed=1))


@attrs.frozen
class Stalling(mc.Kernel):
    """Its steps are slow, and from the fifth on they last until the flag is lowered."""

    flag: mc.State

    def start(self, target, x):
        return mc.State(steps=0, waste=0.0)

    def transition(self, target, point, state, rng):
        state.steps += 1
        for _ in range(10**5 if state.steps < 5 else 10**15):
            state.waste = np.sin(state.waste + 1)
            if not self.flag.raised[int(state.waste) % 2]:
                break
        return point


def test_ctrl_c_does_not_wait_for_a_compiled_step(ctrl_c, monkeypatch):
    monkeypatch.setattr(legs, "GROWTH", 1)
    kernel = Stalling(mc.State(raised=[True, True]))
    try:
        with ctrl_c():
            trace = mc.Sampler(Normal(), kernel).run(warmup=0, chains=1)
    finally:
        kernel.flag.raised = False
    assert 0 < trace.draws.shape[1] < 5


class BlackBox(mc.Target):
    dim = 1

    def __init__(self, on_call):
        self.on_call = on_call

    def log_density(self, x):
        time.sleep(0)
        self.on_call()
        return -0.5 * x[0] ** 2


def failing_from(call, fail):
    calls = itertools.count()
    return BlackBox(lambda: next(calls) == call and fail())


def test_a_trace_that_was_stopped_in_warm_up_carries_on():
    def stubborn():
        with contextlib.suppress(KeyboardInterrupt):
            time.sleep(0.3)
            signal.raise_signal(signal.SIGINT)

    sampler = mc.Sampler(failing_from(2000, stubborn), WALK)
    with pytest.warns(mc.McframeWarning, match="interrupted.* 0 draws"):
        trace = sampler.run(warmup=1000, seed=1)
    with pytest.raises(ValueError, match="no draws.*Extend"):
        trace.estimate(np.square)
    assert bits(sampler.extend(trace, 20)) == bits(sampler.run(20, warmup=1000, seed=1))


def test_ctrl_c_in_a_short_call_is_passed_on(monkeypatch):
    monkeypatch.setattr(course, "SECONDS_WORTH_KEEPING", 1e9)
    with pytest.raises(KeyboardInterrupt):
        mc.Sampler(failing_from(2000, lambda: signal.raise_signal(signal.SIGINT)), WALK).run()


def test_an_exception_keeps_the_draws_so_far(short_legs, tmp_path):
    sampler = mc.Sampler(failing_from(3000, lambda: 1 / 0), WALK)
    with pytest.raises(ZeroDivisionError, match="partial") as caught:
        sampler.run(1000, warmup=100, seed=1, checkpoint=tmp_path)
    partial, whole = caught.value.partial, sampler.run(1000, warmup=100, seed=1)
    assert 400 < (draws := partial.draws.shape[1]) < 650
    assert bits(sampler.extend(partial, 1000 - draws)) == bits(whole)
    assert bits(sampler.run(1000, warmup=100, seed=1, checkpoint=tmp_path)) == bits(whole)
