"""Writes a result, a slab at a time."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from mcframe.analysis.export import DATA_GROUPS, LIBRARY, Contents, Plan, planned
from mcframe.analysis.netcdf import format
from mcframe.analysis.piecewise import Arrays, Piecewise
from mcframe.core.atomic import Draft, replacing
from mcframe.core.memory import slabs

COUNTED_AT_ONCE = 2**20
Entry = dict[str, Any]  # of the manifest, for one array


def write(
    path: str | os.PathLike[str], contents: Contents, own: Arrays, about: dict[str, Any]
) -> None:
    """Save the groups for ArviZ, some arrays of our `own`, and whatever JSON holds, in `about`."""
    import h5netcdf

    outlines = {
        name: group.outline if isinstance(group, Piecewise) else group
        for name, group in contents.groups.items()
    }
    plans = planned(outlines, contents.dims, contents.coords)
    manifest: dict[str, Any] = {"about": about, "dims": contents.dims, "attrs": contents.attrs}
    # In the layout of HDF5 1.8, which netCDF-4 asks for, headers have checksums of their own.
    with replacing(path) as draft, h5netcdf.File(draft, "w", libver=("v108", "v108")) as file:
        file.attrs[format.VERSION_ATTRIBUTE] = format.VERSION
        manifest["groups"], manifest["coords"] = {}, {}
        for name, plan in plans.items():
            group = _Group(file.create_group(name), draft)
            group.node.attrs.update(LIBRARY | contents.attrs)
            manifest["coords"] |= group.add_labels(plan)
            arrays, by_chain = contents.groups[name], name not in DATA_GROUPS
            manifest["groups"][name] = (
                group.add_computed(plan, arrays)
                if isinstance(arrays, Piecewise)
                else [group.add(k, *plan.variables[k], v, by_chain) for k, v in arrays.items()]
            )
        group = _Group(file.create_group(format.OWN_GROUP), draft)
        manifest["own"] = [group.add_own(name, array) for name, array in own.items()]
        text = json.dumps(manifest).encode()
        group.add_own(format.MANIFEST, np.frombuffer(text, np.uint8))
        group.node[format.MANIFEST].attrs["crc32"] = zlib.crc32(text)


class _Group:
    def __init__(self, node: Any, draft: Draft) -> None:
        self.node, self.draft = node, draft

    def add_labels(self, plan: Plan) -> dict[str, Entry]:
        entries = {}
        for axis, labels in plan.labels.items():
            self.node.dimensions[axis] = len(labels)
            if not isinstance(labels, range):
                entries[axis] = self.add(plan.given_axes.get(axis, axis), axis, [axis], labels)
                continue
            variable = self.node.create_variable(axis, [axis], np.int64)
            for first in labels[::COUNTED_AT_ONCE]:
                last = min(first + COUNTED_AT_ONCE, len(labels))
                variable[first:last] = np.arange(first, last)
        return entries

    def add_own(self, name: str, array: np.ndarray) -> Entry:
        axes = [f"{name}_dim_{axis}" for axis in range(array.ndim)]
        self.node.dimensions.update(zip(axes, array.shape, strict=True))
        return self.add(name, name, axes, array)

    def add(
        self, name: Any, stored: str, axes: list[str], array: np.ndarray, by_chain: bool = False
    ) -> Entry:
        if not format.is_numeric(array):
            return self._add_other(name, stored, axes, array)
        numbers = _Numbers(self, stored, axes, array, by_chain)
        if array.ndim:
            for part, slab in slabs(array, axis=int(by_chain)):
                numbers.write(part, slab)
        else:
            numbers.write(..., array)
        return numbers.entry(name)

    def add_computed(self, plan: Plan, arrays: Piecewise) -> list[Entry]:
        variables = {
            name: _Numbers(self, *plan.variables[name], outline, by_chain=True)
            for name, outline in arrays.outline.items()
        }
        for part, piece in arrays.pieces():
            for name, numbers in variables.items():
                numbers.write(part, piece[name])
        return [numbers.entry(name) for name, numbers in variables.items()]

    def _add_other(self, name: Any, stored: str, axes: list[str], array: np.ndarray) -> Entry:
        """The manifest gets the values too, since HDF5 doesn't check the heap that holds text."""
        import h5py

        values, attributes = format.encoded(array)
        dtype = h5py.string_dtype() if values.dtype == object else values.dtype
        self.node.create_variable(stored, axes, dtype, data=values).attrs.update(attributes)
        return _entry(name, array) | {"values": format.listed(array)}


class _Numbers:
    """A variable that is filled in order: along its draws if `by_chain`, or else its first axis."""

    def __init__(
        self, group: _Group, stored: str, axes: Sequence[str], like: np.ndarray, by_chain: bool
    ) -> None:
        self.like, self.by_chain, self.draft = like, by_chain, group.draft
        self.dtype = format.stored_type(like.dtype)
        self.variable = group.node.create_variable(stored, axes, self.dtype)
        if like.dtype == bool:
            self.variable.attrs["dtype"] = "bool"  # xarray's convention
        self.checksum = format.Checksum(len(like) if by_chain else 1)

    def write(self, part: Any, piece: np.ndarray) -> None:
        if piece.size:
            piece = np.asarray(piece, self.dtype, order="C")
            self.variable[(slice(None), part) if self.by_chain else part] = piece
            self.checksum.add(piece if self.by_chain else piece[None])
            self.draft.check()

    def entry(self, name: Any) -> Entry:
        where = {"variable": self.variable.name, "by_chain": self.by_chain}
        return _entry(name, self.like) | where | {"crc32": self.checksum.value}


def _entry(name: Any, array: np.ndarray) -> Entry:
    return {"name": name, "dtype": array.dtype.str, "shape": array.shape}
