"""What tells one run's objects from another's, and what must not."""

import collections
import datetime
import functools
import logging
import threading
import types

import numba
import numpy as np
import pytest
from scipy import interpolate, sparse, stats

from mcframe.core.identity import differences, facts_of

T = np.arange(9.0)


class Slotted:
    __slots__ = ("v",)

    def __init__(self, v):
        self.v = v


def written(source):
    def make(v):
        config = types.ModuleType("config")
        config.__file__, config.RATE, config.unread = "config.py", v, object()
        names = dict(__name__="notebook", functools=functools, numba=numba, config=config)
        exec(source.replace("VALUE", str(v)), names)
        return names["f"]

    return make


MAKERS = {
    "set": lambda v: {"a", "b", v},
    "bytes": lambda v: bytes([v]),
    "date": lambda v: datetime.date(2020, 1, v),
    "deque": lambda v: collections.deque([v]),
    "slots": Slotted,
    "objects": lambda v: np.array([Slotted(v)]),
    "objects as keys": lambda v: {Slotted(0): v},
    "records": lambda v: [{"name": f"{i}", "v": v} for i in range(999)],
    "mask": lambda v: np.ma.array([1.0, 2.0], mask=[v == 1, False]),
    "sparse": lambda v: sparse.csr_array(v * np.eye(3)),
    "spline": lambda v: interpolate.CubicSpline(T, v * T),
    "family": lambda v: [stats.norm, stats.laplace][v - 1](0, 1),
    "handles": lambda v: (logging.getLogger(f"{id(T)}"), threading.Lock(), v),
    "module": written("f = lambda x: config.RATE * x"),
    "class": written("class Rates:\n k = VALUE\nf = lambda x: Rates.k * x"),
    "static": written("class F:\n @staticmethod\n def g(x): return VALUE * x\nf = F()"),
    "ufunc": written("@numba.vectorize\ndef g(x): return VALUE * x\nf = lambda x: g(x)"),
    "literal set": written("f = lambda x: x in {VALUE, 5, 'a'}"),
    "empty cell": written("def g():\n return lambda x: VALUE or h\n h = 1\nf = g()"),
}


@pytest.mark.parametrize("name", MAKERS)
def test_facts_follow_the_contents_and_nothing_else(name):
    values = [MAKERS[name](v) for v in (1, 1, 2)]
    first, again, other = (facts_of({"v": value}, code=True) for value in values)
    assert not differences(first, again)
    assert differences(first, other)
    assert len(first) < 50


def test_a_logger_does_not_bring_all_others_with_it():
    before = facts_of({"log": logging.getLogger("model")})
    logging.getLogger("model.of.another.library")
    assert facts_of({"log": logging.getLogger("model")}) == before
