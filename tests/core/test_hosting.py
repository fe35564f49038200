"""Programs that are compiled apart, and run as one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcframe.core.compiler import Program, apart, ask, machine, serve
from mcframe.core.hints import borrowed, in_range, returned
from mcframe.core.staging import from_interpreter
from mcframe.core.state import State


def _smooth(x, a):
    return np.sum(np.log(a) @ x), np.linalg.inv(a) @ np.tanh(x)  # work on `a` alone is done once


def _picked(x, a):
    return a[int(x[0]), 0], x[::-1]


def _host(a, guest):
    serve(guest, len(a), lambda x: _smooth(x, a), lambda x: _picked(x, a))


def _guest(state, question, turns):
    for _ in range(turns):
        number, state.x = ask(question, state.x, len(state.x))
        state.total += number


def _pair(state, a):
    return Program(_guest, state, counters=2, host=Program(_host, a, counters=1))


def _matrix(size):
    return 1.5 + np.cos(np.arange(size**2)).reshape(size, size) + size * np.eye(size)


@given(st.sampled_from([3, 20, 33]), st.integers(0, 4))
def test_a_guest_gets_what_python_gives(size, turns):
    a, x, total = _matrix(size), np.linspace(-1, 2, size), 0.0
    state = State(x=x, total=total)
    _pair(state, a)(0, turns)
    for _ in range(turns):
        number, x = _smooth(x, a)
        total += number
    np.testing.assert_allclose([*state.x, state.total], [*x, total], rtol=1e-10, atol=1e-14)


def test_a_hosts_error_stops_its_guest():
    state = State(x=[1.0, 0.0, 3.0], total=0.0)
    with pytest.raises(IndexError, match=r"a\[int\(x\[0\]\), 0\]"):
        _pair(state, _matrix(3))(1, 10)
    assert state.total == _matrix(3)[1, 0]


@pytest.mark.parametrize(("size", "is_hasty"), [(20, True), (200, False), (21, True)])
def test_the_size_of_the_data_decides_whether_code_is_hasty(size, is_hasty):
    def total(state, data, turns):
        for _ in range(turns):
            state.total += np.sum(data * state.total)

    program = Program(total, State(total=1.0), np.ones(size), counters=1, hasty_below=500)
    assert program.is_hasty == is_hasty


def _checked(row):
    if row[0] > 100:
        raise OverflowError("too large")
    return row[::-1]


def _update(state):
    state.count += 1
    for i in range(len(state.rows)):
        row = in_range(state.rows, i)
        row[:] = from_interpreter(_checked, row, like=row) * state.scales + state.count


def _updates(states, member):
    from_interpreter(len, (), like=0)  # so that the callee's callback is not the first
    state = borrowed(in_range(states, member))
    for _ in range(3):
        apart(_update, state)
    returned(in_range(states, member), state)


def _states(size):
    rows = np.sin(np.arange(2.0 * size)).reshape(2, size)
    return State(count=0, scales=np.linspace(1, 2, size), rows=rows).repeat(4)


def test_a_function_apart_serves_all_lengths_and_gives_what_python_gives():
    compiled = []
    for size in (3, 30):
        found, expected, before = _states(size), _states(size), len(machine._loaded)
        _updates(expected, 2)
        Program(_updates, found, counters=1)(2)
        compiled.append(len(machine._loaded) - before)
        for ours, theirs in zip(found.leaves(), expected.leaves(), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-12)
    assert compiled[1] <= 1


def test_an_error_in_a_function_apart_stops_its_caller():
    states = _states(3)
    states.rows[1] = 200
    with pytest.raises(OverflowError, match="too large"):
        Program(_updates, states, counters=1)(1)
    assert states.count[1] == 0
