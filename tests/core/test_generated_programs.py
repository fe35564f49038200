"""Random programs give what the interpreter gives, or are refused."""

import random
import textwrap
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcframe.core.compiler import Program
from mcframe.core.errors import CompileError
from mcframe.core.state import State

pytestmark = pytest.mark.bytecode

# In a template, {f} is a float expression, {i} an integer, {b} a condition, {a} a vector and
# {j} an index that is usually in range. Capitals are variables. {S} is a block; {L}, a loop's.
# Only operations that are exact on small dyadic numbers appear, so no branch hangs on rounding.
LEAVES = {
    "f": ["{F}", "{F}", "0.5", "-1.25", "{A}[0]", "{A}[-1]", "c", "pair[0]", "pair[1]"],
    "i": ["{I}", "{I}", "0", "1", "2", "-1", "3", "k", "n"],
    "b": ["{F} > 0", "{I} < 2", "{F} <= {F}", "{I} == {I}", "{I} % 2", "{F}", "flag"],
    "a": ["{A}", "{A}", "{A}", "x", "{A}[::-1]", "{A}.copy()", "data * 1"],
    "j": ["0", "-1", "{I} % n", "k", "n - 1", "-n"],
}
EXPRESSIONS = {
    "f": """{f} + {f} | {f} - {i} | {f} * 0.5 | -{f} | abs({f}) | {f} if {b} else {f} | {f} % 3
        | {f} // 2 | max({f}, {f}) | {f} or {f} | {i} and {f} | {a}[{j}] | data[{j}] | {i} / 4
        | np.sum({a}) | np.sum({a}[{i} : {i}]) | np.sum(data[{i} :: 2]) | np.sum({a}[{i} :: -1])
        | np.sum({a}[{a} > {f}]) | sum(e + {f} for e in {a}) | pair[{i} % 2] | helper({f}, {i})
        | sum([u + {f} for u in {a} if u > {f}]) | sum(g - h for g, h in zip({a}, data))
        | (lambda e: e + {f})({f}) | peek() | sum(bag) | row[{i} % 3] | {a} @ table
        | sum([{f} + p for p in range({i} % 4)]) | np.sum(np.outer({a}, table)[{j}, {i} :])""",
    "i": """{i} + {i} | {i} - {i} | {i} * {i} % 7 | {i} // 2 | {i} % -3 | -{i} | min({i}, {i})
        | {i} if {b} else {i} | int({f}) % 5 | int(bool({b})) | len({a}[{i} : {i}]) | table[{j}]
        | len(bag) | {i} & 3 | {i} >> 1 | {i} or {i} | {i} // ({i} % 3 + 1) | {i} + (not {b})""",
    "b": """{f} < {f} | {i} >= {i} | {b} and {b} | {b} or {b} | not {b} | {f} < {f} <= {f}
        | {i} in (0, 2) | {i} != {f} | {b} if {b} else {b} | np.any({a} > {f}) | not not {f}
        | all(e < {f} for e in {a}) | {i} not in range({i})""",
    "a": """{a} + {a} | {a} - {f} | {a} * 0.5 | {a} if {b} else {a} | {a}[table] | -{a} | {a}[:]
        | np.where({a} > {f}, {a}, {f}) | np.array([e + {f} for e in {a}]) | np.zeros(n) + {f}
        | either({a}, {a}, {b}) | ({a}, {a})[{i} % 2] | {a} % 4""",
    "j": "{i} % n | -1 - {i} % n | table[{j}] | {i}",
}
SIMPLE = """{F} = {f} | {F} += {f} | {I} = {i} | {I} += 1 | {A} = {a} | {A} += {a} | {A} = {A} + {f}
    | {A}[{j}] = {f} | {A}[{j}] += {f} | {A}[{i} : {i}] = {f} | {A}[1:] = {a}[:-1] | {A}[:] = {a}
    | {A}[{a} > {f}] = {f} | {A}[table] = {a} | {A}[table] += 1 | y, z = z, y | u, v = v, u + {f}
    | p, q = q, p | pair = ({f}, {f}) | u, v = pair | bag.append({f}) | row[{i} % 3] = {f}
    | row[1] += {f} | flag = {b} | x[{j}] = {f} | y, z, w = z, w, {a}"""
COMPOUND = [
    "if {b}:\n{S}",
    "if {b}:\n{S}\nelse:\n{S}",
    "if {b}:\n{S}\nelif {b}:\n{S}\nelse:\n{S}",
    "if {b}:\n    return {f}",
    "for {I} in range({i} % 5):\n{L}",
    "for {I} in range(n):\n{L}",
    "for {I} in range(2):\n{L}\nelse:\n{S}",
    "for {I} in range({i} % 6, 0, -2):\n{L}\nelse:\n{S}",
    "for {F} in {a}:\n{L}",
    "for {I}, {F} in enumerate({a}):\n{L}",
    "while fuel > 0 and {b}:\n    fuel -= 1\n{L}",
    "while fuel > 0 < fuel % 4:\n    fuel -= 1\n{L}\nelse:\n{S}",
    "while True:\n    fuel -= 1\n    if fuel < 0 or {b}:\n        break\n{L}",
]
JUMPS = ["if {b}:\n    break", "if {b}:\n    continue", "if {b}:\n{S}\n    break"]
VARIABLES = {"F": "uv", "I": "pq", "A": "yzw"}
SOURCE = """
def helper(value, count=1):
    for step in range(count % 3):
        if value > 2:
            return value - step
        value += 1.5
    return value

def either(first, second, condition):
    if condition:
        return first
    return second

def program(x, data, table, k, c):
    n, fuel, flag = len(x), 11, x[0] > 0
    u, v, p, q, seen = x[0], 1.5, k, 1, c
    y, z, w = x + 1, data * 2, np.ones(n)
    pair, bag, row = (c, x[-1]), [c], [0.0, c, 1.0]
    peek = lambda: seen
{S}
    seen = u
{S}
    return u + 3 * v + 5 * p + 7 * q + peek() + ({f}) + {A} @ np.arange(1, n + 1) + x[0]
"""


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def filled(self, template, depth, in_loop=False):
        head, *fields = template.split("{")
        return head + "".join(self.field(f[0], depth, in_loop) + f[2:] for f in fields)

    def field(self, kind, depth, in_loop):
        choice = self.random.choice
        if kind in VARIABLES:
            return choice(VARIABLES[kind])
        if kind in "SL":
            count = self.random.randint(1, 3)
            lines = [self.statement(depth, in_loop or kind == "L") for _ in range(count)]
            return textwrap.indent("\n".join(lines), "    ")
        if self.random.random() < 0.3 + 0.1 * depth:
            return f"({self.filled(choice(LEAVES[kind]), depth)})"
        return f"({self.filled(choice(EXPRESSIONS[kind].split('|')).strip(), depth + 2)})"

    def statement(self, depth, in_loop):
        if self.random.random() < 0.55 - 0.18 * depth:
            return self.filled(self.random.choice(COMPOUND), depth + 1, in_loop)
        if in_loop and self.random.random() < 0.25:
            return self.filled(self.random.choice(JUMPS), depth + 1, in_loop)
        return self.filled(self.random.choice(SIMPLE.split("|")).strip(), depth + 1)


def keep(state, function, args):
    state.value = function(state.x, *args)


def outcomes(seed, lengths=(3, 3, 11, 11, 14)):
    """Run one program on several inputs, so that plans are reused where they may be."""
    source, names = Writer(seed).filled(SOURCE, 0), {"np": np}
    exec(source, names)
    rng = np.random.default_rng(seed)
    for n in lengths:
        x, data = rng.integers(-8, 9, (2, n)) / 4
        table = rng.integers(-n * rng.integers(2), n, n)
        args = data, table, int(rng.integers(-n, n + 1)), rng.integers(-8, 9).item() / 4
        state = State(value=0.0, x=x)
        try:
            run = Program(keep, state, names["program"], args)
        except CompileError as error:
            yield str(error).splitlines()[0]
            continue
        try:
            expected = names["program"](x, *args)
        except IndexError:
            with pytest.raises(IndexError):
                run()
            continue
        run()
        assert (state.value, *state.x) == pytest.approx((expected, *x), rel=1e-9), source
        yield "same"


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_a_generated_program_gives_what_python_gives(seed):
    list(outcomes(seed))


def test_most_generated_programs_compile():
    counts = Counter(outcome for seed in range(20) for outcome in outcomes(seed, [11]))
    assert counts["same"] > counts.total() / 2, counts
