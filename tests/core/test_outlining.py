"""Ways to compile sooner, none of which may change a result."""

import numpy as np
import pytest

from mcframe.core.compiler import Program, ir, outlining, planning
from mcframe.core.hints import rolled, seldom
from mcframe.core.state import State


def _tally(state, x):
    state.total += np.sum(x * state.scale) + np.any(x > 3.0)
    state.wave = state.wave + np.sin(x * 1e9)
    short = rolled(state.short)
    short += short @ short


def _steps(state, x):
    for _ in range(len(x)):
        for _ in range(len(x)):
            state.scale *= 0.9
            seldom(_tally, state, x)
    state.copy_of_wave = state.wave


@pytest.mark.parametrize("hasty_below", [np.inf, 0])
def test_shared_loops_and_hasty_code_give_what_python_gives(hasty_below):
    x, waves = np.linspace(-1, 4, 11), {"wave": np.zeros(11), "copy_of_wave": np.zeros(11)}
    expected = State(total=0.0, scale=1.0, short=[1e-3, -2e-3], **waves)
    found = expected.copy()
    _steps(expected, x)
    Program(_steps, found, x, hasty_below=hasty_below)()
    for ours, theirs in zip(found.leaves(), expected.leaves(), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)


def _products(state, a):
    for _ in range(len(a)):
        for _ in range(len(a)):
            state.x = np.tanh(a @ state.x) / np.sum(a * a, axis=1)
            state.total += np.max(state.x)


def test_a_crowded_program_shares_even_its_busy_loops(monkeypatch):
    monkeypatch.setattr(outlining, "CROWDED", 0)
    a = np.cos(np.arange(121.0)).reshape(11, 11) + 6 * np.eye(11)
    expected = State(x=np.ones(11), total=0.0)
    found = expected.copy()
    _products(expected, a)
    Program(_products, found, a)()
    for ours, theirs in zip(found.leaves(), expected.leaves(), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-10)


def _sometimes(state, a):
    for _ in range(len(a)):
        for _ in range(len(a)):
            state.x = a @ state.x
            seldom(_products, state, a)


def test_a_crowded_program_shares_its_seldom_loops_before_its_busy_ones(monkeypatch):
    staged = planning.stage(_sometimes, (State(x=np.ones(20), total=0.0), np.eye(20)), 0)
    body = planning.whole_program(staged)
    loops = [step for step in ir.walk(body) if isinstance(step, ir.Loop)]
    left = []
    for crowded in (np.inf, 10 * len(ir.walk(body)), 0):
        monkeypatch.setattr(outlining, "CROWDED", crowded)
        left.append(set(loops).difference(ir.walk(list(outlining.idle_loops(body)))))
    assert left[0] > left[1] > left[2]
