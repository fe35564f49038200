"""A loop guesses which arrays it replaces, so as to be staged once. A wrong guess does no harm."""

import numpy as np
import pytest
from compiled import assert_same

from mcframe.core.compiler.control import Control

X = np.linspace(1, 2, 12)


def halved(x):
    x *= 0.5
    return x


def returns_its_argument(x):
    first = z = x.copy()
    for _ in range(len(x)):
        z = halved(z)
    return first + z


def replaces_part_of_a_tuple(x):
    kept = x.copy()
    pair = x + 1, kept
    for _ in range(len(x)):
        pair = pair[0] + pair[1], halved(pair[1])
    return pair[0] + kept


def leaves_in_its_first_turn(x):
    first = z = x.copy()
    for _ in range(len(x)):
        z = halved(z)
        break
    return first + z


@pytest.mark.parametrize(
    "function", [returns_its_argument, replaces_part_of_a_tuple, leaves_in_its_first_turn]
)
def test_an_array_that_is_not_replaced_is_still_shared(function):
    assert_same(function, X)


def test_nested_loops_that_replace_an_array_are_staged_once(monkeypatch):
    def relaxed(x):
        z = x
        for _ in range(len(x)):
            for _ in range(len(x)):
                z = np.sqrt(z + x)
        return z

    turns, run_turn = [], Control._run_turn
    monkeypatch.setattr(Control, "_run_turn", lambda *args: turns.append(1) or run_turn(*args))
    assert_same(relaxed, X)
    assert len(turns) == 2
