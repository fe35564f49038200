"""The `rng` that compiled methods get."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.core.compiler import Deferred, arrays, calls, direct, ir
from mcframe.core.compiler.library.creation import shape_from
from mcframe.core.compiler.scalars import is_number
from mcframe.core.random.bits import fill_normals, next_word, seed_words, unit_interval
from mcframe.core.state import State

BATCH = 16  # the most normals that are taken from the buffer at a time


class Stream(State):
    """A stream of random numbers, with the methods of NumPy's `Generator` under their names.

    It works in compiled code only. A method that the interpreter runs gets a real Generator,
    seeded from the stream.
    """

    @classmethod
    def unseeded(cls, buffered: int = 128) -> Stream:
        return cls(a=0, b=0, c=0, d=0, normals=np.zeros(buffered), used=buffered)

    def restart(self, key: tuple[int, ...], index: int) -> None:
        self.a, self.b, self.c, self.d = seed_words(key, index)
        self.used = len(self.normals)

    def word(self) -> int:
        word, (self.a, self.b, self.c, self.d) = next_word(self.a, self.b, self.c, self.d)
        return word

    def for_interpreter(self) -> Deferred:
        return Deferred(_generator, (self.word(), self.word()))

    def random(self, size: Any = None) -> Any:
        return each(_uniform, self, size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return low + (high - low) * self.random(shape_for(size, low, high))

    def integers(self, low: Any, high: Any = None, size: Any = None, endpoint: bool = False) -> Any:
        if high is None:
            low, high = 0, low
        return low + each(_below, self, size, high - low + endpoint)

    def standard_normal(self, size: Any = None) -> Any:
        out = np.empty(shape_for(size))
        flat = out.reshape(-1)
        for start in range(0, len(flat), BATCH):
            count = min(BATCH, len(flat) - start)
            if self.used + count > len(self.normals):
                self._refill()
            _copy_run(flat, start, self.normals, self.used, count)
            self.used += count
        return out[()]

    def _refill(self) -> None:
        words = np.array(((self.a,), (self.b,), (self.c,), (self.d,)))
        fill_normals(words, self.normals[:, None])
        self.a, self.b, self.c, self.d = words[:, 0]
        self.used = 0

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return loc + scale * self.standard_normal(shape_for(size, loc, scale))

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return np.exp(self.normal(mean, sigma, size))

    def standard_exponential(self, size: Any = None) -> Any:
        return -np.log(self.random(size))

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return scale * self.standard_exponential(shape_for(size, scale))

    def standard_cauchy(self, size: Any = None) -> Any:
        return np.tan(math.pi * (self.random(size) - 0.5))


def _generator(*words: int) -> np.random.Generator:
    return np.random.default_rng([int(word) % 2**64 for word in words])


def _uniform(rng: Stream) -> float:
    return unit_interval(rng.word())


def _below(rng: Stream, count: int) -> int:
    """Uniform on 0 to count - 1, exactly: the incomplete last run of remainders is redrawn."""
    if count <= 0:
        raise ValueError("high must be above low")
    while True:
        word = rng.word() & (2**63 - 1)
        if word - word % count <= 2**63 - 1 - (count - 1):
            return word % count


@direct
def shape_for(size: Any, *parameters: Any) -> arrays.Shape:
    """The shape of a draw: `size`, or else that of the parameters."""
    if size is not None:
        return shape_from(size)
    return arrays.broadcast_shape((), *(arrays.as_array(value).shape for value in parameters))


@direct
def each(draw: Callable[..., Any], rng: Stream, size: Any, *parameters: Any) -> Any:
    """`draw(rng, *parameters)` for every entry, where `draw` works on numbers."""
    shape, values = shape_for(size, *parameters), map(arrays.as_operand, parameters)
    views = [v if is_number(v) else arrays.broadcast_to(v, shape) for v in values]

    def entry(*index: Any) -> Any:
        return calls.call(draw, rng, *(v if is_number(v) else v.at(*index) for v in views))

    with ir.setting(region=object()):
        return arrays.tabulate(shape, entry) if shape else entry()


@direct
def _copy_run(out: Any, start: Any, source: Any, offset: Any, count: Any) -> None:
    """`out[start:][:count] = source[offset:][:count]`, without the checks."""
    for (i,) in arrays.indices((count,)):
        out.put((start + i,), source.at(offset + i))
