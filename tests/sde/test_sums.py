import functools
import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mcframe.analysis import Moments
from mcframe.sde.estimates.sums import joined, sums_of


@given(st.sampled_from([1, 64]), st.integers(0, 9), st.sets(st.integers(1, 39)), st.integers(1, 3))
def test_sums_are_right_and_have_the_same_bits_however_they_are_cut(lanes, first, cuts, width):
    samples = np.random.default_rng(0).exponential(size=(40 * lanes - lanes // 2, width)) + 1e3
    parts = [
        sums_of(samples[a * lanes : b * lanes], first + a, lanes, with_tail=True)
        for a, b in itertools.pairwise(sorted({0, *cuts, 40}))
    ]
    cut, whole = functools.reduce(joined, parts), sums_of(samples, first, lanes, with_tail=True)
    assert all(np.array_equal(cut[name], whole[name]) for name in whole)
    powers = [((samples - samples.mean(0)) ** n).sum(0) for n in (2, 3, 4)]
    exact = [np.full(width, len(samples)), samples.mean(0), *powers, samples.min(0), samples.max(0)]
    np.testing.assert_allclose(Moments.of_blocks(cut["table"]).table, exact, rtol=1e-9)
    assert np.array_equal(cut["largest"], np.sort(samples.max(1))[-len(cut["largest"]) :])
