import gc
import signal
import threading
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcframe.core.compiler import Program, in_interpreter
from mcframe.core.running.chunks import Runner
from mcframe.core.state import State


def count_in_order(table, length, spin, worker, start, stop):
    """Counts a unit's steps, but only those that come in their turn."""
    for position in range(start, stop):
        unit = table[position // length]
        unit.count += unit.count == position % length
        for _ in range(spin):
            unit.waste = np.sin(unit.waste + 1)


def counted(units, length, spin, threads):
    table = State(count=0, waste=0.0).repeat(units)
    program = Program(count_in_order, table, length, spin, counters=3)
    Runner(program, threads).run(range(units), length)
    return table.count


@given(st.integers(1, 200), st.integers(1, 300), st.sampled_from([0, 20]), st.integers(1, 4))
def test_every_step_runs_once_and_in_order(units, length, spin, threads):
    assert (counted(units, length, spin, threads) == length).all()


@pytest.mark.parametrize("pace", [0.0, np.inf])
def test_a_step_that_was_never_timed_runs_alone_at_first(pace):
    program = Program(count_in_order, State(count=0, waste=0.0).repeat(1), 100, 0, counters=3)
    chunks = []
    Runner(program, 1, pace=pace).run(range(1), 100, lambda _, *chunk: chunks.append(chunk))
    assert chunks[0] == (0, 1)


@pytest.mark.parametrize("threads", [1, 2])
def test_nothing_keeps_the_output_alive(threads):
    counted(50, 1000, 20, threads)
    gc.disable()
    try:
        output = weakref.ref(counted(50, 1000, 20, threads))
        assert output() is None
    finally:
        gc.enable()


def spin_then_call_back(table, turns):
    table.started = True
    for _ in range(turns):
        table.waste = np.sin(table.waste + 1)
    in_interpreter(print, "The signal was lost")


@pytest.mark.bytecode
def test_a_signal_during_compiled_code_is_not_lost_in_the_next_callback(capsys):
    def interrupt():
        while not table.started:
            pass
        signal.raise_signal(signal.SIGINT)

    table = State(started=False, waste=0.0)
    program = Program(spin_then_call_back, table, counters=1)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        program(10**7)
    assert capsys.readouterr() == ("", "")
