import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from mcframe.analysis import Moments
from mcframe.core.errors import ReliabilityWarning


def table(samples):
    x = np.asarray(samples, dtype=float)
    if not len(x):
        return np.array([0, *[np.nan] * 6])
    mean = x.mean(axis=0)
    sums = [((x - mean) ** power).sum(axis=0) for power in (2, 3, 4)]
    return np.array([np.full_like(mean, len(x)), mean, *sums, x.min(axis=0), x.max(axis=0)])


def moments(samples, blocks=3):
    return Moments.of_blocks([table(part) for part in np.array_split(samples, blocks)])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(-9, 9), max_size=6), min_size=1, max_size=6).filter(any))
def test_merging_equals_pooling(blocks):
    pooled = pytest.approx(table(np.concatenate(blocks)), abs=1e-8)
    assert Moments.of_blocks([table(block) for block in blocks]).table == pooled
    first, *rest = (Moments.of_blocks([table(block)]) for block in blocks)
    assert sum(rest, first).table == pooled


def test_estimate_of_a_vector_far_from_zero(rng):
    x = 1e9 + rng.standard_normal((1000, 2, 3))
    found = moments(x).estimate(dt=0.01)
    assert found.value == pytest.approx(x.mean(axis=0), abs=1e-5)
    assert found.stderr == pytest.approx(stats.sem(x), rel=1e-5)
    assert np.all(found.ess == 1000)
    assert found.reliable
    assert found.dt == 0.01


@pytest.mark.parametrize(("value", "text"), [(0, "< 0.0037"), (1, "> 1 - 0.0037")])
def test_an_event_never_or_always_seen_gets_a_bound(value, text):
    with pytest.warns(ReliabilityWarning, match="bound"):
        found = moments(np.full(1000, value)).estimate()
    assert found.interval() == pytest.approx(stats.binomtest(1000 * value, 1000).proportion_ci())
    assert str(found).startswith(text)
    assert np.isnan(found.stderr)
    assert not found.reliable


def test_other_constants_and_single_samples_warn():
    with pytest.warns(ReliabilityWarning, match="only if nothing is random"):
        assert moments(np.full(1000, 0.1)).estimate().value == 0.1
    with pytest.warns(ReliabilityWarning, match="One sample"):
        assert np.isnan(moments([0.3]).estimate().stderr)


@pytest.mark.parametrize("expected_hits", [0.5, 3, 20, 60])
def test_intervals_for_rare_events_cover(expected_hits):
    count, coverage = 2000, 0
    chance = expected_hits / count
    for hits in range(120):
        low, high = moments(np.arange(count) < hits).estimate(quiet=True).interval()
        coverage += (low <= chance <= high) * stats.binom.pmf(hits, count, chance)
    assert coverage > 0.94


def test_only_zeros_and_ones_make_an_event():
    assert moments([0, 1, 1] * 50).estimate().event
    assert not moments([0, 0.5, 1] * 50).estimate().event


def test_heavy_tails_warn_and_light_ones_do_not(rng):
    assert moments(rng.exponential(size=10_000)).estimate().reliable
    assert moments(rng.normal(size=10)).estimate().reliable
    with pytest.warns(ReliabilityWarning, match="rests on about"):
        assert not moments(rng.lognormal(0, 4, 10_000)).estimate().reliable


def test_bad_input_is_named():
    with pytest.raises(ValueError, match=r"\(block, 7"):
        Moments.of_blocks(np.zeros((3, 6)))
    with pytest.raises(ValueError, match="no samples"):
        Moments.of_blocks(np.zeros((3, 7))).estimate()
    with pytest.raises(ValueError, match="isn't finite"):
        moments([1, np.nan, 2]).estimate()
    with pytest.raises(ValueError, match="Can't merge"):
        moments(np.ones(9)) + moments(np.ones((9, 2)))
