"""One set of statistics from the many parts that a step may run.

Under each name, floats are averaged over the parts that ran, and integers and flags give their
highest. Arrays and a kept proposal are the latest ones.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from mcframe.core.state import State


def new_tally(reports: Iterable[dict[str, Any]]) -> State:
    """From each part's first statistics."""
    kinds: dict[str, dict[str, Any]] = {"sums": {}, "highest": {}, "latest": {}}
    for name, value in (item for report in reports for item in report.items()):
        if np.ndim(value) or name.startswith("proposal"):
            kinds["latest"][name] = value
        elif name == "acceptance_rate":  # a rate, even if it is of one step
            kinds["sums"][name] = float(value)
        else:
            kinds["sums" if isinstance(value, float) else "highest"][name] = value
    parts = {kind: State(**values) for kind, values in kinds.items()}
    return State(counts=parts["sums"], **parts)


def clear(tally: State) -> None:
    for totals in (tally.sums, tally.counts, tally.highest):
        for name in totals.as_dict():
            setattr(totals, name, False)


def record(tally: State, report: dict[str, Any]) -> None:
    for name, value in report.items():
        if hasattr(tally.latest, name):
            setattr(tally.latest, name, value)
        elif hasattr(tally.highest, name):
            setattr(tally.highest, name, max(getattr(tally.highest, name), value))
        elif not math.isnan(value):
            setattr(tally.sums, name, getattr(tally.sums, name) + value)
            setattr(tally.counts, name, getattr(tally.counts, name) + 1)


def totals(tally: State) -> dict[str, Any]:
    """A mean that no part contributed to is NaN."""
    found = {**tally.highest.as_dict(), **tally.latest.as_dict()}
    for name, total in tally.sums.as_dict().items():
        count = getattr(tally.counts, name)
        found[name] = total / count if count else math.nan
    return found
