"""Reads a result back, and checks every byte that it uses."""

from __future__ import annotations

import contextlib
import json
import mmap
import os
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from mcframe.analysis.export import Contents
from mcframe.analysis.netcdf import format
from mcframe.analysis.piecewise import Arrays
from mcframe.core.memory import slabs

MAPPED_BYTES = 2**27  # a larger array stays on the disk


class Saved(NamedTuple):
    """What `write` was given."""

    groups: dict[str, Arrays]
    dims: dict[str, list[str]]
    coords: Arrays
    attrs: dict[str, Any]
    own: Arrays
    about: dict[str, Any]

    @property
    def contents(self) -> Contents:
        return Contents(dict(self.groups), self.dims, self.coords, self.attrs)


def read(path: str | os.PathLike[str]) -> Saved:
    import h5py

    if os.path.isdir(os.path.expanduser(path)):
        raise ValueError(
            f"{path} is a folder, not a file that save wrote. If it is a checkpoint, repeat the "
            "call that made it."
        )
    with open(os.path.expanduser(path), "rb") as raw, contextlib.ExitStack() as stack:
        with _as_damage(path):
            file = stack.enter_context(h5py.File(raw, "r"))
            known = format.VERSION_ATTRIBUTE in file.attrs
            version = int(np.ravel(file.attrs[format.VERSION_ATTRIBUTE])[0]) if known else None
        _require_version(path, version)
        with _as_damage(path):
            manifest = _manifest(file[format.OWN_GROUP][format.MANIFEST])

            def arrays(entries: Any) -> Arrays:
                return {entry["name"]: _array(file, raw, entry) for entry in entries}

            groups = {name: arrays(entries) for name, entries in manifest["groups"].items()}
            coords, own = arrays(manifest["coords"].values()), arrays(manifest["own"])
    return Saved(groups, manifest["dims"], coords, manifest["attrs"], own, manifest["about"])


@contextlib.contextmanager
def _as_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, RuntimeError, ValueError, TypeError, OverflowError) as error:
        raise ValueError(
            f"{path} is truncated or corrupt, or is not a netCDF file: {error}. "
            "Copy it again from where it was saved, or repeat the run."
        ) from error


def _require_version(path: str | os.PathLike[str], version: int | None) -> None:
    if version is None:
        raise ValueError(
            f"{path} was not written by Trace.save or Paths.save. If it is ArviZ's, open it with "
            "arviz.from_netcdf."
        )
    if version > format.VERSION:
        raise ValueError(
            f"{path} has format version {version}, which is newer than the {format.VERSION} that "
            "this mcframe reads. Upgrade mcframe, or open the draws with arviz.from_netcdf."
        )


def _manifest(variable: Any) -> dict[str, Any]:
    text = variable[...].tobytes()
    if zlib.crc32(text) != variable.attrs["crc32"]:
        raise ValueError("the checksum of its manifest is wrong")
    return json.loads(text)


def _array(file: Any, raw: BinaryIO, entry: dict[str, Any]) -> np.ndarray:
    dtype, shape = np.dtype(entry["dtype"]), tuple(entry["shape"])
    if "values" in entry:
        return np.array(entry["values"], dtype).reshape(shape)
    variable = file[entry["variable"]]
    if variable.shape != shape or variable.dtype != format.stored_type(dtype):
        raise ValueError(f"{entry['variable']} has changed its shape or its type")
    offset = variable.id.get_offset() if variable.nbytes > MAPPED_BYTES else None
    if offset is None:
        stored = variable[...]
    else:
        pages = mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ)
        stored = np.ndarray(shape, variable.dtype, pages, offset)
    chains = stored if entry["by_chain"] else np.atleast_1d(stored)[None]
    checksum = format.Checksum(len(chains))
    for _, slab in slabs(chains, axis=1) if stored.size else ():
        checksum.add(slab)
    if checksum.value != entry["crc32"]:
        raise ValueError(f"the checksum of {entry['variable']} is wrong")
    return stored.view(bool) if dtype.kind == "b" else stored.astype(dtype, copy=False)
