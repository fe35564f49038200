"""Analyses work on one number at a time. Their findings become one Estimate and one warning."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mcframe.analysis.result import Estimate
from mcframe.core.errors import warn

# Below this many effective draws an error bar is too noisy, and too often short, to trust.
MIN_ESS = 50

# The same, for the number of hits of a rare event, or of outliers that make up a variance.
MIN_HITS = 10


class Finding(NamedTuple):
    """The estimate of one number, and the reason to doubt its error bar if there is one."""

    value: float
    stderr: float
    ess: float
    dof: float = math.inf
    event: bool = False
    doubt: str | None = None


def report(
    findings: Sequence[Finding], shape: tuple[int, ...], *, quiet: bool, dt: float | None = None
) -> Estimate:
    """Arrange findings, given in C order, as an Estimate of this shape."""
    *columns, doubts = zip(*findings, strict=True)
    value, stderr, ess, dof, event = (
        np.reshape(column, shape) if shape else column[0] for column in columns
    )
    if not quiet:
        warn_once(doubts, shape)
    return Estimate(value, stderr, ess, dof=dof, event=event, reliable=not any(doubts), dt=dt)


def warn_once(doubts: Sequence[str | None], shape: tuple[int, ...]) -> None:
    """Warn of the first doubt among an array's components, and count the others."""
    doubted = [flat for flat, doubt in enumerate(doubts) if doubt]
    if doubted:
        first, others = doubted[0], len(doubted) - 1
        index = [int(i) for i in np.unravel_index(first, shape)]
        more = f" (and {others:,} more)" if others else ""
        warn(f"Component {index}{more}: {doubts[first]}" if shape else f"{doubts[first]}")
