"""Whatever the user changes, the next run sees it; and a new value compiles nothing."""

import gc
import weakref
from types import ModuleType

import numpy as np
import pytest
from compiled import compiled

from mcframe.core.compiler import machine, program

NOTEBOOK = """
SCALE, TABLE, OPTIONS = 2.0, np.array([1.0, 2.0, 3.0]), {"gain": [1.0, 2.0]}
settings.level = 1.0

def helper(value, extra=1.0, *, more=2.0):
    return SCALE * value + extra + more

def make_adder(amount):
    return lambda value: value + amount

adder = make_adder(1.0)

class Base:
    rate, count = 0.5, 2

    def term(self, x):
        return helper(x[0]) + np.sum(TABLE) + abs(x[1])

    def tail(self, x):
        return x[1]

    @property
    def weight(self):
        return 2 * self.field

class Middle(Base):
    pass

class Model(Middle):
    def __init__(self):
        self.field, self.data = 1.0, np.arange(20.0)

    def tail(self, x):
        return 2 * super().tail(x)

    def total(self, x):
        rest = adder(self.rate) + settings.level + sum(OPTIONS["gain"]) + np.sum(self.data)
        return self.weight * self.term(x) + self.tail(x) + rest + x[self.count]

model = Model()
"""
NEW_VALUES = [
    "SCALE = 3.0",
    "SCALE = np.float32(3)",
    "TABLE[1] = 7",
    "TABLE = np.ones(9)",
    "OPTIONS['gain'][0] = 5.0",
    "settings.level = 4.0",
    "helper.__defaults__ = (5.0,)",
    "helper.__kwdefaults__['more'] = 5.0",
    "adder = make_adder(6.0)",
    "adder.__closure__[0].cell_contents = 6.0",
    "Base.rate = 0.75",
    "model.rate = 0.75",
    "model.field = 3.0",
    "model.data = np.arange(100.0)[::2]",
]
NEW_CODE = [
    "SCALE = 3",
    "OPTIONS['gain'].append(5.0)",
    "def helper(value): return -value",
    "helper.__code__ = (lambda value, extra, *, more: -value).__code__",
    "abs = lambda value: 9.0",
    "Base.count = 1",
    "model.count = 0",
    "Base.term = lambda self, x: 1.0",
    "Middle.term = lambda self, x: 1.0",
    "Middle.tail = lambda self, x: 1.0",
    "model.term = lambda x: 1.0",
    "Base.weight = property(lambda self: 7.0)",
    "Middle.weight = 7.0",
    "Middle.rate = property(lambda self: 7.0)",
    "del Model.tail",
    "class Model(Base):\n    def total(self, x): return 1.0\nmodel = Model()",
]
X = np.array([0.5, -1.5, 2.0, 4.0])


def total(model, x):
    return model.total(x)


@pytest.fixture
def notebook():
    names = {"np": np, "settings": ModuleType("settings")}
    exec(NOTEBOOK, names)
    return names


@pytest.mark.parametrize("edit", NEW_VALUES + NEW_CODE)
def test_an_edit_is_seen(notebook, edit):
    before = compiled(total, notebook["model"], X)
    programs = len(machine._loaded)
    exec(edit, notebook)
    expected = total(notebook["model"], X)
    assert compiled(total, notebook["model"], X) == pytest.approx(expected)
    assert expected != pytest.approx(before)
    assert edit in NEW_CODE or len(machine._loaded) == programs


def test_plans_keep_neither_objects_nor_arrays_alive(notebook):
    model = notebook.pop("model")
    compiled(total, model, X)
    references = [weakref.ref(value) for value in (model, model.data, notebook.pop("TABLE"))]
    del model
    gc.collect()
    assert not any(reference() is not None for reference in references)


def test_bits_do_not_depend_on_earlier_programs():
    def function(a, b, k):
        return np.sum(a * a[k]) + np.sum(b / 3)

    def results(cases):
        program._plans.clear()
        return [compiled(function, *case) for case in cases]

    normal = np.random.default_rng(0).normal
    cases = [(normal(size=30), normal(size=n), k) for n in (30, 41) for k in (1, -1)]
    assert results(cases) == results(cases[::-1])[::-1]


def test_a_program_that_indexes_by_data_does_not_keep_its_first_arguments():
    x = np.arange(20.0)
    assert compiled(lambda x, chosen: x[chosen].sum(), x, np.array([3, 19])) == 22
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None
