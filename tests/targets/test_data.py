"""Slips in a model's data are named, and a trace keeps the data that it was made from."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import mcframe as mc
from mcframe import logpdf
from mcframe.core.compiler import Program
from mcframe.core.state import State
from mcframe.targets import data, export

X = np.linspace(-1, 1, 12)
Y = np.array([0.0, 1, 0, 2, 1, 3, 2, 2, 5, 3, 6, 4])


@dataclasses.dataclass
class Counts(mc.Model):
    x: np.ndarray
    y: np.ndarray

    def parameters(self):
        return {"beta": mc.Real(2)}

    def log_likelihood(self, p):
        return logpdf.poisson_log(self.y, p.beta[0] + p.beta[1] * self.x)


@dataclasses.dataclass
class Tabled(mc.Model):
    x: np.ndarray
    table: dict

    def parameters(self):
        return {"beta": mc.Real(2)}

    def log_likelihood(self, p):
        return logpdf.poisson_log(self.table["y"], p.beta[0] + p.beta[1] * self.x)


def test_a_trace_outlasts_changes_to_its_model():
    model = Counts(X, Y.copy())
    kept = mc.Sampler(model, mc.Slice()).run(5, seed=1).run.density.target
    model.y += 1
    model.x = -X
    np.testing.assert_array_equal([kept.x, kept.y], [X, Y])


@pytest.mark.parametrize("table", [dict, pd.DataFrame])
def test_data_in_a_table_are_exported_and_their_gaps_named(table):
    groups = export.data_groups(Tabled(X, table({"y": Y})), np.zeros((1, 1, 2)), 1, False)
    assert list(groups["observed_data"]) == ["y"]
    with pytest.raises(ValueError, match=r"Tabled.table\['y'\]\[8\] is NaN"):
        data.check_data(Tabled(X, table({"y": np.where(Y == 5, np.nan, Y)})), np.zeros(2))


class Spread(Tabled):
    def log_likelihood(self, p):
        return -0.5 * ((self.table.y - p.beta[0]) / p.beta[1]) ** 2 - np.log(p.beta[1])


def test_terms_in_a_series_compile_and_none_is_skipped():
    model, x = Spread(X, pd.DataFrame({"y": Y})), np.array([1.0, 2.0])
    out = State(value=np.zeros(2))

    def both(out, model, x):
        out.value = np.array([model.log_density(x), model.log_density(-x)])

    program = Program(both, out, model, x)
    program()
    assert not program.is_interpreted
    exact = -np.sum((Y - 1) ** 2) / 8 - len(Y) * np.log(2)
    np.testing.assert_allclose(out.value, [exact, np.nan])
    with pytest.raises(ValueError, match=r"Spread.table\['y'\]\[8\] is NaN"):
        data.check_data(Spread(X, model.table.where(model.table != 5)), x)


def test_an_impossible_observation_is_named():
    with pytest.raises(ValueError, match=r"term \[8\] of log_likelihood is -inf"):
        mc.Sampler(Counts(X, np.where(Y == 5, -1, Y)), mc.Slice()).run(seed=1)


def test_lengths_that_differ_are_named():
    with pytest.raises(ValueError, match=r"x is shaped \(11,\), Counts.y is shaped \(12,\)"):
        mc.Sampler(Counts(X[1:], Y), mc.Slice()).run(seed=1)


@pytest.mark.parametrize("column", [Y[:, None], pd.DataFrame({"count": Y})], ids=["array", "table"])
def test_a_column_that_meets_a_vector_is_reported(column):
    with pytest.warns(mc.ReliabilityWarning, match="Counts.y is a column.*12 × 12 terms"):
        data.check_shapes_and_masks(Counts(X, column), np.zeros(2))
    data.check_shapes_and_masks(Counts(X[:, None], column), np.zeros(2))


def test_masked_values_may_not_count():
    class Careful(Counts):
        def log_likelihood(self, p):
            return super().log_likelihood(p)[~self.y.mask]

    y = np.ma.masked_equal(Y, 5)
    data.check_shapes_and_masks(Careful(X, y), np.zeros(2))
    with pytest.raises(ValueError, match="under the mask of Counts.y"):
        data.check_shapes_and_masks(Counts(X, y), np.zeros(2))


def test_what_the_prior_writes_does_not_reach_the_likelihood():
    class Scribbling(Counts):
        def log_prior(self, p):
            p.beta[:] = 0
            return 0.0

    x = np.array([0.5, 1.0])
    gradient = [np.sum((Y - np.exp(0.5 + X)) * X**power) for power in (0, 1)]
    assert Scribbling(X, Y).log_density(x) == Counts(X, Y).log_density(x)
    np.testing.assert_allclose(Scribbling(X, Y).gradient(x), gradient)


def test_a_scale_that_nothing_holds_is_reported():
    class Loose(mc.Model):
        def parameters(self):
            return {"mean": mc.Real(), "scale": mc.Positive()}

        def log_likelihood(self, p):
            return -(p.mean**2)

    with pytest.warns(mc.ReliabilityWarning, match="scale ran away.*improper"):
        mc.Sampler(Loose(), mc.NUTS()).run(5, warmup=200, seed=1)
