"""The ways in which users write classes and functions all compile."""

import dataclasses
import enum
import functools
import math
import random
from typing import NamedTuple

import attrs
import numba
import numpy as np
import pytest
from compiled import assert_same, compiled

from mcframe.core.errors import CompileError

pytestmark = pytest.mark.bytecode

X = np.array([0.5, -1.5, 2.0])


def applied(function, x):
    return function(x)


@attrs.frozen
class Frozen:
    _scale: float
    shift: np.ndarray = attrs.Factory(lambda: np.arange(3))

    @functools.cached_property
    def norm(self):
        return float(np.linalg.norm(self.shift))

    def __call__(self, x):
        return self._scale * np.sum(x - self.shift) / self.norm


@dataclasses.dataclass(slots=True)
class Data:
    weights: list
    power: int = 2

    def __call__(self, x):
        return sum(w * v**self.power for w, v in zip(self.weights, x, strict=False))


class Point(NamedTuple):
    a: float
    b: float = 2.0

    @property
    def length(self):
        return math.hypot(self.a, self.b)

    def __call__(self, x):
        return Point(x[0]).length + Point(b=self.a, a=x[1]).b


class Base:
    offset = 1.5

    def __init__(self, beta):
        self.__beta = beta

    @property
    def temperature(self):
        return self.__beta**-1

    @staticmethod
    def twice(value, *, times=2):
        return times * value

    @classmethod
    def shifted(cls, value):
        return value + cls.offset

    def __call__(self, x):
        return self.twice(x[0]) + self.shifted(x[1]) * self.temperature + Base.twice(1, times=3)


class Child(Base):
    offset = -4.0

    @property
    def temperature(self):
        return 2 * super().temperature

    @classmethod
    def shifted(cls, value):
        return 3 * super().shifted(value)

    def __call__(self, x):
        return super().__call__(x) + super().shifted(x[2]) + super().twice(x[2])


@attrs.frozen
class Sum:
    parts: tuple | list
    named: dict

    def __call__(self, x):
        total = sum(part(x) for part in self.parts)
        for name, part in self.named.items():
            total += part(x) if name == "plus" else -part(x)
        return total


class Link(enum.Enum):
    IDENTITY = 1.0
    LOG = 2.0


class Axis(int, enum.Enum):
    LAST = 2


@dataclasses.dataclass
class Linked:
    link: Link

    def __call__(self, x):
        value = x[Axis.LAST] * {Link.LOG: 3}.get(self.link, 1)
        if self.link is Link.LOG and self.link != Link.IDENTITY:
            value = math.log(value)
        return value * self.link.value


def doubled(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * function(*args, **kwargs)

    return wrapper


@doubled
def weighted(x, weight=0.5, /, *more, index=1, **options):
    return weight * x[index] + sum(more) + options.get("extra", 0)


@numba.njit
def jitted(x):
    return x[0] * x[1]


@dataclasses.dataclass
class Pair:
    first: float
    second: float = 1.0

    def total(self):
        return self.first + self.second


def made_without_source():
    names = {}
    exec("class A:\n k = 2.0\n def __call__(self, x): return A.k * x[0]", names)
    return names["A"]()


FUNCTIONS = {
    "attrs": Frozen(2),
    "dataclass": Data([1, 2.5, 3]),
    "long list": Data(list(range(40))),
    "named tuple": Point(3.0),
    "plain class": Base(5),
    "subclass": Child(5),
    "bound method": Child(5).shifted,
    "components": Sum([Frozen(1.0), Sum((Base(2), np.sum), {})], {"plus": jitted, "b": Point(1)}),
    "enum": Linked(Link.LOG),
    "other enum": Linked(Link.IDENTITY),
    "decorator": weighted,
    "partial": functools.partial(weighted, index=np.int32(2), extra=np.float32(0.25)),
    "star arguments": lambda x: weighted(x, *x[:2], 3.0, **{"index": 0}),
    "record": lambda x: Pair(x[0]).total() + Pair(second=x[1], first=2).second,
    "no source": made_without_source(),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_compiles(name):
    assert_same(applied, FUNCTIONS[name], X)


@pytest.mark.parametrize(
    "table",
    [[2, 0], (2, 0), np.array([2, 0], np.uint8), np.array([2, 7, 0])[::2], [2, 0] * 10],
    ids=["list", "tuple", "bytes", "strided", "long"],
)
def test_integers_stay_integers(table):
    assert_same(lambda x: x[table[0]] + sum(x[i] for i in table), X)


def test_slices_of_a_long_list_are_not_arrays():
    values = list(range(20))
    with pytest.raises(CompileError):
        compiled(lambda x: sum(values[1:] + values[:-1]) + len(values[1:] + values[:-1]), X)


@functools.cache
def cached(value):
    return value


@dataclasses.dataclass
class Checked:
    value: float

    def __init__(self, value):
        self.value = 0.0 if value == 0.5 else value


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: cached(x[0]), "calling cached"),
        (lambda x: Checked(x[0]).value, "making a Checked"),
        (lambda x: Pair(x[0]) == Pair(x[0]), "== between a Pair and a Pair"),
        (lambda x: FUNCTIONS["attrs"].missing, "AttributeError"),
        (lambda x: missing, "'missing' is not defined"),  # noqa: F821
        (lambda x: FUNCTIONS["attrs"] * x, "between a Frozen and an array"),
    ],
)
def test_what_cannot_be_followed_is_refused(function, reason):
    with pytest.raises(CompileError, match=reason):
        compiled(function, X, like=0.0)


@pytest.mark.parametrize(
    "draw",
    [np.random.normal, np.random.default_rng(0).normal, random.random, random.gauss],
    ids=["legacy", "generator", "random", "gauss"],
)
def test_other_sources_of_randomness_are_pointed_out(draw):
    with pytest.raises(CompileError, match="`rng` argument"):
        compiled(lambda: draw(), like=0.0)


class Rate:
    def __init__(self, rate):
        super().__init__()
        if rate < 0:
            raise ValueError("rate can't be negative")
        self.rate = rate


class Decay(Rate):
    def __init__(self, rate, floor=0.5):
        super().__init__(rate)
        self.half_life, self.floor = np.log(2) / self.rate, floor

    def left(self, t):
        return self.floor + 0.5 ** (t / self.half_life)


def test_a_plain_constructor_runs_with_all_that_it_derives():
    assert_same(lambda a, b: Decay(a).left(b) - Decay(b, floor=a).left(1.0), 0.3, 2.0)


def test_a_finished_object_cannot_be_changed():
    def changed(a):
        decay = Decay(a)
        if a > 1:
            decay.floor = 0.0
        return decay.left(1.0)

    with pytest.raises(CompileError, match="assigns to .floor"):
        compiled(changed, 2.0)
