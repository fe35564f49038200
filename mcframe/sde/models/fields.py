"""Checks of a model's fields. They run before a run, so that compiled code can build models."""

from __future__ import annotations

from typing import Any

from mcframe.core.arguments import finite_array


def check_fields(model: Any, shape: tuple[int, ...], *names: str) -> None:
    """Each field must be one finite number, or an array of them with this shape."""
    for name in names:
        label = f"{type(model).__name__}.{name}"
        found = finite_array(label, getattr(model, name)).shape
        if found not in ((), shape):
            vector = f", or {shape[0]} of them, one for each component" if shape else ""
            hint = " For a vector of processes, give x0 an entry for each." * (len(found) == 1)
            raise ValueError(f"{label} must be one number{vector}, but has shape {found}.{hint}")


def check_signs(model: Any, *names: str, zero: bool = True) -> None:
    for name in names:
        value = getattr(model, name)
        least = finite_array(name, value).min()
        if least < 0 or (least == 0 and not zero):
            wanted = "0 or more" if zero else "positive"
            raise ValueError(f"{type(model).__name__}.{name} must be {wanted}, not {value!r}.")
