"""The generator's words and normals: known answers, moments, tails and independence."""

import math

import numpy as np
import pytest
from scipy import stats

from mcframe.core.compiler import Program
from mcframe.core.random import Stream, fill_normals, stream_key
from mcframe.core.state import State

MASK = 2**64 - 1
ALARM = 1e-5


def xoshiro256_plus_plus(s):
    def rotated(x, k):
        return (x << k | x >> 64 - k) & MASK

    while True:
        yield (rotated((s[0] + s[3]) & MASK, 23) + s[0]) & MASK
        t = s[1] << 17 & MASK
        s[2] ^= s[0]
        s[3] ^= s[1]
        s[1] ^= s[2]
        s[0] ^= s[3]
        s[2] ^= t
        s[3] = rotated(s[3], 45)


def _words(out, rng):
    for i in range(len(out.value)):
        out.value[i] = rng.word()


@pytest.mark.parametrize("start", [(1, 2, 3, 4), stream_key(5)])
def test_words_are_xoshiro256_plus_plus(start):
    out, rng = State(value=np.zeros(1000, int)), Stream.unseeded()
    rng.a, rng.b, rng.c, rng.d = start
    Program(_words, out, rng)()
    reference = xoshiro256_plus_plus([word & MASK for word in start])
    assert out.value.view(np.uint64).tolist() == [next(reference) for _ in range(1000)]


def _lanes(state):
    fill_normals(state.words, state.out)


def normals_in_lanes(words, rows=64):
    state = State(words=words, out=np.zeros((rows, words.shape[1])))
    Program(_lanes, state)()
    return state.out


def test_a_stream_gives_the_same_normals_in_one_lane_and_among_many():
    words = np.array([stream_key(seed) for seed in range(37)]).T
    together = normals_in_lanes(words)
    for lane in (0, 17, 36):
        assert np.array_equal(normals_in_lanes(words[:, [lane]])[:, 0], together[:, lane])


def test_normals_are_box_and_mullers_to_rounding():
    key = stream_key(3)
    pairs = normals_in_lanes(np.array([key]).T).reshape(-1, 2)
    reference = xoshiro256_plus_plus([word & MASK for word in key])
    for pair in pairs:
        u, turn = ((next(reference) >> 12) / 2**52 for _ in range(2))
        angle, radius = (turn - 0.5) * math.pi / 2, math.sqrt(-2 * math.log(u + 2.0**-53))
        expected = radius * np.abs([math.sin(angle), math.cos(angle)])
        np.testing.assert_allclose(np.sort(np.abs(pair)), np.sort(expected), 1e-12)


def _tally(out, rng, key, count):
    rng.restart(key, 0)
    for _ in range(count):
        z = rng.standard_normal()
        out.bins[min(max(math.floor(4 * z) + 21, 0), 41)] += 1
        out.powers += np.array([z, z**2, z**3, z**4])


def test_a_hundred_million_normals_have_the_right_moments_and_tails():
    out, count = State(bins=np.zeros(42, int), powers=np.zeros(4)), 10**8
    Program(_tally, out, Stream.unseeded(), stream_key(1), count)()
    errors = (out.powers / count - [0, 1, 0, 3]) / np.sqrt(np.array([1, 2, 15, 96]) / count)
    assert np.abs(errors).max() < 4.5
    expected = count * np.diff([0, *stats.norm.cdf(np.arange(-20, 21) / 4), 1])
    assert stats.chisquare(out.bins, expected).pvalue > ALARM
    for sd in (3, 4, 5):
        beyond = out.bins[: 21 - 4 * sd].sum() + out.bins[21 + 4 * sd :].sum()
        mean = 2 * count * stats.norm.sf(sd)
        assert abs(beyond - mean) < 4.5 * math.sqrt(mean)


def _streams(out, rng, keys, indices):
    for i in range(len(indices)):
        rng.restart((keys[i, 0], keys[i, 1], keys[i, 2], keys[i, 3]), indices[i])
        out.uniforms[i] = rng.random(out.uniforms.shape[1])
        out.normals[i] = rng.standard_normal(out.uniforms.shape[1])


def streams(keys, indices, length):
    """Each stream's uniforms, and its normals turned into uniforms."""
    fields = {name: np.zeros((len(indices), length)) for name in ("uniforms", "normals")}
    out = State.wrapping(fields, free_axes=2)
    Program(_streams, out, Stream.unseeded(), np.array(keys), np.array(indices))()
    return out.uniforms, stats.norm.cdf(out.normals)


def assert_independent_uniforms(first, second):
    cells = np.bincount((16 * first).astype(int) * 16 + (16 * second).astype(int), minlength=256)
    assert stats.chisquare(cells).pvalue > ALARM
    assert abs(np.corrcoef(first, second)[0, 1]) < 4.5 / math.sqrt(len(first))


def test_a_streams_numbers_are_independent_within_pairs_and_across_them():
    for (values,) in streams([stream_key(2)], [0], 2**21):
        for lag in (1, 2, 3, 16, 128):
            blocks = values[: len(values) // (2 * lag) * 2 * lag].reshape(-1, 2, lag)
            assert_independent_uniforms(blocks[:, 0].ravel(), blocks[:, 1].ravel())
            assert_independent_uniforms(blocks[:-1, 1].ravel(), blocks[1:, 0].ravel())


@pytest.mark.parametrize("adjacent", ["indices", "seeds", "purposes"])
def test_neighbouring_streams_are_independent_from_their_first_number(adjacent):
    count = 20_000
    if adjacent == "indices":
        keys, indices = [stream_key(0)] * count, range(count)
    else:
        pairs = [(i, 0) if adjacent == "seeds" else divmod(i, 2) for i in range(count)]
        keys, indices = [stream_key(*pair) for pair in pairs], [0] * count
    for values in streams(keys, indices, 4):
        assert len(np.unique(values)) == values.size
        for column in values.T:
            assert_independent_uniforms(column[::2], column[1::2])
        assert_independent_uniforms(values[:, 0], values[:, 1])
