"""Nested loops are fused, exponentials undone and work on data tabled, and no result changes."""

import itertools
import random

import numpy as np
import pytest
from compiled import assert_same, compiled
from hypothesis import given, settings
from hypothesis import strategies as st

from mcframe import autodiff
from mcframe.core.compiler import Program, ir, optimising, planning
from mcframe.core.compiler.optimising.identities import HIGHEST, LOWEST
from mcframe.core.state import State

RNG = np.random.default_rng(0)
T, X = RNG.uniform(1, 2, 20), RNG.normal(size=20)

# {M} is a square matrix, {N} has three columns and {V} is a vector. Small letters are variables.
GRAMMAR = {
    "M": """{m} + {M} | {M} * {V} | {M} - {V}[:, None] | {M}.T | {M}[::-1] | {M}[:, ::-1] | data
        | np.sin({M}) | np.outer({V}, {V}) | np.roll({M}, 1, 0) | np.roll({M}, -2, 1) | {M}[order]
        | np.cumsum({M}, 1) | np.sum(({N}[:, None] - {N}) ** 2, -1) / 9 | {M} @ {M} / 9
        | ({M}[:, :, None] * {M}).mean(1) | {M} / 2 - {M}""",
    "N": "{n} + {N} | {M}[:, 2:5] | {N} * {V}[:, None] | {N}[:, ::-1] | {N}[::-1] | np.cos({N})",
    "V": """{M}.mean(0) | {M}.mean(1) | {N}.sum(1) | {M}[3] | {M}[:, 1] | {V} - {V}[::-1]
        | np.cos(data[0]) | {V}[order] | {M}.max(1) | {V} + {M}.mean()
        | np.exp(data[1]) ** x[0, 0]""",
    "S": """{m} = {M} | {m} = {M} | {n} = {N} | v = {V} | {m} += {M} | {m}[1:] = {M}[:-1]
        | {m}[:, 1:] += {M}[:, :-1] | {m}[:, 0] = {V} | {n}[1:] = {N}[:-1] | {n}[:, 1] -= {V}""",
}
LEAVES = {"M": "ab", "N": "pq", "V": "v"}


def written(kind, depth, choose):
    if kind.islower() or (kind != "S" and choose(range(4)) < depth):
        return choose(LEAVES[kind.upper()])
    head, *fields = choose(GRAMMAR[kind].split("|")).strip().split("{")
    text = head + "".join(written(f[0], depth + 1, choose) + f[2:] for f in fields)
    return text.replace("= ", "= 1 * ") if kind == "S" else f"({text})"


def generated(seed):
    choose, names = random.Random(seed).choice, {"np": np}
    lines = [
        "a, b, p, q, v = x + 1, x * data, x[:, :3] * 2, data[:, :3] + 0, x[0] - 1",
        *(written("S", 0, choose) for _ in range(5)),
        "return np.sum(a * data + b * data.T) + np.sum((p - q / 2) * data[:, :3]) + v @ data[2]",
    ]
    exec("\n    ".join(["def function(x, data, order):", *lines]), names)
    return names["function"]


def at_each(rows, function, args, count):
    for i in range(count):
        rows.value[i] = function(rows.x[i], *args)


def assert_same_at_each(function, xs, *args):
    """In one call of a program, so that what the first turn keeps is used by the others."""
    rows = State.wrapping({"x": np.array(xs), "value": np.zeros(len(xs))}, free_axes=1)
    Program(at_each, rows, function, args, counters=1)(len(xs))
    with np.errstate(all="ignore"):
        expected = [function(x, *args) for x in xs]
    np.testing.assert_allclose(rows.value, expected, rtol=1e-9, atol=1e-9)


@settings(max_examples=6)
@given(st.integers(0, 2**32))
def test_a_generated_array_program_gives_what_numpy_gives(seed):
    data, *xs = np.random.default_rng(seed).uniform(-1, 1, (3, 11, 11))
    assert_same_at_each(generated(seed), xs, data, np.arange(11) * 3 % 11 - 4)


def lattice(x, t):
    distances = np.sum((x.reshape(-1, 1)[:, None] - t[:, None]) ** 2, -1)
    return np.sum(np.cos(distances) * distances + 1)


def survival(x, t):
    scale = np.exp(x)
    return np.sum(np.log(t * scale) - (t / scale) ** x[0] + np.log(np.where(t > 9, 1.0, scale)))


def growth(x, t):
    total = 0.0
    for i in range(len(t)):
        total += t[i] ** x[i] + x[i] * np.sin(t[i]) + np.log(np.where(x[i] > 0, t[i], 1.0))
    return total


def looked_up(x, t):
    return np.sum(np.interp(t, np.linspace(1, 2, len(x)), x) * x[(9 * t).astype(int)])


def excited(x, t):
    level, levels, total = 0.0, np.ones(len(t) + 1), 0.0
    for i in range(len(t)):
        level = np.exp(-t[i] * x[0] ** 2) * (1 + level)
        levels[i + 1] = 0.5 * levels[i] + np.cos(x[int(3 * t[i] + x[1])])
        total += np.log(1 + level) * levels[i] - np.sin(x[i])
    return total + level + levels[-1]


def orbit(x, t):
    mean = angle = (t * x[0] + x[1]) % 6
    for _ in range(2):
        angle = angle - (angle - 0.3 * np.sin(angle) - mean) / (1 - 0.3 * np.cos(angle))
    return np.sum(np.exp(angle / 9) * x)


def rewritten_in_place(x, t):
    y, z = x.copy(), np.zeros(len(x) + 1)
    for i in range(len(t)):
        z[i + 1] = np.sin(np.exp(np.cos(y[i] * t[i])))
        y[-1], z[i] = z[i + 1], 2 * z[i] + np.cos(x[i])
    return y @ t + z[1:] @ x


def in_every_step(body):
    for step in body:
        if not getattr(step, "runs_once", False):
            yield step
            yield from in_every_step(getattr(step, "body", ()))


def steps_of(function, monkeypatch):
    """What is left in each step. The results are checked too."""
    steps, optimised = [], optimising.optimised

    def watched(body):
        body = optimised(body)
        steps.extend(in_every_step(body[-1].body))
        return body

    monkeypatch.setattr(optimising, "optimised", watched)
    assert_same_at_each(function, [X, X[::-1], 2 * X], T)
    return steps


def test_only_the_recurrence_is_left_in_its_loop(monkeypatch):
    loops = [step for step in steps_of(excited, monkeypatch) if isinstance(step, ir.Loop)]
    costly = [{op.name for op in loop.body} & {"exp", "cos", "log", "sin"} for loop in loops]
    assert costly[-3:] == [{"exp", "cos"}, set(), {"log", "sin"}]


@pytest.mark.parametrize(
    ("function", "loops", "saved"),
    [
        (lattice, 2, set()),
        (survival, 1, {"log", "pow"}),
        (lambda x, t: np.sum(t**x + x * np.sin(t)), 1, {"pow", "sin"}),
        (looked_up, 3, {"ashr", "to_int"}),
    ],
)
def test_work_is_saved(function, loops, saved, monkeypatch):
    steps = steps_of(function, monkeypatch)
    assert sum(isinstance(step, ir.Loop) for step in steps) <= loops
    assert saved.isdisjoint(step.name for step in steps if isinstance(step, ir.Op))


@pytest.mark.parametrize("function", [survival, growth, looked_up, excited, orbit])
def test_gradients_survive(function):
    def gradient(x, t):
        return autodiff.value_and_gradient(lambda y: function(y, t), x)[1]

    slopes = [(function(X + h, T) - function(X - h, T)) / 2e-6 for h in 1e-6 * np.eye(len(X))]
    np.testing.assert_allclose(compiled(gradient, X, T, like=X), slopes, rtol=1e-6, atol=1e-6)


def test_undone_exponentials_keep_the_special_cases():
    def forms(x, t, y):
        e = np.exp(x)
        return np.array([np.log(e), np.log(t * e), np.log(t / e), e**y, (t / e) ** y, e > 0])

    exponents = [0.0, 1.5, -800, 800, np.inf, -np.inf, np.nan]
    factors, powers = [2.0, 1, -1.5], [0, 1, 2, -3, 0.5, np.inf, -np.inf, np.nan]
    x, t, y = np.array(list(itertools.product(exponents, factors, powers))).T
    t = np.where(abs(x) > 700, abs(t), t)  # a negative product that underflows is -0 to NumPy
    assert_same(forms, x, t, y)


def test_a_lattice_rolls_whole():
    def rolls(a):
        return np.array([np.roll(a, shift, axis) for shift in (-9, -2, 0, 1) for axis in (0, 1)])

    assert_same(rolls, RNG.normal(size=(9, 10, 2)))


def test_the_limits_of_exp_are_exact():
    x = np.array([np.nextafter(LOWEST, -np.inf), LOWEST, HIGHEST, np.nextafter(HIGHEST, np.inf)])
    values = compiled(np.exp, x)
    assert 0 == values[0] < values[1] < values[2] < values[3] == np.inf


def test_an_index_from_data_is_still_checked():
    with pytest.raises(IndexError):
        assert_same_at_each(looked_up, [X, X], T + 1)


@pytest.mark.parametrize(
    "entry",
    [
        lambda t, i, k: t[i * k],
        lambda t, i, k: t[i] * t[k],
        lambda t, i, k: t[min(i * (k + 2**62), len(t) - 1)],  # which wraps to below zero
    ],
)
def test_an_index_far_outside_the_data_is_an_error_and_not_a_crash(entry):
    def total(x, t, k):
        result = 0.0
        for i in range(len(t)):
            result += x[i] * np.log(entry(t, i, k))
        return result

    rows = State.wrapping({"x": np.array([X, X]), "value": np.zeros(2)}, free_axes=1)
    with pytest.raises(IndexError):
        Program(at_each, rows, total, (T, 10**12), counters=1)(2)


def test_a_chain_of_functions_is_cut_at_each_link(monkeypatch):
    bodies, whole = [], planning.whole_program
    monkeypatch.setattr(planning, "whole_program", lambda b: bodies.append(whole(b)) or bodies[-1])
    assert_same_at_each(orbit, [X, X[::-1]], T)
    loops = [step for step in in_every_step(bodies[0][-1].body) if isinstance(step, ir.Loop)]
    costly = [{op.name for op in loop.body} & {"fmod", "sin", "cos", "exp"} for loop in loops]
    assert costly[-4:] == [{"fmod"}, {"sin", "cos"}, {"sin", "cos"}, {"exp"}]


def test_a_chain_that_reads_what_it_wrote_keeps_its_order():
    assert_same_at_each(rewritten_in_place, [X, X[::-1]], T)
