"""Random words, and the uniform and normal numbers made from them, in compiled code.

The generator is xoshiro256++, of Blackman and Vigna (2021), "Scrambled linear pseudorandom
number generators". It has no multiplication, so that many streams step together in one vector.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, direct, ir, scalars
from mcframe.core.compiler.elementary import apply, bits, from_bits
from mcframe.core.compiler.elementary.arithmetic import BIAS, FRACTION_BITS, fma, polynomial
from mcframe.core.compiler.library.products import rolled
from mcframe.core.compiler.scalars import select, shift_in_zeros

Words = tuple[Any, Any, Any, Any]
_ONE = BIAS << FRACTION_BITS


def stream_key(seed: int, purpose: int = 0) -> tuple[int, ...]:
    """What, with an index, starts a stream. Keys for different purposes are independent."""
    words = np.random.SeedSequence(seed, spawn_key=(purpose,)).generate_state(4, np.uint64)
    return tuple(words.view(np.int64).tolist())


def _signed(word: int) -> int:
    return word - 2**64


@direct
def seed_words(key: Any, index: Any) -> Words:
    """Each word is the index-th output of a SplitMix64 (Steele, Lea and Flood 2014)."""

    def mixed(z: Any) -> Any:
        z = z + (index + 1) * _signed(0x9E3779B97F4A7C15)
        z = (z ^ shift_in_zeros(z, 30)) * _signed(0xBF58476D1CE4E5B9)
        z = (z ^ shift_in_zeros(z, 27)) * _signed(0x94D049BB133111EB)
        return z ^ shift_in_zeros(z, 31)

    a, b, c, d = map(mixed, key)
    return a, b, c, d


def _rotated(word: Any, places: int) -> Any:
    return (word << places) | shift_in_zeros(word, 64 - places)


@direct
def next_word(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Words]:
    """64 random bits, and the generator's next state."""
    word = _rotated(a + d, 23) + a
    c, d = c ^ a, d ^ b
    return word, (a ^ d, b ^ c, c ^ (b << 17), _rotated(d, 45))


@direct
def unit_interval(word: Any) -> Any:
    """The top 52 bits as the middle of one of 2**52 equal parts of (0, 1): never 0 or 1."""
    return from_bits(shift_in_zeros(word, 12) | _ONE) - (1 - 2.0**-53)


# Taylor series, good to 1e-15 on the intervals where they are used.
_SINE = [(-1) ** k * (math.pi / 2) ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(8)]
_COSINE = [(-1) ** k * (math.pi / 2) ** (2 * k) / math.factorial(2 * k) for k in range(8)]
_ARTANH = [-4 / (2 * k + 1) for k in range(9)]
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))


def _minus_twice_log(u: Any) -> Any:
    """Half the work of `log`, which must serve every float and round well."""
    shifted = bits(u) + (_ONE - _ROOT_HALF)
    exponent = from_bits(shift_in_zeros(shifted, FRACTION_BITS) | bits(2.0**52)) - (2.0**52 + BIAS)
    mantissa = from_bits((shifted & (2**FRACTION_BITS - 1)) + _ROOT_HALF)
    s = (mantissa - 1) / (mantissa + 1)
    return fma(s, polynomial(s * s, _ARTANH), exponent * (-2 * math.log(2)))


def normal_pair(first: Any, second: Any) -> tuple[Any, Any]:
    """Two normals from two words, by Box and Muller (1958), with no branch or table.

    The angle falls in the quarter circle about 0, and two spare bits choose among the quarters.
    """
    radius = apply("sqrt", _minus_twice_log(unit_interval(first)))
    radius = from_bits(bits(radius) | (second << 63))
    turn = from_bits(shift_in_zeros(second, 12) | _ONE) - 1.5
    sine, cosine = turn * polynomial(turn * turn, _SINE), polynomial(turn * turn, _COSINE)
    swap = (second << 62) < 0
    return radius * select(swap, sine, cosine), radius * select(swap, cosine, sine)


@direct
def fill_normals(words: Any, out: Any) -> None:
    """Fill (row, lane), with an even number of rows, from the streams' words in (4, lane).

    The bits come first and the normals after, so that the second pass vectorises even for a
    single lane. A stream gives the same numbers however many lanes run beside it.
    """
    pairs, lanes = out.shape[0] // 2, out.shape[1]
    lanes = rolled(lanes) if lanes != 1 else lanes
    drawn = [arrays.empty((pairs, out.shape[1]), int) for _ in range(2)]
    for pair, lane in arrays.indices((pairs, lanes)):
        state = tuple(words.at(i, lane) for i in range(4))
        for half in drawn:
            word, state = next_word(*state)
            half.put((pair, lane), word)
        for i, word in enumerate(state):
            words.put((i, lane), word)
    ir.emit("label", ir.Label())  # keeps the two loops from being fused
    for pair, lane in arrays.indices((pairs, lanes)):
        for i, normal in enumerate(normal_pair(*(half.at(pair, lane) for half in drawn))):
            out.put((2 * pair + i, lane), normal)


@direct
def fill_words(words: Any, out: Any) -> None:
    """The first pass of `fill_normals` for one stream, to be taken a few words at a time."""
    state = tuple(words.at(i, 0) for i in range(4))
    for i in range(scalars.specialise(out.shape[0])):
        word, state = next_word(*state)
        out.put((i,), word)
    for i, word in enumerate(state):
        words.put((i, 0), word)


@direct
def to_normals(drawn: Any, out: Any) -> None:
    """The second pass, on a vector of an even number of words."""
    for (pair,) in arrays.indices((out.shape[0] // 2,)):
        for i, normal in enumerate(normal_pair(drawn.at(2 * pair), drawn.at(2 * pair + 1))):
            out.put((2 * pair + i,), normal)
