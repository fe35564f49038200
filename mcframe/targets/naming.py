"""Points as users see them: a Model's by name and constrained, and any other as it is."""

from __future__ import annotations

import numpy as np

from mcframe.targets.hosted import Hosted
from mcframe.targets.model import Model
from mcframe.targets.target import Target


def shown(target: Target, x: np.ndarray) -> np.ndarray:
    """The row of `Trace.draws` for a point. It can be compiled."""
    if isinstance(target, Hosted):
        return target.row(x)
    return target.parameter_layout.row(x) if isinstance(target, Model) else x


def blank_row(target: Target, x: np.ndarray) -> np.ndarray:
    """Of the shape and type that `shown` gives."""
    return np.zeros(target.parameter_layout.width) if isinstance(target, Model) else x


def described(target: Target, x: np.ndarray) -> str:
    """A point, for a message."""
    target = target.original if isinstance(target, Hosted) else target
    if not isinstance(target, Model):
        return f"x = {x}"
    with np.errstate(all="ignore"):
        p = target.parameter_layout.constrain(x)[0]
    return ", ".join(f"{name} = {np.asarray(value)}" for name, value in p._asdict().items())


def column_names(target: Target) -> list[str] | None:
    """Of `Trace.draws`, if they have names."""
    return target.parameter_layout.labels if isinstance(target, Model) else None
