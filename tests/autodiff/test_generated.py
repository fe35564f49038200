"""Generated programs: both modes against the complex step, which is exact to rounding."""

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from mcframe import autodiff
from mcframe.autodiff.rules import RULES
from mcframe.core.compiler import Program, call_user
from mcframe.core.state import State

# Values stay of order one, so that no error hides behind a large term. NumPy orders complex
# numbers by their real parts, so the complex step takes the same branches.
UNARY = ["s({})", "np.exp(-({})**2)", "np.log(2 + c({}))", "(-{})"]
BINARY = ["({} + {})", "({} - {})", "({} * {})", "({} / (2 + ({})**2))"]
LONGEST = 12  # lines, for the sake of compile time
START = """def s(t): return t / (1 + t * t)
def c(t): return 1 / (1.1 + t * t)
def f(x, data, order):
    n = len(x)
    a, b = x[0] * x[1], 0.3 + x[2]
    u, w = s(x) * data, x + 0.1
    alias = u[::-1]
    m = np.outer(x, data)
"""
END = "    return a + 0.7 * b + u @ data + np.sum(w * w) + np.sum(s(m))\n"


class Writer:
    """Writes a function from a stream of random choices."""

    def __init__(self, random):
        self.random, self.choice = random, random.choice

    def combined(self, leaf, depth, indices):
        kind = self.random.randrange(4) if depth else 0
        if kind == 0:
            return leaf(indices)
        parts = [self.combined(leaf, depth - 1, indices) for _ in range(2)]
        return self.choice(UNARY if kind == 1 else BINARY).format(*parts)

    def index(self, indices):
        i = self.choice(indices * 3 + ["0", "2"])
        return self.choice([i, i, f"{i} - 1", f"order[{i}]"])

    def number_leaf(self, indices):
        entry = f"{self.choice(['x', 'u', 'w', 'alias', 'data'])}[{self.index(indices)}]"
        rare = ["np.mean(u * w)", "max(a, b)", f"m[{self.index(indices)}, {self.index(indices)}]"]
        return self.choice(["a", "b", entry, entry, self.choice([*rare, "np.max(w)", "0.4"])])

    def vector_leaf(self, indices):
        rare = ["(m @ w / n)", "(u @ m / n)", "(np.cumsum(u) / n)", "np.where(w > 0.2, u, x)"]
        scaled = f"({self.number_leaf(indices)} * data)"
        return self.choice(["x", "u", "w", "alias", "w[order]", scaled, self.choice(rare)])

    def number(self, indices):
        return self.combined(self.number_leaf, 2, indices)

    def test(self, indices):
        return f"{self.number(indices)} > {self.random.uniform(-0.4, 0.6):.5f}"

    def simple(self, indices):
        number, vector = self.number(indices), self.combined(self.vector_leaf, 1, indices)
        name, array, i = self.choice("ab"), self.choice(["u", "w", "alias"]), self.index(indices)
        return self.choice(
            [
                f"{name} = s({number})",
                f"{name} += 0.1 * s({number})",
                f"a, b = b, c({number})",
                f"{array}[{i}] = s({number})",
                f"{array}[{i}] += 0.1 * s({number})",
                f"{array}[{i}] *= c({number})",
                f"x[{i}] = s({number})",
                f"m[{i}] = s({vector})",
                f"w = s({vector})",
                f"{array}[order] = s({vector})",
                f"u[1:] = s({vector})[:-1]",
                f"u += 0.1 * s({vector})",
            ]
        )

    def block(self, depth, indices):
        count = self.random.randint(1 if indices or depth < 3 else 3, 3)
        return ["    " + line for _ in range(count) for line in self.statement(depth, indices)]

    def statement(self, depth, indices):
        kind, i = self.random.randrange(8) if depth else 0, f"i{depth}"
        if kind < 3:
            return [self.simple(indices)]
        if kind == 3:
            other = ["else:", *self.block(depth - 1, indices)] * self.random.randrange(2)
            return [f"if {self.test(indices)}:", *self.block(depth - 1, indices), *other]
        if kind == 4:
            leaps = ["break", "continue"] * 2 if indices else []
            leap = self.choice([*leaps, f"return {self.number(indices)} + np.sum(u) * b"])
            return [f"if {self.test(indices)}:", f"    {leap}"]
        body = self.block(depth - 1, [*indices, i])
        if kind == 5:
            header = f"while {i} < n - 1 and ({i} < 1 or {self.test(indices)}):"
            return [f"{i} = 0", header, f"    {i} += 1", *body]
        return [f"for {i} in range({self.choice(['n', 'n', '1, n', '2', *indices])}):", *body]


def both_modes(f, data, order, state):
    def function(x):
        return call_user(f, x, data, order, like=0.0)

    for k in range(len(state.x)):  # later points find the tapes and the shadows used
        state.value[k], state.gradient[k] = autodiff.value_and_gradient(function, state.x[k])
        state.slope[k] = autodiff.directional(function, state.x[k], data)[1]


def check(source, n):
    names = {"np": np}
    exec(source, names)
    f, rng = names["f"], np.random.default_rng(n)
    data, order, points = rng.uniform(-1, 1, n), rng.integers(n, size=n), rng.uniform(-1, 1, (9, n))
    state = State(x=points, value=np.zeros(9), gradient=0 * points, slope=np.zeros(9))
    program = Program(both_modes, f, data, order, state)
    if program.is_interpreted:  # the compiler refuses some aliases
        return False
    program()
    for k, x in enumerate(points):
        exact = [f(x + 1e-30j * unit, data + 0j, order).imag * 1e30 for unit in np.eye(n)]
        close = {"rtol": 1e-7, "atol": 1e-8, "err_msg": source}
        np.testing.assert_allclose(state.value[k], f(x.copy(), data, order), **close)
        np.testing.assert_allclose(state.gradient[k], exact, **close)
        np.testing.assert_allclose(state.slope[k], exact @ data, **close)
    return True


def program_from(random):
    while not 4 <= len(lines := Writer(random).block(3, [])) <= LONGEST:
        pass
    return START + "\n".join(lines) + "\n" + END


def test_generated_programs():
    exact = []

    @settings(max_examples=16, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.randoms(use_true_random=True), st.sampled_from([3, 11, 11]))
    def run(random, n):
        exact.append(check(program_from(random), n))

    run()
    assert np.mean(exact) > 0.7


def test_a_wrong_rule_is_caught(monkeypatch):
    monkeypatch.setitem(RULES, "div", (lambda b: 1.0 / b, lambda b, y: y / b))
    with pytest.raises(AssertionError):
        check(START + "    a += 0.125\n" + END, 3)
