"""Sums of lagged products, the costly part of output analysis."""

import numpy as np

from mcframe.core import blas

# Matrix products cost in proportion to the lags wanted. Past this many, an FFT is cheaper.
MOST_DIRECT_LAGS = 512

# On fewer values than this, an FFT gives every lag for the price of a few.
FEW_VALUES = 4096


def lagged_products(series: np.ndarray, lags: int) -> np.ndarray:
    """Σ x[c, t]·x[c, t + k] over chains c and times t, for at least each k below `lags`.

    There are never more lags than draws.
    """
    draws = series.shape[1]
    if series.size <= FEW_VALUES or lags > MOST_DIRECT_LAGS:
        return _by_fft(series)
    return _by_blocks(series, min(lags, draws))


def _by_fft(series: np.ndarray) -> np.ndarray:
    chains, draws = series.shape
    length = 1 << (2 * draws - 1).bit_length()  # padded, so that no lag wraps around
    group = max(1, 2**20 // length)  # chains at a time, to bound memory
    power = np.zeros(length // 2 + 1)
    for start in range(0, chains, group):
        spectra = np.fft.rfft(series[start : start + group], length)
        power += (spectra.real**2 + spectra.imag**2).sum(axis=0)
    return np.fft.irfft(power, length)[:draws]


def _by_blocks(series: np.ndarray, lags: int) -> np.ndarray:
    """Cut into rows of `lags` values, every pair wanted lies in one row or in two neighbours."""
    chains, draws = series.shape
    padded = np.zeros((chains, (draws // lags + 2) * lags))  # a row of zeros parts the chains
    padded[:, :draws] = series
    rows = padded.reshape(-1, lags)
    with blas.one_thread():
        pairs = np.hstack([rows.T @ rows, rows[:-1].T @ rows[1:]])
    offsets = np.arange(lags)[:, np.newaxis]
    return pairs[offsets, offsets + offsets.T].sum(axis=0)  # lag k is the kth diagonal
