import dataclasses
import functools

import attrs
import numpy as np
import pytest
from compiled import assert_same, compiled

from mcframe.autodiff import value_and_gradient
from mcframe.core.compiler import call_user
from mcframe.core.components import replaced


class Line:
    __slots__ = ()

    @property
    def doubled(self):
        return 2 * self.slope

    def at(self, x):
        return self.helper(x) + self.offset

    def helper(self, x):
        return self.doubled * x


@attrs.frozen
class Validated(Line):
    slope: float = attrs.field(validator=attrs.validators.gt(0))
    offset: float


@dataclasses.dataclass(frozen=True)
class Data(Line):
    slope: float
    offset: float


class Plain(Line):
    def __init__(self, slope, offset):
        self.slope, self.offset = slope, offset

    @functools.cached_property
    def doubled(self):
        return 2 * self.slope


@attrs.frozen
class Cached(Validated):
    @functools.cached_property
    def doubled(self):
        return 2 * self.slope


def height(line, slope):
    return call_user(replaced(line, slope=slope).at, 3.0, like=0.0) + 100 * line.slope


@pytest.mark.parametrize("cls", [Validated, Data, Plain, Cached])
def test_methods_and_properties_see_the_new_field_and_the_original_keeps_its_own(cls):
    line = cls(1.0, 0.5)
    assert line.doubled == 2
    assert height(line, -4.0) == compiled(height, line, -4.0) == -24 + 0.5 + 100


def test_a_replaced_field_is_differentiated():
    line = Validated(1.0, 0.5)
    value, gradient = value_and_gradient(lambda x: replaced(line, slope=x[0] ** 2).at(3.0), [2.0])
    assert (value, gradient[0]) == (24.5, 24)


def test_an_object_made_in_compiled_code_can_be_replaced_and_interpreted():
    def twice(slope):
        line = replaced(replaced(Data(1.0, 0.5), slope=slope), offset=slope + 1)
        return line.at(3.0), call_user(line.at, 3.0, like=0.0, interpret="a test")

    assert_same(lambda slope: np.array(twice(slope)), 4.0)


def test_a_misspelt_field_is_an_error():
    with pytest.raises(AttributeError, match="slop"):
        replaced(Plain(1.0, 0.5), slop=2.0)
