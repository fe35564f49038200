"""Idioms of everyday modelling compile, and mean what they mean in Python."""

import itertools

import attrs
import numpy as np
import pandas as pd
import pytest
from compiled import assert_same, compiled

import mcframe as mc
from mcframe.core.compiler import machine
from mcframe.core.errors import CompileError


def selections(x):
    x, total = x.copy(), 0.0  # each sum depends on the order
    for i, j in itertools.combinations(range(len(x)), 2):
        total = 0.9 * total + x[i] - 2 * x[j]
    for a, b, c in itertools.combinations(x, 3):
        total = 0.9 * total + a * b - c
        x[-1] += 1  # which the selections must not see
    for a, j in itertools.product(x, range(1, len(x))):
        total = 0.9 * total + a * j
        x[-1] += 1
    return total + sum(a - b * b for a, b in itertools.product((1, 2.5), repeat=2))


@pytest.mark.parametrize("n", [1, 2, 13])
def test_selections(n):
    assert_same(selections, np.random.default_rng(n).normal(size=n))


def residual(table, rates):
    fitted = table[["a", "b"]].to_numpy(float) @ rates.values + rates["q"] * len(table)
    return np.sum((table["y"].values - fitted + rates.p * table.a.to_numpy()) ** 2)


def test_columns_are_data_and_are_never_stale():
    table = pd.DataFrame({"a": [1, 2, 4], "b": [0.5, 1.5, 2], "y": [3, 1, 2.0], "id": list("uvw")})
    rates = pd.Series({"p": 0.5, "q": -2.0})
    assert_same(residual, table, rates)
    table.loc[1, "y"], rates["q"] = 9.0, 3.0
    assert_same(residual, table, rates)
    assert_same(residual, table.iloc[::-2], rates[::-1])


def test_a_method_of_a_series_names_the_mend():
    with pytest.raises(CompileError, match=r"use its \.to_numpy\(\)"):
        compiled(lambda y, x: (y - 2 * x).std(), pd.Series([1.0, np.nan]), np.ones(2))


def test_a_wrong_signature_is_named():
    def drift(x):
        return -x

    with pytest.raises(CompileError, match=r"drift\(x\) is called with 2 arguments"):
        compiled(drift, 0.0, 1.0, like=0.0)


@attrs.frozen
class Waves(mc.SDE):
    heights: list

    def drift(self, t, x):
        return np.sum(self.heights * np.sin(x + np.arange(len(self.heights))))

    def diffusion(self, t, x):
        return 0.0


def test_a_short_table_in_a_drift_is_compiled_in_by_length_alone():
    def programs_made_for(heights):
        before, sde = len(machine._loaded), Waves(np.array(heights))
        paths = mc.Simulator(sde, mc.EulerMaruyama(), dt=0.5).run(0.3, 0.5, paths=20, seed=1)
        np.testing.assert_allclose(paths.x[:, -1], 0.3 + 0.5 * sde.drift(0, 0.3), 1e-13)
        return len(machine._loaded) - before

    programs_made_for([1.0, 2.0, 3.0])
    assert not programs_made_for([4.0, 5.0, 6.0])
    assert programs_made_for([1.0, 2.0, 3.0, 4.0, 5.0])
    programs_made_for([1.0] * 9)
    assert not programs_made_for([1.0] * 30)
