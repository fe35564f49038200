"""Turns of a loop that run side by side give what each gives in the interpreter."""

import math

import numpy as np
import pytest
from compiled import assert_same
from core.test_generated_programs import SOURCE, Writer

from mcframe.core.compiler import Program, call_user, machine
from mcframe.core.compiler.lockstep import divergence
from mcframe.core.errors import CompileError
from mcframe.core.hints import side_by_side
from mcframe.core.state import FixedState

LANES, COUNT = 16, 13


def each_lane(state, function, args, count):
    for lane in side_by_side(count, LANES):
        state.value[lane] = call_user(function, state.x.T[lane], *args, like=0.0)


@pytest.fixture
def verdicts(monkeypatch, tmp_path):
    """Whether each marked loop that is compiled became vector code."""
    found, settle = [], divergence.Divergence._settle
    monkeypatch.setattr(machine, "cache_directory", lambda: tmp_path)
    monkeypatch.setattr(
        divergence.Divergence, "_settle", lambda self: found.append(settle(self)) or found[-1]
    )
    return found


def assert_same_in_lanes(function, x, *args, why=""):
    state = FixedState(value=np.full(LANES, 7.0), x=x)
    program = Program(each_lane, state, function, args, counters=1)
    if program.is_interpreted:
        raise CompileError
    try:
        expected = [function(column.copy(), *args) for column in x.T[:COUNT]]
    except IndexError:
        with pytest.raises(IndexError, match="out of (bounds|range)"):
            program(COUNT)
        return
    program(COUNT)
    np.testing.assert_allclose(
        state.value, expected + [7] * (LANES - COUNT), 1e-9, 1e-12, True, why
    )


def branches_in_a_loop(x, matrix):
    total, last = 0.0, 0
    for i in range(len(x)):
        if x[i] > 1.5:
            break
        if x[i] < -0.5:
            continue
        total, last = total + math.exp(x[i]) + (matrix[i] @ x if x[i] > 0.5 else 1.0), i
    return total + 100 * last + x[last]


def newton(x, matrix):
    root, turns = 1.0, 0
    while abs(root * root - abs(x[0])) > 1e-6:
        root, turns = (root + abs(x[0]) / root) / 2, turns + 1
    return root + turns + np.sum(np.sin(1e15 * x[:2])) + math.erf(x[3]) + int(9 * x[4]) // 2


def work_done_once_and_scattered(x, matrix):
    counts = np.zeros(len(x))
    for value in x:
        counts[int(abs(value))] += value
    return counts @ np.exp(matrix) @ x if x[0] > 0 else np.max(np.roll(x, 3) * counts)


@pytest.mark.parametrize("function", [branches_in_a_loop, newton, work_done_once_and_scattered])
def test_lanes_that_part_ways_get_their_own_results(function, verdicts):
    rng = np.random.default_rng(1)
    assert_same_in_lanes(function, rng.normal(size=(11, LANES)), rng.normal(size=(11, 11)))
    assert verdicts == [True]


def checked(x):
    for value in x:
        if value > 1:
            raise ValueError(f"{value} is too large")
    return np.sum(x)


def test_an_exception_is_that_of_a_lane_that_raised_it(verdicts):
    state = FixedState(value=np.zeros(LANES), x=np.zeros((11, LANES)))
    program = Program(each_lane, state, checked, (), counters=1)
    state.x[4, COUNT] = 2  # in a lane that doesn't run
    program(COUNT)
    state.x[9, 10] = 3
    with pytest.raises(ValueError, match=r"3\.0 is too large"):
        program(COUNT)
    assert verdicts == [True]


def check_generated(seed, n):
    source, names = Writer(seed).filled(SOURCE, 0), {"np": np}
    exec(source, names)
    rng = np.random.default_rng(seed)
    x, data = rng.integers(-8, 9, (n, LANES)) / 4, rng.integers(-8, 9, n) / 4
    args = data, rng.integers(0, n, n), int(rng.integers(-n, n)), 0.75
    assert_same_in_lanes(names["program"], x, *args, why=source)


@pytest.mark.bytecode
def test_generated_programs_give_what_python_gives(verdicts):
    for seed in range(8):
        try:
            check_generated(seed, 11 if seed % 2 else 3)
        except CompileError:
            continue
    assert sum(verdicts) >= 2


def many_calls(x):
    y = np.zeros(3)
    for i in range(len(x)):  # not an innermost loop, so calls are packed
        total = np.sum(x[:i])
        y[0] = np.exp(total) + np.sin(1e15 * x[i])
        first = np.exp(x[i] - y[0]) + np.sin(x[i]) * np.sin(y[2]) + np.exp(-y[1])
        y[1], y[2] = np.exp(-(total**2)) + np.exp(x[i]), np.exp(-first) + np.exp(-y[0])
    return y


def test_calls_that_share_a_vector_keep_their_order():
    assert_same(many_calls, np.linspace(-1, 1, 11))
