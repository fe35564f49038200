"""A trace's run as the parts of a file, and back."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mcframe.analysis.netcdf import Saved
from mcframe.core import memory
from mcframe.core.state import State
from mcframe.mcmc.kernels.tempering.ladder import LadderState
from mcframe.mcmc.running import Run
from mcframe.mcmc.storage.stored import Origin, StoredModel, StoredRun
from mcframe.targets.model import Model

COUNTS = ("seed", "thin", "scouts_gradients", "done", "walkers")


def packed(run: Run | StoredRun, model: Model | None) -> tuple[np.ndarray, dict[str, Any]]:
    """The bytes of the chains' states, and the rest of the run for JSON."""
    contents = bytearray()
    counts = run.counts if isinstance(run, StoredRun) else {k: int(getattr(run, k)) for k in COUNTS}
    about = {
        "origin": attrs.asdict(Origin.of(run)),
        "states": _outline(run.states, contents),
        "counts": counts,
        "parameters": None if model is None else model.parameter_layout.shapes,
    }
    return np.frombuffer(contents, np.uint8), about


def unpacked(saved: Saved) -> tuple[np.ndarray, StoredRun]:
    """The draws and the run."""
    about, posterior = saved.about["run"], saved.groups["posterior"]
    shapes, model = about["parameters"], None
    if shapes is None:
        draws = posterior["x"]
    else:
        model = StoredModel({name: tuple(shape) for name, shape in shapes.items()})
        draws = _rows([posterior[name] for name in shapes])
        posterior |= model.parameter_layout.by_name(draws)  # views, so that they are held once
    states = _rebuilt(about["states"], saved.own["state"])
    origin, keys = Origin(**about["origin"]), saved.about["predictions"]
    return draws, StoredRun(origin, states, about["counts"], model, saved.contents, keys)


def _rows(parameters: list[np.ndarray]) -> np.ndarray:
    """Parameters end to end."""
    columns = [p.reshape(*p.shape[:2], np.prod(p.shape[2:], dtype=int)) for p in parameters]
    if len(columns) == 1:
        return columns[0]
    size = sum(column.nbytes for column in columns)
    memory.require_memory(size, "The draws", "arviz.from_netcdf reads a file in parts.")
    edges = np.cumsum([0, *(column.shape[2] for column in columns)])
    rows = memory.np.empty((*columns[0].shape[:2], edges[-1]), columns[0].dtype)
    for column, first, last in zip(columns, edges[:-1], edges[1:], strict=True):
        for part, slab in memory.slabs(column, axis=1):
            rows[:, part, first:last] = slab
    return rows


def _outline(part: Any, contents: bytearray) -> Any:
    """The tree of a State. Its arrays are added to `contents`."""
    if isinstance(part, tuple):
        return [_outline(member, contents) for member in part]
    if isinstance(part, State):
        fields = {name: _outline(field, contents) for name, field in part.as_dict().items()}
        return {"fields": fields, "ladder": isinstance(part, LadderState)}
    entry = {"dtype": part.dtype.str, "shape": part.shape, "offset": len(contents)}
    contents += part.tobytes()
    return entry


def _rebuilt(outline: Any, contents: np.ndarray) -> Any:
    if isinstance(outline, list):
        return tuple(_rebuilt(member, contents) for member in outline)
    if "fields" in outline:
        fields = {name: _rebuilt(field, contents) for name, field in outline["fields"].items()}
        return (LadderState if outline["ladder"] else State).wrapping(fields, free_axes=1)
    count = int(np.prod(outline["shape"]))
    flat = np.frombuffer(contents.data, outline["dtype"], count, outline["offset"])
    return flat.reshape(outline["shape"]).copy()
