"""Sliding windows, and the sums over them: convolution and correlation."""

from __future__ import annotations

import operator
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import arrays, calls, scalars
from mcframe.core.compiler.arrays import Array, as_array, as_length
from mcframe.core.compiler.library import views
from mcframe.core.compiler.table import implements


@implements(np.lib.stride_tricks.sliding_window_view)
def _sliding_window_view(x: Any, window_shape: Any, axis: Any = None) -> Array:
    array = as_array(x)
    named = range(array.ndim) if axis is None else views.one_or_more(axis)
    axes = [views.axis_from(k, array.ndim) for k in named]
    for k, width in zip(axes, map(as_length, views.one_or_more(window_shape)), strict=True):
        views.require(operator.le, 0, width, "a window's length is negative")
        views.require(operator.le, width, array.shape[k], "a window is longer than its array")
        starts = views.window(array, 0, as_length(array.shape[k] - width + 1), k)
        shape, strides = (*starts.shape, width), (*starts.strides, starts.strides[k])
        array = attrs.evolve(starts, shape=shape, strides=strides)
    return array


def _sliding_sums(correlates: bool, a: Any, v: Any, mode: str) -> Array:
    """Part of the full convolution, whose entry k is the sum of signal[k - j] * weights[j]."""
    signal, weights = views.at_least(1, a), views.at_least(1, v)
    (n,), (m,), dtype = signal.shape, weights.shape, arrays.common_dtype(signal, weights)
    short, long = scalars.smaller(n, m), scalars.larger(n, m)
    views.require(operator.lt, 0, short, "an empty array can't be convolved")
    weights, centre = views.flip(weights) if correlates else weights, (short - 1) // 2
    if correlates and not scalars.proved(operator.le, m, n):  # NumPy then rounds the other way
        centre = short // 2 if scalars.proved(operator.lt, n, m) else (short - 1 + (n < m)) // 2
    parts = {"full": (0, n + m - 1), "same": (centre, long), "valid": (short - 1, long - short + 1)}
    start, count = parts[mode]
    if scalars.proved(operator.lt, n, m):
        signal, weights, n, m = weights, signal, m, n
    if mode != "valid" or not scalars.proved(operator.le, m, n):
        padded = calls.call(np.zeros, n + 2 * (m - 1), signal.dtype)
        views.window(padded, m - 1, n)[...] = signal
        signal, start = padded, start + (m - 1)
    sums = calls.call(np.zeros, count, dtype)
    for j in scalars.loop(m):  # the longer loop is the inner one, and vectorises
        weight = weights.at(j)
        for i in scalars.loop(sums.size):
            sums.put((i,), sums.at(i) + signal.at(start - j + i) * weight)
    return sums


implements(np.convolve)(lambda a, v, mode="full": _sliding_sums(False, a, v, mode))
implements(np.correlate)(lambda a, v, mode="valid": _sliding_sums(True, a, v, mode))
