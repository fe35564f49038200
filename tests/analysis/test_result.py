import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from mcframe.analysis import Estimate


@pytest.mark.parametrize(
    ("value", "stderr", "text"),
    [
        (3.51234, 0.1417, "3.51 ± 0.14"),
        (3.51234, 0.0999, "3.51 ± 0.10"),
        (-0.0001, 0.25, "0.00 ± 0.25"),
        (12345.6, 234.0, "12350 ± 230"),
        (1.3537e-8, 2.1e-10, "(1.354 ± 0.021)e-08"),
        (4.2e200, 3e199, "(4.20 ± 0.30)e+200"),
        (2.5, math.nan, "2.5 ± nan"),
    ],
)
def test_prints_to_the_digits_of_the_error(value, stderr, text):
    assert str(Estimate(value, stderr, 1234.4)) == f"{text} (ESS 1,234)"


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.floats(), st.floats(min_value=0))
def test_any_numbers_print(value, stderr):
    assert "±" in repr(Estimate(value, stderr, 10))


def test_formats_and_converts():
    estimate = Estimate(np.float64(3.5), 0.14, 660)
    assert type(estimate.value) is type(estimate.ess) is float
    assert float(estimate) == 3.5
    assert f"{estimate:.3f}" == "3.500 ± 0.140 (ESS 660)"
    assert f"{estimate:>24}" == "   3.50 ± 0.14 (ESS 660)"
    assert "dt = 0.01, whose bias" in str(Estimate(3.5, 0.14, 660, dt=0.01))
    assert "unreliable" in str(Estimate(3.5, 0.14, 6, reliable=False))


def test_vectors_print_index_and_compare():
    vector = Estimate([1, 2], [0.1, math.nan], [100, 200])
    assert str(vector) == "[0] 1.00 ± 0.10 (ESS 100)\n[1] 2 ± nan (ESS 200)"
    assert vector[0] == Estimate(1, 0.1, 100)
    assert pickle.loads(pickle.dumps(vector)) == vector
    with pytest.raises(TypeError, match="Index it"):
        float(vector)


def test_interval_is_students():
    assert Estimate(1, 2, 5, dof=4).interval() == pytest.approx((1 - 5.55289, 1 + 5.55289))
    assert Estimate(0, 1, 5).interval(0.9) == pytest.approx((-1.644854, 1.644854))
    with pytest.raises(ValueError, match="such as 0.95"):
        Estimate(0, 1, 5).interval(95)


@pytest.mark.parametrize("hits", [0, 1, 7, 997, 1000])
def test_rare_events_get_the_exact_binomial_interval(hits):
    exact = stats.binomtest(hits, 1000).proportion_ci()
    estimate = Estimate(hits / 1000, math.nan, 1000, event=True)
    assert estimate.interval() == pytest.approx(tuple(exact))


def test_estimating_and_printing_import_nothing_heavy():
    script = """
import sys, numpy as np
from mcframe.analysis import Estimate, diagnose, estimate
x = np.random.default_rng(1).normal(size=(4, 500, 2))
diagnose(x)
print(estimate(x), Estimate(0, 0, 100, event=True))
assert not {"scipy.special", "scipy.stats", "arviz", "xarray", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
