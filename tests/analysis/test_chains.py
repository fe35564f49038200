import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from mcframe.analysis import asymptotic_variance, autocorrelation, ess, estimate, estimate_chains
from mcframe.core.errors import ReliabilityWarning

METHODS = ["truncated", "batch_means", "spectral"]


def test_fixed_sizes_follow_the_textbook_conventions():
    # estimateBM and estimateSV of MonteCarloMarkovKernels.jl
    x = ([-3, -3, 2, 3, 2, 1, 2, 7, 7, 4, 0] * 5)[:54]
    assert asymptotic_variance(x, "batch_means", size=7) == pytest.approx(8.08843537415)
    assert asymptotic_variance(x, "spectral", size=7) == pytest.approx(10.945507726)


@pytest.mark.parametrize(("shape", "lags"), [((3, 50), 49), ((3, 2001), 40), ((2, 3000), 700)])
def test_autocorrelation_is_its_definition(ar1, shape, lags):
    x = ar1(0.7, *shape)
    y = x - x.mean()
    direct = np.array([np.sum(y[:, k:] * y[:, : shape[1] - k]) for k in range(lags + 1)])
    assert autocorrelation(x, lags) == pytest.approx(direct / direct[0], abs=1e-12)
    assert autocorrelation(x, [5, 1]) == pytest.approx(direct[[5, 1]] / direct[0])
    assert autocorrelation(np.stack([x, -x], axis=-1)).shape == (shape[1], 2)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("phi", [-0.95, -0.5, 0, 0.9, 0.99])
def test_asymptotic_variance_of_ar1(ar1, phi, method):
    x = ar1(phi, 4, 250_000)
    noise = np.sqrt(2 / estimate(x, method=method).dof)
    assert noise < 0.11
    exact = (1 + phi) / (1 - phi)
    assert asymptotic_variance(x, method) == pytest.approx(exact, rel=4 * noise)
    assert ess(x, method) == pytest.approx(x.size / exact, rel=4 * noise)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-20, 0), (1e-200, 0), (1e200, 0), (1, 1e9)])
def test_ess_has_no_units(ar1, method, scale, shift):
    x = ar1(0.8, 2, 5000)
    assert ess(scale * x + shift, method) == pytest.approx(ess(x, method), rel=1e-5)


@pytest.mark.parametrize(("process", "chains"), [("ar1", 1), ("switching", 4)])
def test_intervals_cover_on_slow_chains(ar1, rng, process, chains):
    """Both have an autocorrelation time near 150. The band is 3 standard errors wide each way."""
    draws, repeats, covered = 30_000 // chains, 2000, 0
    for _ in range(repeats):
        if process == "ar1":
            x = ar1(149 / 151, chains, draws)
        else:
            flips = rng.random((chains, draws)) < 1 / 163
            flips[:, 0] = rng.random(chains) < 0.5
            x = 7 * np.logical_xor.accumulate(flips, axis=1) + rng.uniform(-5, -2, flips.shape)
        low, high = estimate(x, quiet=True).interval()
        covered += low < 0 < high
    assert 0.935 <= covered / repeats <= 0.965


def test_variance_of_ar1(ar1):
    found = estimate(3 * ar1(0.8, 4, 50_000), statistic="variance")
    assert found.stderr == pytest.approx(9 * np.sqrt(2 * 1.64 / 0.36 / 200_000), rel=0.1)
    assert abs(found.value - 9) < 4 * found.stderr


def test_quantiles_of_repeated_normals(rng):
    levels = np.array([0.05, 0.5, 0.9])
    x = np.repeat(rng.standard_normal((4, 50_000)), 3, axis=1)
    found, exact = estimate(x, quantile=levels), stats.norm.ppf(levels)
    stderr = np.sqrt(levels * (1 - levels) / 200_000) / stats.norm.pdf(exact)
    assert np.array_equal(found.value, np.quantile(x, levels, method="inverted_cdf"))
    assert found.stderr == pytest.approx(stderr, rel=0.2)
    assert np.all(abs(found.value - exact) < 4 * stderr)


def test_axes_are_chain_then_level_then_quantity(rng):
    x = rng.standard_normal((2, 1000, 4))
    found = estimate(x, quantile=[0.2, 0.5, 0.8], per_chain=True)
    assert found.value.shape == (2, 3, 4)
    assert found[1, 2, 3] == estimate(x[1, :, 3], quantile=0.8)


def test_any_kind_of_array_gives_the_same(rng):
    hits = rng.random(1000) < 0.3
    clean = estimate(hits.astype(float))
    for same in [hits, hits.tolist(), hits.astype("uint8"), hits.astype("float32"), [hits]]:
        assert estimate(same) == clean
    assert estimate(pd.Series(hits, index=range(5, 1005), dtype="Int64")) == clean
    assert estimate(pd.DataFrame({"a": hits, "b": 2.0 * hits}))[0] == clean


def test_a_tall_array_is_many_chains_only_on_request(ar1):
    x = ar1(0.8, 1024, 100)
    with pytest.raises(ValueError, match=r"1,024 chains of 100 draws.*values\[None\]"):
        estimate(x)
    between = x.mean(axis=1).std(ddof=1) / 32
    assert estimate_chains(x).stderr == pytest.approx(between, rel=0.1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ess([[1, 2, 3], [4, np.nan, 6]]), r"values\[1, 1\] is nan"),
        (lambda: ess([1, 2, np.inf]), r"values\[2\] is inf"),
        (lambda: ess(np.ma.masked_equal([1, 2, 3], 2)), r"values\[1\] is nan"),
        (lambda: ess([[1, 2, 3], [4]]), "rows of one length"),
        (lambda: ess([]), "array of draws"),
        (lambda: ess([1j, 2]), "real numbers"),
        (lambda: ess([1, 2], "geyer"), "batch_means"),
        (lambda: ess([1, 2], size=1), "size needs method"),
        (lambda: ess([1, 2, 3, 4], "batch_means", size=3), "2 at most"),
        (lambda: ess([1, 2], "spectral", size=0.5), "whole number"),
        (lambda: estimate([1, 2], quantile=95), "between 0 and 1"),
        (lambda: estimate([1, 2], statistic="median"), "quantile=0.5"),
        (lambda: estimate([1, 2], statistic="variance", quantile=0.5), "not for both"),
        (lambda: estimate_chains([1, 2]), r"\(chain, draw"),
        (lambda: autocorrelation([1, 2, 3], 3), "from 0 to 2"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("options", [{}, {"statistic": "variance"}, {"quantile": 0.5}])
def test_a_frozen_chain_has_no_error_bar(rng, options):
    x = rng.standard_normal((4, 500))
    x[2] = 0.1
    for values, name in [(x, "Chain 2"), (x[2], "Chain 0")]:
        with pytest.warns(ReliabilityWarning, match=f"{name} stayed at one value"):
            found = estimate(values, **options)
        assert np.isnan([found.stderr, found.ess, *found.interval()]).all()
        assert not found.reliable


@pytest.mark.parametrize("function", [ess, asymptotic_variance, autocorrelation])
def test_a_constant_series_gives_nan(function):
    with pytest.warns(ReliabilityWarning, match="stayed at one value"):
        assert np.isnan(function([0.1] * 50)).all()


def test_a_chain_without_hits_is_not_frozen():
    hits = np.zeros((4, 1000))
    hits[:3, 300] = 1
    with pytest.warns(ReliabilityWarning, match="rare event"):
        low, high = estimate(hits).interval()
    assert 0 < low < 3 / 4000 < high


@pytest.mark.parametrize("method", METHODS)
def test_chains_that_disagree_are_flagged(rng, method):
    x = rng.standard_normal((4, 5000)) + [[0], [0], [7], [7]]
    with pytest.warns(ReliabilityWarning, match="disagree"):
        found = estimate(x, method=method)
    assert found.stderr > 1
    assert not estimate(x, method=method, statistic="variance", quiet=True).reliable


def test_chains_that_disagree_count_as_one_draw_each(rng):
    x = 1e-3 * rng.standard_normal((4, 4096)) + [[0], [1], [3], [7]]
    exact = stats.ttest_1samp([0, 1, 3, 7], 0).confidence_interval()
    assert estimate(x, quiet=True).interval() == pytest.approx(tuple(exact), rel=1e-3)


def test_a_small_ess_warns_once_and_names_the_component(ar1):
    x = np.stack([ar1(phi, 1, 1000) for phi in (0, 0.995, 0.995)], axis=-1)
    with pytest.warns(ReliabilityWarning, match=r"\[1\] \(and 1 more\): An ESS") as caught:
        assert not estimate(x).reliable
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    arrays(int, st.tuples(st.integers(1, 4), st.integers(1, 130)), elements=st.integers(-3, 3)),
    st.sampled_from(METHODS),
    st.sampled_from([{}, {"statistic": "variance"}, {"quantile": 0.9}]),
)
def test_any_series_gives_a_positive_ess_or_is_unreliable(x, method, options):
    found = estimate_chains(x, method=method, quiet=True, **options)
    if np.isnan(found.ess):
        assert not found.reliable
    else:
        low, high = found.interval()
        assert found.ess > 0
        assert low <= found.value <= high
