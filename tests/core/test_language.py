"""Python's statements and NumPy's indexing: compiled as Python runs them, or refused plainly."""

import inspect
import math
import re

import numpy as np
import pytest
from compiled import assert_same, compiled

from mcframe.core.compiler import Program, call_user
from mcframe.core.errors import CompileError
from mcframe.core.state import State

pytestmark = pytest.mark.bytecode

SAME, REFUSED = [], []
TABLE = np.array([1.0, 2.0])


def same(function):
    SAME.append(pytest.param(function, id=function.__name__))


def refused(reason):
    """The line that the message must quote is marked `# here`."""
    return lambda function: REFUSED.append(pytest.param(function, reason, id=function.__name__))


@same
def runge_kutta(x):
    y = x
    for _ in range(20):
        k1 = -y
        k2 = -(y + 0.05 * k1)
        y = y + 0.05 * (k1 + k2)
    return y + x


@same
def list_of_arrays_within_a_branch(x):
    if x[0] > 0:
        parts = [2 * part for part in (x[:2], x[1:3])]
        return parts[0] - parts[1]
    return x[:2]


@same
def append_after_a_loop_that_may_return(x):
    found = [x[0]]
    if x[0] > 0:
        for value in x[1:]:
            if value < -0.9:
                return value
        found.append(x[1])
    return sum(found)


@same
def writes_around_rebinding(x):
    y = x.copy()
    for i in range(20):
        y[1] += 1
        if i % 3:
            y = y + np.sum(y) / 50
        y[0] = 0
    y[2] = 1
    return y + x


@same
def swapped_buffers(x):
    old, new = x.copy(), np.zeros(len(x))
    for _ in range(21):
        new[1:-1] = (old[2:] + old[:-2]) / 2
        old, new = new, old
    return old - 2 * new


@same
def write_on_another_path(x):
    y = x.copy()
    z = y if x[0] > 0 else x + 1
    if x[1] > 0:
        y[0] = 5
        return y
    return z


@same
def first_turn_differs(x):
    total, previous, seen = 0.0, None, 0.0
    for i in range(20):
        seen += np.sum(total + 1)
        if previous is not None:
            seen += previous[0]
        total += i * x
        previous = total / 2
    return total + seen


@same
def variable_of_some_paths(x):
    if x[0] > 100:
        part = x[x > 0]
    if x[1] > 0:
        x = x + 1
    return np.sum(part) if x[0] > 200 else x[0]


@same
def shadowing_comprehension(x):
    i, j = 2, 1
    if x[0] > 0:
        x = -x

    def scaled(k):
        return i * x[k]

    return sum([scaled(i) for i in range(3)]) + sum([j for j in range(20)]) * j + i  # noqa: C416


@same
def early_return_before_cells(x):
    if x[0] > 100:
        return -math.inf
    weights, steps = {"a": x[0], "b": x[1]}, range(int(x[2] > 0) + 1)
    return sum(weights[key] * len(steps) for key in weights)


@same
def comprehensions_in_a_loop(x):
    total = 0.0
    for i in range(20):
        kept, step = [v for v in x if v > i / 20], i % 3
        total += sum(len(kept) * v + step for v in (x if total > 5 else -x))
    return total


@same
def nested_first_turns(x):
    total = 0.0
    for _ in range(10):
        inner = 0.0
        for j in range(len(x)):
            inner += j * x
        total += inner
    return total


@same
def returned_closure(x):
    def adder(a):
        if a > 0:
            a = 2 * a
        return lambda b, c=a: a + b + c

    return adder(x[0])(x[1])


@same
def list_changed_while_read(x):
    values = [x[0], x[1], x[2]]
    for i, value in enumerate(values):
        values[(i + 1) % 3] += value
    return np.array(values)


@same
def growing_lists(x):
    kept, counts = [], [0] * len(x)
    for i, value in enumerate(x):
        if value > 0:
            kept.append(value)
        counts[i // 2] += 0.5
    return sum(kept + counts[1:]) + len(kept) + (0.5 in counts)


@same
def rows_chosen_in_the_run(x):
    k = int(x[0] > 0)
    rows, vectors = ((1.0, 2.0), (3.0, 4.0)), (x[:2], x[1:])
    return len(rows[k] + rows[1 - k]) + rows[k][1] + np.sum(vectors[k])


@same
def dict_from_branches(x):
    parts = {"a": x[0], "b": x} if x[0] > 0 else {"a": 1.0, "b": -x}
    return parts["a"] * parts.get("b") + parts.get("c", 2)


@same
def truth_values(x):
    sign = int(x[0] > 0) - int(x[0] < 0)
    return sign + (not not x[1]) + (x[2] or 3) + any(v > 1 for v in x)  # noqa: SIM208


@same
def division_and_shifts(x):
    k = int(x[0] * 10)
    whole = [k // 3, k % -3, k >> (70 + k % 2), k << 2, divmod(-k, 4)[1]]
    return np.array([*whole, x[0] // math.inf, x[0] // 0.0, x[1] % -0.3, x[1] // 0.3])


@same
def overlapping_writes(x):
    y, order = x.copy(), np.array([1, 2, 0])
    y[1:] = y[:-1]
    y += y[::-1]
    order[order] = np.array([0, 0, 1])
    y[order] += 1
    return y


@same
def negative_length_on_another_path(x):
    spare = len(x) - 20
    return np.sum(np.ones(spare)) if spare > 0 else x[0]


@same
def long_chain_of_integers(x):
    a, b = len(x), 1
    for _ in range(8):
        for _ in range(8):
            a, b = b, a + b
    return x[a % 3] + (a > 0) * x[min(b, 1)]


@same
def unpacking_and_matching(x):
    first, *rest = x[:3]
    match len(rest):
        case 1:
            return 0.0
        case 2 | 3:
            return first + max(*rest)


@refused("changed under another name")
def alias_from_a_branch(x):
    y = x.copy()
    z = y if x[0] > 0 else x + 1
    z[0] = 7
    return y[0]  # here


@refused("changed under another name")
def alias_that_a_loop_passes_on(x):
    source, a, b, c = x + 1, x + 2, x + 3, x + 4
    for _ in range(20):
        c, b, a = b, a, source
    c[0] = 7
    return source[0]  # here


@refused("changed under another name")
def alias_in_a_tuple(x):
    rows = (x + 1, x + 2)
    rows[int(x[0] > 0)][0] = 7
    return rows[0][0] + rows[1][0]  # here


@refused("a number or an array")
def zero_or_array(x):
    y = x if x[0] > 0 else 0.0  # here
    return np.sum(y + 1)  # here


@refused("a number or an array")
def inner_loop_that_may_not_run(x):
    count = 0
    for i in range(200):  # too many turns to write out
        count, total = count + 1, 0.0
        for _ in range(i):  # here
            total += x  # here
        count += np.sum(total)
    return count


@refused("changes a list")
def list_that_a_branch_chose(x):
    first, second = [1.0], [2.0]
    either = first if x[0] > 0 else second
    first[0] = 3.0  # here
    return either[0]


@refused("a list grows")
def list_that_grows_while_read(x):
    values = [1.0, 2.0]
    for value in values:  # here
        if value < 2:
            values.append(3.0)  # here
    return sum(values)


@refused("used again")
def iterator_used_twice(x):
    pairs = zip(x, x, strict=True)
    return sum(a for a, _ in pairs) + sum(b for _, b in pairs)  # here


@refused("before a generator has ended")
def generator_that_runs_late(x):
    scale = 1.0
    terms = (scale * value for value in x)
    scale = 2.0
    return sum(terms)  # here


@refused("yields")
def endless_generator(x):
    def count():  # here
        while True:
            yield 1.0

    return next(count())


@refused("put one in int")
def sum_of_truth_values(x):
    return (x[0] > 0) + (x[1] > 0)  # here


@refused("writes into a field or a global")
def write_to_a_global(x):
    TABLE[0] = 1.0  # here
    return x[0]


@refused("recursion")
def recursion(x):
    def halved(value):  # here
        return halved(value / 2) if value > 1 else value

    return halved(x[0])


@refused("`try`")
def handler(x):
    try:
        return x[0]
    except ValueError:  # here
        return 0.0


@refused("formatting text")
def f_string(x):
    return len(f"{x[0]!r}")  # here


@refused("a set")
def set_comprehension(x):
    return len({v for v in x})  # noqa: C416  # here


@refused("`del`")
def deletion(x):
    values = [1.0, 2.0]
    del values[0]  # here
    return values[0]


@refused("an import")
def inner_import(x):
    import math  # here

    return math.exp(x[0])


def keep(state, function):
    state.value = function(state.x)


def program_for(function, x, like):
    state = State(x=x, value=np.zeros_like(like, float))
    return state, Program(keep, state, function)


@pytest.mark.parametrize("length", [4, 13])  # written out, and not
@pytest.mark.parametrize("function", SAME)
def test_compiled_code_gives_what_python_gives(function, length):
    for sign in (1, -1):
        x = sign * np.sin(np.arange(1.0, length + 1))
        with np.errstate(all="ignore"):
            expected = function(x)
        state, run = program_for(function, x, expected)
        run()
        np.testing.assert_allclose(state.value, expected, 1e-12, 1e-14)


@pytest.mark.parametrize(("function", "reason"), REFUSED)
def test_other_code_is_refused_in_plain_words(function, reason):
    with pytest.raises(CompileError, match=reason) as caught:
        program_for(function, np.ones(13), 0.0)
    message, _, line = str(caught.value).splitlines()
    assert line.endswith("# here")
    assert line.strip() in inspect.getsource(function)
    assert not re.search(r"[A-Z]_[A-Z]|Scalar|Array|Held|Items", message)


@pytest.mark.parametrize("index", [13, -14, 2**40, -(2**63) + 1])
def test_an_index_out_of_range_is_an_error_whatever_was_proved_before(index):
    def entry(x, k):
        return x[k]

    def entries(x, table):
        return np.sum(x[table])

    x = np.arange(13.0)
    for function, inside, outside in [(entry, 12, index), (entries, [0, 12], [0, index])]:
        assert_same(function, x, np.array(inside)[()])
        with pytest.raises(IndexError, match=function.__name__):
            compiled(function, x, np.array(outside)[()], like=0.0)


def test_no_entry_is_read_ahead_of_the_guard_on_its_shape():
    def unpacked(column):
        a, b, c = column[: int(column[0]) : 2**40]
        return a + b + c

    with pytest.raises(ValueError, match="shapes"):
        compiled(unpacked, np.full(20, 5.0), like=0.0)


def test_a_print_reaches_the_screen(capsys):
    def noisy(x):
        print("called")
        return x[0]

    def through_the_boundary(state, function):
        state.value = call_user(function, state.x, like=0.0)

    program = Program(through_the_boundary, State(x=np.ones(2), value=0.0), noisy)
    program()
    assert program.is_interpreted
    assert capsys.readouterr().out == "called\n"


def test_a_short_loop_with_a_large_body_keeps_its_meaning():
    def relaxed(x, kinds):
        y = x[:8] * np.ones(8)
        for k in range(8):
            for _ in range(4):
                y = y + 0.1 * np.sin(y[::-1] * k) * np.cos(y)
            if kinds:
                y = y * (len, np.sum, np.max, np.min, len, len, len, len)[k](y)
            if y[0] > 2 and not kinds:
                break
        return y

    for kinds in (False, True):
        assert_same(relaxed, np.linspace(0.1, 1, 9), kinds)


def test_a_constant_index_out_of_range_fails_only_where_it_is_reached():
    def last(n):
        values = np.ones(2)
        return values[2] if n > 2 else values[1]

    assert compiled(last, 2) == 1
    with pytest.raises(IndexError):
        compiled(last, 3, like=0.0)
