"""Any class and any container give the clean result; anything else names its cause."""

import dataclasses
import math
import pickle

import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import mcframe as mc
from mcframe.sde import models

T = np.arange(200.0)
X = np.round(50 + np.convolve(np.random.default_rng(1).normal(0, 9, 204), [0.3] * 5, "valid"))


class Coefficients:
    __slots__ = ()

    def drift(self, t, x):
        return self.rate * (self.mean - x)

    def diffusion(self, t, x):
        return self.sigma


@attrs.frozen
class Validated(Coefficients, mc.SDE):
    rate: float = attrs.field(validator=attrs.validators.gt(0))
    mean: float = attrs.field(converter=float)
    sigma: float = attrs.field(validator=attrs.validators.gt(0))
    label: str = "depth"
    order: int = 1


@dataclasses.dataclass
class Derived(Coefficients, mc.SDE):
    rate: float
    mean: float
    variance: float

    def __post_init__(self):
        self.sigma = math.sqrt(self.variance)


class Plain(Coefficients, mc.SDE):
    def __init__(self, rate, mean, sigma):
        self.rate, self.mean, self.sigma = rate, mean, sigma


class Renaming(Coefficients, mc.SDE):
    def __init__(self, settings):
        self.rate, self.mean, self.sigma = settings


@attrs.frozen
class Redundant(mc.SDE):
    a: float = 1.0
    b: float = 1.0
    sigma: float = 1.0
    unused: float = 1.0

    def drift(self, t, x):
        return self.a * self.b * (50 - x)

    def diffusion(self, t, x):
        return self.sigma * math.sqrt(x)


def euler(t, x, sde=Validated(1, 0, 1), **options):  # noqa: B008
    return mc.fit(sde, t, x, method="euler", **options)


def regression(pieces):
    """Euler's estimate of (rate, mean, sigma), from (t, x) for each path."""
    dt, dx, x = np.concatenate([[np.diff(t), np.diff(x), x[:-1]] for t, x in pieces], axis=1)
    slope, intercept = np.polyfit(x, dx / dt, 1, w=np.sqrt(dt))
    sigma = np.sqrt(np.mean((dx - (intercept + slope * x) * dt) ** 2 / dt))
    return pytest.approx([-slope, -intercept / slope, sigma], rel=1e-6)


def estimates(fitted):
    return [fitted.sde.rate, fitted.sde.mean, fitted.sde.sigma]


@pytest.mark.parametrize(
    "sde", [Validated(1, 0, 1), Derived(1, 0, 1), Plain(1, 0, 1), Renaming((1, 0, 1))]
)
def test_any_kind_of_class_is_fitted_and_left_as_it_was(sde):
    fitted = euler(T, X, sde)
    assert estimates(fitted) == regression([(T, X)])
    assert type(fitted.sde) is type(sde)
    assert len(fitted.labels) == 3
    assert fitted.stderr["rate"] == pytest.approx(fitted.sde.sigma / X[:-1].std() / 199**0.5, 1e-3)
    assert (sde.rate, sde.mean, sde.sigma) == (1, 0, 1)


def test_a_method_that_cant_be_compiled_is_fitted_with_one_warning():
    class Foreign(Plain):
        def diffusion(self, t, x):
            return self.sigma * float(format(1.0))

    with pytest.warns(mc.InterpreterWarning) as caught:
        assert estimates(euler(T[:30], X[:30], Foreign(1, 40, 5))) == regression([(T[:30], X[:30])])
    assert len(caught) == 1


def test_containers_and_dates_give_the_clean_result():
    days = pd.date_range("2020-01-01", periods=200)
    for fitted in (
        euler(range(200), [int(v) for v in X]),
        euler(pd.Series(T), pd.DataFrame({"depth": X})),
        euler(days, X.astype(np.float32), time_unit="day"),
        euler(None, pd.Series(X, days), time_unit="D"),
        euler(T, X[None]),
    ):
        assert estimates(fitted) == regression([(T, X)])


@settings(max_examples=15, deadline=None)
@given(st.sets(st.integers(0, 199), max_size=60))
def test_missing_values_are_gaps(missing):
    kept = np.array([i not in missing for i in range(200)])
    x = [value if keep else None for value, keep in zip(X, kept, strict=True)]
    assert estimates(euler(T, x)) == regression([(T[kept], X[kept])])


def test_many_paths_are_pooled_and_never_joined():
    paths = X.reshape(4, 50)
    assert estimates(euler(T[:50], paths)) == regression([(T[:50], x) for x in paths])
    pieces = [(T[:70], X[:70]), (2 * T[:130], X[70:])]
    assert estimates(euler(*zip(*pieces, strict=True))) == regression(pieces)
    assert estimates(euler(None, [pd.Series(x, t) for t, x in pieces])) == regression(pieces)


def test_partly_missing_rows_are_left_out_with_a_warning():
    x = X.reshape(2, 100).T.copy()
    x[7, 1], kept = np.nan, np.arange(100) != 7
    with pytest.warns(mc.McframeWarning, match="missing in 1 of the rows"):
        fitted = euler(T[:100], x)
    assert estimates(fitted) == regression([(T[:100][kept], column[kept]) for column in x.T])
    x[:, 1] = np.nan
    with pytest.raises(ValueError, match="never observed, use ParticleFilter"):
        euler(T[:100], x)


def test_a_fit_can_be_pickled():
    fitted = pickle.loads(pickle.dumps(euler(T, X)))
    assert stats.describe(fitted.residuals).nobs == fitted.transitions == 199


def changed(row, value):
    return np.where(row == T, value, X)


@pytest.mark.parametrize(
    ("sde", "x", "options", "message"),
    [
        (Redundant(), X, {"free": ["a", "b", "sigma"]}, "can't tell a and b apart"),
        (Redundant(), X, {"free": ["a", "unused"]}, "say nothing of unused"),
        (
            Redundant(),
            changed(9, -1),
            {"free": "a"},
            r"from row 9 \(x = -1.0\).*outside the domain",
        ),
        (
            Redundant(),
            changed(0, -1),
            {"free": "a"},
            r"from row 0 \(x = -1.0\).*outside the domain",
        ),
        (Redundant(), changed(199, -1), {"free": "a"}, "row 199 .* ends outside the domain"),
        (Redundant(), changed(9, 0), {"free": "a"}, "from row 9 .* noise vanishes"),
        (Redundant(sigma=0), X, {"free": "a"}, "start it elsewhere"),
        (Plain(1, 0, 1), 50 * 0.9**T, {}, "didn't converge|can't tell"),
        (
            Validated(1, 0, 1),
            1.05**T + X,
            {"free": ["rate", "sigma"]},
            "didn't converge.*must be > 0",
        ),
        (models.GeometricBrownianMotion(), changed(9, -1), {"method": None}, "to row 9 .* domain"),
        (Plain(1, 0, 1), X[:-1], {}, "200 times but x has 199 rows"),
        (Plain(1, 0, 1), changed(T * (T > 2) + 0.5 * (T <= 2), np.nan), {}, "too few"),
        (Plain(1, 0, 1), np.ones((200, 200)), {}, "either axis"),
        (Plain(1, 0, 1), [X, changed(3, np.inf)], {}, "In path 1: x is infinite in row 3"),
        (Plain(1, 0, 1), X, {"free": ["speed"]}, "fields of Plain are"),
        (Plain(1, 0, 1), X, {"free": "rate", "bounds": {"mean": (0, 1)}}, "free fields are"),
        (Plain(1, 0, 1), X, {"bounds": {"mean": (1, 0)}}, "low below high"),
        (Plain(1, 0, 1), X, {"method": "exact"}, "needs a method log_transition"),
        (Plain(1, 0, 1), X, {"method": "milstein"}, "method must be"),
        (Plain, X, {}, "not a class"),
    ],
)
def test_what_cant_be_fitted_names_its_cause(sde, x, options, message):
    with pytest.raises((ValueError, TypeError, RuntimeError), match=message):
        mc.fit(sde, T, x, **{"method": "euler"} | options)
