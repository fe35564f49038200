import dataclasses
import math
import pickle

import attrs
import numpy as np
import pytest
from compiled import compiled
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from targets.posteriors import EightSchools

import mcframe as mc
from mcframe.core.compiler import program
from mcframe.targets.data import check_data
from mcframe.targets.model import axis_labels, overrides
from mcframe.targets.quantities import constrained, per_draw

SCHOOLS = EightSchools(np.array([28.0, 8, -3]), np.array([15.0, 10, 16]))
CONSTRAINTS = {
    "real": mc.Real((2, 2)),
    "scale": mc.Positive(),
    "scales": mc.Positive(11),
    "share": mc.Interval(-1, 3),
    "shares": mc.Interval([0, 1], 2.5, shape=(3, 2)),
    "above": mc.Interval(2, np.inf),
    "below": mc.Interval(-np.inf, -1, 2),
    "cuts": mc.Ordered(4),
    "rows": mc.Ordered((2, 2)),
    "weights": mc.Simplex(4),
    "moves": mc.Simplex((2, 3)),
}


@dataclasses.dataclass(frozen=True, slots=True)
class Declared(mc.Model):
    declared: dict

    def parameters(self):
        return self.declared

    def log_likelihood(self, p):
        return 0.0


EVERYTHING = Declared(CONSTRAINTS)


@given(st.sampled_from(list(CONSTRAINTS)), st.integers(0, 2**32))
def test_the_jacobian_is_the_numerical_determinant_and_the_map_inverts(name, seed):
    layout = Declared({name: CONSTRAINTS[name]}).parameter_layout
    x = np.random.default_rng(seed).normal(0, 1.5, layout.dim)

    def free_entries(x):
        (value,), _ = layout.constrain(x)
        return np.ravel(value[..., :-1] if isinstance(CONSTRAINTS[name], mc.Simplex) else value)

    slopes = [(free_entries(x + h) - free_entries(x - h)) / 2e-6 for h in 1e-6 * np.eye(len(x))]
    p, log_jacobian = layout.constrain(x)
    assert log_jacobian == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-5)
    np.testing.assert_allclose(layout.unconstrain(p), x, atol=1e-10)


def test_compiled_constraints_give_what_python_gives():
    layout = EVERYTHING.parameter_layout
    draws = np.random.default_rng(1).normal(0, 2, (2, 3, EVERYTHING.dim))
    values, (p, log_jacobian) = constrained(EVERYTHING, draws), layout.constrain(draws[1, 2])
    for name, constraint in CONSTRAINTS.items():
        assert values[name].shape == (2, 3, *constraint.shape)
        np.testing.assert_allclose(values[name][1, 2], p[name], rtol=1e-13)
    assert isinstance(p.share, float)
    assert compiled(EVERYTHING.log_density, draws[1, 2]) == pytest.approx(log_jacobian, rel=1e-13)
    assert pickle.loads(pickle.dumps(p)).scale == p.scale


@pytest.mark.parametrize("name", ["scale", "share", "above", "cuts", "weights"])
@pytest.mark.parametrize("far", [-2000.0, 2000.0])
def test_a_value_that_rounds_onto_an_edge_has_no_density(name, far):
    model = Declared({name: CONSTRAINTS[name]})
    with np.errstate(all="ignore"):
        assert model.log_density(np.full(model.dim, far)) == -np.inf


def test_the_parts_of_the_density():
    x, tau = [1.0, 0.5, 0.1, 0.2, 0.3], math.exp(0.5)
    z = np.array(x[2:])
    prior = stats.norm(0, 5).logpdf(1) + stats.halfcauchy(0, 5).logpdf(tau) + 0.5
    prior += stats.norm.logpdf(z).sum()
    likelihood = stats.norm(1 + tau * z, SCHOOLS.sigma).logpdf(SCHOOLS.y).sum()
    assert SCHOOLS.log_parts(x) == pytest.approx((prior, likelihood), rel=1e-13)
    assert compiled(SCHOOLS.log_density, np.array(x)) == pytest.approx(prior + likelihood)
    assert (SCHOOLS.dim, SCHOOLS.parameter_layout.indices("z").tolist()) == (5, [2, 3, 4])
    assert (SCHOOLS.proper_prior, EVERYTHING.proper_prior) == (True, False)
    assert (overrides(SCHOOLS, "simulate"), overrides(EVERYTHING, "simulate")) == (True, False)


class Bounded(mc.Model):
    def __init__(self, high, n):
        self.high, self.n = high, n

    def parameters(self):
        return {"a": mc.Interval(0, self.high, self.n), "b": mc.Positive()}

    def log_likelihood(self, p):
        return -p.a * p.b


def test_the_layout_follows_the_fields_and_a_new_size_compiles_nothing(monkeypatch):
    model = Bounded(2.0, 20)
    compiled(model.log_density, np.ones(21))
    monkeypatch.setattr(program, "planned", None)
    model.high, model.n = 4.0, 30
    assert compiled(model.log_density, np.zeros(31)) == pytest.approx(-2.0 * 30)


def test_derived_pointwise_and_simulated_values():
    draws = np.tile([1.0, 0.0, 1.0, 2.0, 3.0], (2, 5000, 1))
    assert per_draw(SCHOOLS, SCHOOLS.derived, draws)["theta"][1, 7].tolist() == [2, 3, 4]
    assert per_draw(EVERYTHING, EVERYTHING.derived, np.zeros((1, EVERYTHING.dim))) == {}
    terms = per_draw(SCHOOLS, SCHOOLS.log_likelihood, draws)[0, 0]
    np.testing.assert_allclose(terms, stats.norm([2, 3, 4], SCHOOLS.sigma).logpdf(SCHOOLS.y))
    new = per_draw(SCHOOLS, SCHOOLS.simulate, draws, seed=1)
    assert stats.kstest(((new - [2, 3, 4]) / SCHOOLS.sigma).ravel(), "norm").pvalue > 0.001
    np.testing.assert_array_equal(new, per_draw(SCHOOLS, SCHOOLS.simulate, draws, seed=1))
    assert not np.any(new == per_draw(SCHOOLS, SCHOOLS.simulate, draws, seed=2))


class WithScipy(mc.Model):
    def parameters(self):
        return {"rate": mc.Positive()}

    def log_likelihood(self, p):
        return stats.poisson.logpmf([2, 4], p["rate"])

    def simulate(self, p, rng):
        return {"counts": stats.poisson.rvs(p.rate, size=2, random_state=rng)}


def test_methods_that_do_not_compile_still_run():
    model = WithScipy()
    assert compiled(model.log_density, np.zeros(1)) == pytest.approx(-2 - math.log(48))
    with pytest.warns(mc.InterpreterWarning, match="poisson.rvs"):
        counts = per_draw(model, model.simulate, np.ones((500, 1)), seed=1)["counts"]
    assert counts.dtype == int
    assert counts.mean() == pytest.approx(math.e, abs=4 * math.sqrt(math.e / 1000))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"scales": [1, 2]}, r"scales must be shaped \(11,\), but its shape is \(2,\)"),
        ({"scal": 1}, "no parameter 'scal'. It has 'real', 'scale'"),
        ({"real": 0}, "no value for 'scale'"),
        ({"scale": 0}, "scale must be positive"),
        ({"scale": np.nan}, "scale must be finite"),
        ({"share": 3}, "share must be strictly between -1.0 and 3.0"),
        ({"below": [-2, 0]}, "below must be strictly between -inf and -1.0"),
        ({"cuts": [1, 2, 2, 3]}, "cuts must be strictly increasing"),
        ({"weights": [0.2] * 4}, "weights must be positive, and add up to 1"),
    ],
)
def test_bad_values_are_named(values, message):
    with pytest.raises(ValueError, match=message):
        EVERYTHING.parameter_layout.unconstrain(values)


def test_values_that_are_left_out_may_come_from_a_vector():
    x = SCHOOLS.parameter_layout.unconstrain({"tau": 1, "z": 2}, rest=np.full(5, 7))
    assert x.tolist() == [7, 0, 2, 2, 2]


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: {"a": mc.Real}, "'a' must be declared by a call"),
        (lambda: {"lambda": mc.Real()}, "named 'lambda'"),
        (lambda: None, "must return a dict"),
        (lambda: {"a": mc.Real(2.5)}, "shape of Real"),
        (lambda: {"a": mc.Real(2, dims=("i", "j"))}, "dims must name each axis"),
        (lambda: {"a": mc.Interval(1, 1)}, "low < high"),
        (lambda: {"a": mc.Interval([0, 1], 2)}, r"Pass shape=\(2,\)"),
        (lambda: {"a": mc.Simplex(1)}, "2 or more"),
    ],
)
def test_bad_declarations_are_explained(declare, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Declared(declare()).log_density([0.0])


def test_mistakes_in_methods_are_explained():
    class Typo(EightSchools):
        def log_prior(self, p):
            return p.tua

    class Unsummed(EightSchools):
        def log_prior(self, p):
            return -(p.z**2)

    class Silent(EightSchools):
        def log_likelihood(self, p):
            pass

    mistakes = {
        Typo: "no parameter 'tua'. There are: mu, tau, z",
        Unsummed: "log_prior must return one number",
        Silent: "Silent.log_likelihood returned None",
    }
    for cls, message in mistakes.items():
        with pytest.raises((AttributeError, TypeError, ValueError), match=message):
            compiled(cls(SCHOOLS.y, SCHOOLS.sigma).log_density, np.zeros(5), like=0.0)


def test_a_gap_in_the_data_is_named():
    check_data(SCHOOLS, np.zeros(5))
    with pytest.raises(ValueError, match=r"EightSchools.sigma\[1\] is NaN"):
        check_data(attrs.evolve(SCHOOLS, sigma=np.array([1, np.nan, 1])), np.zeros(5))


def test_axes_get_their_labels():
    class Labelled(EightSchools):
        def coords(self):
            return {"school": ["A", "B", "C"]}

    dims, coords = axis_labels(Labelled(SCHOOLS.y, SCHOOLS.sigma))
    assert (dims, coords["school"].tolist()) == ({"z": ["school"]}, ["A", "B", "C"])
    with pytest.raises(ValueError, match="'school' has length 2 in z, but 3 in coords"):
        axis_labels(Labelled(np.ones(2), np.ones(2)))


def test_a_gradient_is_not_inherited_past_a_new_prior():
    class ByHand(Bounded):
        def gradient(self, x):
            return np.zeros(len(x))

    class Changed(ByHand):
        def log_prior(self, p):
            return -p.b

    assert ByHand.gradient is not mc.Target.gradient
    assert Changed.gradient is mc.Target.gradient


@attrs.frozen
class Sparing(mc.Model):
    design: np.ndarray
    table: np.ndarray

    def parameters(self):
        return {"place": mc.Real(), "slopes": mc.Real(self.design.shape[1])}

    def log_prior(self, p):
        return mc.logpdf.uniform(p.place, 0, 2)

    def log_likelihood(self, p):
        height = np.sqrt(p.place) if self.table is None else self.table[int(p.place)]
        return height + self.design @ p.slopes


@pytest.mark.parametrize("table", [None, np.array([3.0, 1.0])])
def test_a_parameter_may_be_empty_and_a_zero_prior_hides_the_likelihood(table):
    model = Sparing(np.zeros((20, 0)), table)
    for place, parts in (1.0, [-math.log(2), 20]), (-9.0, [-np.inf, 0]):
        np.testing.assert_allclose(compiled(model.log_parts, np.array([place])), parts)
