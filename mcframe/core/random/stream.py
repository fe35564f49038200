"""The `rng` that compiled methods get."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.core.compiler import Deferred, arrays, calls, direct, ir
from mcframe.core.compiler.library.creation import shape_from
from mcframe.core.compiler.scalars import is_number
from mcframe.core.hints import in_range
from mcframe.core.random import variates, vectors
from mcframe.core.random.bits import fill_normals, next_word, seed_words, unit_interval
from mcframe.core.random.variates import require
from mcframe.core.state import State

BATCH = 16  # the most normals that are taken from the buffer at a time


class Stream(State):
    """A stream of random numbers, with the methods of NumPy's `Generator` under their names.

    It works in compiled code only. A method that the interpreter runs gets a real Generator,
    seeded from the stream.
    """

    waits: np.ndarray  # exponentials, drawn ahead

    @classmethod
    def unseeded(cls, buffered: int = 128) -> Stream:
        buffers = {"normals": np.zeros(buffered), "waits": np.zeros(buffered)}
        return cls(a=0, b=0, c=0, d=0, used=buffered, waits_used=buffered, **buffers)

    def restart(self, key: tuple[int, ...], index: int) -> None:
        self.a, self.b, self.c, self.d = seed_words(key, index)
        self.used = self.waits_used = len(self.normals)

    def word(self) -> int:
        word, (self.a, self.b, self.c, self.d) = next_word(self.a, self.b, self.c, self.d)
        return word

    def for_interpreter(self) -> Deferred:
        return Deferred(_generator, (self.word(), self.word()))

    def random(self, size: Any = None) -> Any:
        return each(_uniform, self, size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        low, high = _numbers(low), _numbers(high)
        require(not np.any(high < low), "high can't be below low")
        return low + (high - low) * self.random(shape_for(size, low, high))

    def integers(self, low: Any, high: Any = None, size: Any = None, endpoint: bool = False) -> Any:
        if high is None:
            low, high = 0, low
        low, high = _numbers(low), _numbers(high)
        return low + each(variates.below, self, size, high - low + endpoint)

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
        words: np.ndarray = np.array(((self.a,), (self.b,), (self.c,), (self.d,)))
        fill_normals(words, self.normals[:, None])
        self.a, self.b, self.c, self.d = words[:, 0]
        self.used = 0

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return _numbers(loc) + _scale(scale) * self.standard_normal(shape_for(size, loc, scale))

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return np.exp(self.normal(mean, sigma, size))

    def standard_exponential(self, size: Any = None) -> Any:
        if size is not None:
            return -np.log(self.random(size))
        if self.waits_used == len(self.waits):  # many at a time, so that the log vectorises
            words, waits = (self.a, self.b, self.c, self.d), self.waits
            for i in range(len(waits)):
                word, words = next_word(*words)
                waits[i] = unit_interval(word)
            self.a, self.b, self.c, self.d = words
            self.waits, self.waits_used = -np.log(waits), 0
        self.waits_used += 1
        return in_range(self.waits, self.waits_used - 1)[()]

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return _scale(scale) * self.standard_exponential(shape_for(size, scale))

    def standard_cauchy(self, size: Any = None) -> Any:
        return np.tan(math.pi * (self.random(size) - 0.5))

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        u = 2 * self.random(shape_for(size, loc, scale)) - 1
        return _numbers(loc) + _scale(scale) * np.copysign(np.log(np.abs(u)), u)

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        u = self.random(shape_for(size, loc, scale))
        return _numbers(loc) + _scale(scale) * np.log(u / (1 - u))

    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        wait = self.standard_exponential(shape_for(size, loc, scale))
        return _numbers(loc) - _scale(scale) * np.log(wait)

    def rayleigh(self, scale: Any = 1.0, size: Any = None) -> Any:
        return _scale(scale) * np.sqrt(2 * self.standard_exponential(shape_for(size, scale)))

    def weibull(self, a: Any, size: Any = None) -> Any:
        return self.standard_exponential(shape_for(size, a)) ** (1 / _positive(a))

    def pareto(self, a: Any, size: Any = None) -> Any:
        return np.expm1(self.standard_exponential(shape_for(size, a)) / _positive(a))

    def standard_gamma(self, shape: Any, size: Any = None) -> Any:
        return each(variates.gamma, self, size, shape)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return _scale(scale) * self.standard_gamma(shape, shape_for(size, shape, scale))

    def chisquare(self, df: Any, size: Any = None) -> Any:
        return 2 * self.standard_gamma(_positive(df) / 2, size)

    def noncentral_chisquare(self, df: Any, nonc: Any, size: Any = None) -> Any:
        extra = self.poisson(_numbers(nonc) / 2, shape_for(size, df, nonc))
        return self.chisquare(_positive(df) + 2 * extra)

    def standard_t(self, df: Any, size: Any = None) -> Any:
        shape = shape_for(size, df)
        return self.standard_normal(shape) * np.sqrt(_numbers(df) / self.chisquare(df, shape))

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        shape = shape_for(size, a, b)
        first = each(variates.log_gamma, self, shape, _positive(a))
        return 1 / (1 + np.exp(each(variates.log_gamma, self, shape, _positive(b)) - first))

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return each(variates.poisson, self, size, 1.0 * _numbers(lam))

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return each(variates.binomial, self, size, n, 1.0 * _numbers(p))

    def geometric(self, p: Any, size: Any = None) -> Any:
        return each(variates.geometric, self, size, p)

    def negative_binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        p = _numbers(p)
        require(np.all((p > 0) & (p <= 1)), "p must be above 0, and 1 at most")
        return self.poisson(self.gamma(_positive(n), (1 - p) / p, size))

    def multinomial(self, n: int, pvals: Any, size: Any = None) -> Any:
        shape, p = shape_for(size), _numbers(pvals)
        return vectors.multinomial(self, n, p, math.prod(shape)).reshape((*shape, len(p)))

    def dirichlet(self, alpha: Any, size: Any = None) -> Any:
        require(np.any(_numbers(alpha) > 0), "alpha must have a positive entry")
        logs = each(variates.log_gamma, self, (*shape_for(size), len(alpha)), alpha)
        parts = np.exp(logs - np.max(logs, axis=-1, keepdims=True))
        return parts / np.sum(parts, axis=-1, keepdims=True)

    def multivariate_normal(
        self, mean: Any, cov: Any, size: Any = None, *, method: str = "cholesky"
    ) -> Any:
        """Every `method` gives the same law, so it is ignored."""
        shape, mean, cov = shape_for(size), _numbers(mean), _numbers(cov)
        require(
            cov.shape[0] == cov.shape[1] == len(mean),
            "cov must be square, with a row for each entry of mean",
        )
        noise = self.standard_normal((math.prod(shape), len(mean)))
        return (mean + noise @ vectors.square_root(cov).T).reshape((*shape, len(mean)))

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        shape, a = shape_for(size), _numbers(a)
        count, population = math.prod(shape), len(a) if np.ndim(a) else a
        if p is None:
            chosen = vectors.positions(self, population, count, replace)
        else:
            require(len(p) == population, "p must have an entry for each thing to choose from")
            chosen = vectors.weighted_positions(self, _numbers(p), count, replace)
        things = a[chosen] if np.ndim(a) else chosen
        return things[0] if size is None else things.reshape((*shape, *things.shape[1:]))

    def shuffle(self, x: np.ndarray) -> None:
        vectors.shuffle(self, x, len(x))

    def permutation(self, x: Any) -> np.ndarray:
        rows = np.array(x) if np.ndim(x) else np.arange(x)
        self.shuffle(rows)
        return rows


def _generator(*words: int) -> np.random.Generator:
    return np.random.default_rng([int(word) % 2**64 for word in words])


def _uniform(rng: Stream) -> float:
    return unit_interval(rng.word())


def _scale(values: Any) -> Any:
    values = _numbers(values)
    require(not np.any(values < 0), "a scale can't be negative")
    return values


def _positive(values: Any) -> Any:
    values = _numbers(values)
    require(np.all(values > 0), "the distribution's parameters must be positive")
    return values


@direct
def _numbers(values: Any) -> Any:
    """A number as it is, and a list or a tuple as an array."""
    return arrays.as_operand(values)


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
