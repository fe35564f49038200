"""Streaming moments of independent samples."""

import math

import attrs
import numpy as np
from numpy.typing import ArrayLike

from mcframe.analysis.findings import MIN_HITS, Finding, report
from mcframe.analysis.result import Estimate

# Without this floor every small sample would count as resting on a few outliers.
HEAVY_KURTOSIS = 20


@attrs.frozen(eq=False)
class Moments:
    """All that an estimate of a mean needs to know about any number of independent samples.

    `table` is shaped (7, ...): the count, the mean, the sums of the second, third and fourth
    powers of deviations from it, the minimum and the maximum.
    """

    table: np.ndarray

    @classmethod
    def of_blocks(cls, blocks: ArrayLike) -> "Moments":
        """Merge tables stacked as (block, 7, ...). A block whose count is 0 may hold anything.

        The formulas are in Pébay (2008), "Formulas for robust, one-pass parallel computation of
        covariances and arbitrary-order statistical moments".
        """
        tables = np.asarray(blocks, dtype=float)
        if tables.ndim < 2 or tables.shape[1] != 7:
            raise ValueError(
                "blocks must be shaped (block, 7, ...), with rows of count, mean, m2, m3, m4, "
                f"min and max; got shape {tables.shape}."
            )
        if len(tables) == 1:
            return cls(tables[0].copy())

        # With blocks along the last axis NumPy sums pairwise, which is fast and accurate.
        columns = np.ascontiguousarray(np.moveaxis(tables, 0, -1))
        used = columns[0] > 0
        count, mean, m2, m3, m4, low, high = np.where(used, columns, 0)
        with np.errstate(all="ignore"):  # estimate() reports whatever isn't finite
            total = count.sum(axis=-1)
            centre = (count * mean).sum(axis=-1) / np.maximum(total, 1)
            shift = mean - centre[..., np.newaxis]
            merged = [
                total,
                centre,
                (m2 + count * shift**2).sum(axis=-1),
                (m3 + shift * (3 * m2 + count * shift**2)).sum(axis=-1),
                (m4 + shift * (4 * m3 + shift * (6 * m2 + count * shift**2))).sum(axis=-1),
                low.min(axis=-1, where=used, initial=np.inf),
                high.max(axis=-1, where=used, initial=-np.inf),
            ]
        return cls(np.array(merged))

    def __add__(self, other: "Moments") -> "Moments":
        if self.table.shape != other.table.shape:
            raise ValueError(
                f"Can't merge the moments of quantities shaped {self.table.shape[1:]} and "
                f"{other.table.shape[1:]}."
            )
        return Moments.of_blocks([self.table, other.table])

    @property
    def count(self) -> int:
        """The number of samples (the least, if components differ)."""
        return int(self.table[0].min())

    def estimate(self, dt: float | None = None, *, quiet: bool = False) -> Estimate:
        """The mean and its error bar. With `quiet`, only `reliable` tells of a warning."""
        rows = self.table.reshape(7, -1).T.tolist()
        return report([_finding(*row) for row in rows], self.table.shape[1:], quiet=quiet, dt=dt)


def _finding(
    count: float, mean: float, m2: float, _m3: float, m4: float, low: float, high: float
) -> Finding:
    if count == 0:
        raise ValueError("There are no samples to estimate from.")
    if not (math.isfinite(mean) and math.isfinite(m2)):
        raise ValueError(
            f"The samples range from {low:g} to {high:g}, and their mean or variance isn't "
            "finite. Look for a NaN, an infinity or an overflow in the function being averaged."
        )
    if low == high:
        return constant_finding(low, count)
    # Values in [0, 1] reach this variance only if every one of them is 0 or 1.
    event = low == 0 and high == 1 and math.isclose(m2, count * mean * (1 - mean), rel_tol=1e-6)
    found = independent_finding(count, mean, m2, m4)
    # A binomial interval allows for the noise in its own error bar.
    return found._replace(event=True, dof=math.inf) if event else found


def constant_finding(value: float, count: float) -> Finding:
    """What `count` independent samples say when they all have one value."""
    if value in (0, 1):
        doubt = (
            f"All {count:,.0f} samples are {value:g}, so there is a bound on the event's "
            "probability but no error bar. Take more samples, or use importance sampling."
        )
        return Finding(value, math.nan, count, event=True, doubt=doubt)
    if count < 2:
        return Finding(value, math.nan, count, doubt="One sample has no error bar. Take more.")
    doubt = (
        f"All {count:,.0f} samples are {value:g}. An error of 0 is right only if nothing is "
        "random; if other values are rare, take more samples."
    )
    return Finding(value, 0.0, count, doubt=doubt)


def independent_finding(count: float, mean: float, m2: float, m4: float) -> Finding:
    """The mean of two or more independent samples, from their central sums."""
    stderr = math.sqrt(m2 / count / (count - 1))
    if m2 == 0 or not 0 < m4 < math.inf:  # fourth powers leave the range of floats long before
        return Finding(mean, stderr, count, count - 1)

    # Heavy tails make the variance noisier, which costs degrees of freedom (Satterthwaite 1946).
    kurtosis = count * (m4 / m2 / m2)
    dof = min(count - 1, 2 * count / (kurtosis - (count - 3) / (count - 1)))
    carriers = count / kurtosis  # how many samples make up the variance: an event's hits
    doubt = None
    if kurtosis > HEAVY_KURTOSIS and carriers < MIN_HITS:
        doubt = (
            f"The error bar rests on about {carriers:.0f} of {count:,.0f} samples and can't be "
            "trusted: an event is rare, or the tails are heavy. Take more samples; under "
            "importance sampling, use a milder control or a wider proposal."
        )
    return Finding(mean, stderr, count, dof, doubt=doubt)
