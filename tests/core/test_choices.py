"""The sides of an `np.where` share their costly functions, and no result changes."""

import random

import numpy as np
import pytest
from compiled import assert_same

from mcframe.core.compiler import ir, planning

X, T = np.random.default_rng(0).normal(size=(2, 40))


def censored(x, t):
    return np.where(t > 0, x - np.exp(2 * x), -np.exp(x + t))


def nested(x, t):
    return np.where(t > 1, np.exp(x), np.where(x > 0, 2 * np.exp(-x), np.exp(t * x) + 1))


def used_again(x, t):
    rate = np.exp(x)
    return np.where(t > 0, rate, np.exp(t)) + rate


def one_within_the_other(x, t):
    rate = np.exp(x)
    return np.where(t > 0, rate, np.exp(np.where(t > 0, rate, x) - 1))


def chosen_by_a_side(x, t):
    rate, other = np.exp(x), np.exp(t)
    return np.where(rate > 1, rate, other)


def on_one_side(x, t):
    return np.where(t > 0, np.exp(x) + np.exp(t), x)


@pytest.mark.parametrize(
    ("function", "count"),
    [
        (censored, 1),
        (nested, 1),
        (used_again, 2),
        (one_within_the_other, 2),
        (chosen_by_a_side, 2),
        (on_one_side, 2),
    ],
)
def test_only_exponentials_that_are_never_both_needed_are_shared(function, count, monkeypatch):
    steps, machine_code = [], planning.machine_code

    def watched(body, hasty):
        steps.extend(ir.walk(body))
        return machine_code(body, hasty)

    monkeypatch.setattr(planning, "machine_code", watched)
    assert_same(function, X, T)
    assert sum(getattr(step, "name", "") == "exp" for step in steps) == count


FORMS = [
    *["np.where({c}, np.tanh({0}) + {1}, {2} - np.tanh({3}))", "np.where({c}, {0}, {1})"] * 2,
    *("np.where({c}, np.hypot({0}, {1}), np.hypot({2}, 2))", "np.tanh({0})", "{0} - {1}"),
]


def generated(seed):
    choose, names, lines = random.Random(seed).choice, ["x", "t"], ["c, d = t > 0, x < t"]
    for i in range(10):
        a, *others = (choose(["x", "t", *names[-3:]]) for _ in range(5))
        lines.append(f"v{i} = " + choose(FORMS).format(*others, c=choose(["c", "d", f"{a} > 0.3"])))
        names.append(f"v{i}")
    scope = {"np": np}
    exec("\n    ".join(["def function(x, t):", *lines, "return v9 + 2 * v7 + 3 * v4"]), scope)
    return scope["function"]


@pytest.mark.parametrize("seed", range(4))
def test_generated_choices_give_what_numpy_gives(seed):
    assert_same(generated(seed), X, T)
