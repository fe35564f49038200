"""Work on the inputs alone is done once in a call of a program, and no result changes."""

import numpy as np
import pytest
from compiled import assert_same

from mcframe.core.compiler import ir, optimising
from mcframe.core.compiler.optimising import optimised

RNG = np.random.default_rng(0)
Y, A = RNG.uniform(1, 2, 12), RNG.normal(size=(12, 12))


def inverts(y, a):
    x = y.copy()
    for _ in range(20):
        x = np.tanh(np.linalg.inv(a) @ x) + np.sum(np.log(y + 1)) * np.linalg.slogdet(a)[0]
    return x


def calls_numba(y, a):
    total = 0.0
    for i in range(20):
        total += i * np.sort(-y)[0]
    return total


def changes_the_result(y, a):
    total = 0.0
    for i in range(20):
        z = np.exp(y)
        z[0] += i
        total += np.sum(z)
    return total


def finishes_it_later(y, a):
    total = 0.0
    for i in range(20):
        z = np.zeros(len(y))
        total += np.sum(z * i) + i
        z += np.exp(y)
        total += np.sum(z * i)
    return total


def accumulates(y, a):
    z = np.zeros(len(y))
    for _ in range(20):
        z += np.exp(y)
    return z


def changes_it_in_a_branch(y, a):
    total = 0.0
    for i in range(20):
        z = np.log(y)
        if i % 3 == 2:
            z[:] = np.exp(y)
        total += np.sum(np.sin(z))
    return total


def assigns_it_late(y, a):
    total = 0.0
    for i in range(20):
        if i == 5:
            z = np.log(y)
        if i > 5:
            total += np.sum(np.exp(z))
    return total


def never_needs_it(y, a):
    total = 0.0
    for i in range(20):
        if i > 99:
            total += np.sum(np.exp(y[1:] + y))
    return total


@pytest.mark.parametrize(
    "function",
    [
        changes_the_result,
        finishes_it_later,
        accumulates,
        changes_it_in_a_branch,
        assigns_it_late,
        never_needs_it,
    ],
)
def test_results_are_unchanged(function):
    assert_same(function, Y, A)


def _in_every_step(body):
    for step in body:
        if isinstance(step, ir.Op):
            yield step.name
        elif isinstance(step, ir.Loop):
            yield from _in_every_step(step.body)


@pytest.mark.parametrize(
    ("function", "saved"), [(inverts, {"log", "div"}), (calls_numba, {"call"})]
)
def test_costly_work_leaves_the_steps(function, saved, monkeypatch):
    before, after = set(), set()

    def watched(body):
        before.update(_in_every_step(body))
        result = optimised(body)
        after.update(_in_every_step(result))
        return result

    monkeypatch.setattr(optimising, "optimised", watched)
    assert_same(function, Y, A)
    assert saved <= before - after
