"""Export to ArviZ, in either of its generations."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mcframe.analysis.piecewise import Arrays, Piecewise

# ArviZ's groups that hold data, not draws, and so have no chain and draw dimensions.
DATA_GROUPS = ("observed_data", "constant_data", "predictions_constant_data")
LEADING = ("chain", "draw")
LIBRARY = {"inference_library": "mcframe"}


class Contents(NamedTuple):
    """The arguments of `inference_data`, which can also go into a file."""

    groups: dict[str, Arrays | Piecewise]
    dims: dict[str, list[str]]
    coords: Arrays
    attrs: dict[str, Any]


class Plan(NamedTuple):
    """One group, under names that ArviZ and netCDF can hold."""

    variables: dict[Any, tuple[str, list[str]]]  # for each array, its name and its dimensions
    labels: dict[str, np.ndarray | range]  # for each dimension
    given_axes: dict[str, str]  # what the user called a dimension


def inference_data(
    groups: Mapping[str, Mapping[str, ArrayLike] | Piecewise],
    *,
    dims: Mapping[str, Sequence[str]] | None = None,
    coords: Mapping[str, ArrayLike] | None = None,
    attrs: Mapping[str, Any] | None = None,
) -> Any:
    """An `InferenceData` under ArviZ 0.x, or the `DataTree` that replaces it in 1.x.

    In a name, "/" becomes "_". One that is taken, as "chain" and "draw" are, gets a final "_".

    Args:
        groups: Arrays by name, for each group such as "posterior". They are shaped
            (chain, draw, ...), except in groups of data. Empty groups are left out.
        dims: For any variable, the names of its dimensions after chain and draw.
        coords: For any dimension, its labels. The others count from 0.
        attrs: Metadata, put on every group.
    """
    with warnings.catch_warnings():
        # ArviZ 0.23 announces its successor once a day, and we work with both.
        warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
        import arviz
    import xarray

    # ArviZ's own converters differ by generation, and second-guess more chains than draws.
    arrays = {name: _whole(group) for name, group in groups.items()}
    datasets = {}
    for group, plan in planned(arrays, dims or {}, coords or {}).items():
        variables = {new: (axes, arrays[group][old]) for old, (new, axes) in plan.variables.items()}
        labels = {
            axis: np.arange(len(given)) if isinstance(given, range) else given
            for axis, given in plan.labels.items()
        }
        datasets[group] = xarray.Dataset(variables, labels, {**LIBRARY, **(attrs or {})})

    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**datasets)
    return xarray.DataTree.from_dict(datasets)


def _whole(group: Mapping[str, ArrayLike] | Piecewise) -> Arrays:
    if isinstance(group, Piecewise):
        return group.whole()
    return {name: np.asarray(array) for name, array in group.items()}


def planned(
    groups: Mapping[str, Arrays], dims: Mapping[str, Sequence[str]], coords: Mapping[str, Any]
) -> dict[str, Plan]:
    """The groups that aren't empty. A variable has the same name in all of them."""
    renamed = _legal_names((axis for axes in dims.values() for axis in axes), LEADING)
    dims = {name: [renamed[axis] for axis in axes] for name, axes in dims.items()}
    coords = {renamed.get(axis, axis): np.asarray(labels) for axis, labels in coords.items()}
    every_name = [name for arrays in groups.values() for name in arrays]
    stems, taken, axes_of = _legal_names(every_name, ()), set(), {}
    for group, arrays in groups.items():
        leading = () if group in DATA_GROUPS else LEADING
        axes_of[group] = {
            name: _axes(stems[name], array.shape, leading, dims.get(name, ()))
            for name, array in arrays.items()
        }
        used = {axis for axes in axes_of[group].values() for axis in axes}
        taken |= used & {stems[name] for name in arrays}
    names = _legal_names(every_name, taken, avoided=renamed.values())
    return {
        group: Plan(
            {name: (names[name], axes) for name, axes in axes_of[group].items()},
            _labels(arrays, axes_of[group], coords),
            {new: old for old, new in renamed.items()},
        )
        for group, arrays in groups.items()
        if arrays
    }


def _legal_names(
    names: Iterable[Any], taken: Collection[str], avoided: Collection[str] = ()
) -> dict[Any, str]:
    """A distinct name for each. Those that are legal already stay as they are, unless `taken`."""
    spelled = {name: _spelled(name) for name in names}
    found = {old: new for old, new in spelled.items() if old == new and new not in taken}
    for old, new in spelled.items():
        if old not in found:
            while new in {*taken, *avoided, *found.values()}:
                new += "_"
            found[old] = new
    return found


def _spelled(name: Any) -> str:
    text = "".join(c if c.isprintable() and c != "/" else "_" for c in str(name))
    return text if text.strip(".") else f"{text}_"


def _axes(
    name: str, shape: tuple[int, ...], leading: Sequence[str], named: Sequence[str]
) -> list[str]:
    """A name for each dimension; unnamed ones follow ArviZ's convention."""
    dims = [*leading, *named]
    if len(shape) < len(dims):
        raise ValueError(f"{name!r} must have the dimensions {dims}, but is shaped {shape}.")
    return dims + [f"{name}_dim_{axis}" for axis in range(len(named), len(shape) - len(leading))]


def _labels(
    arrays: Arrays, axes: Mapping[Any, list[str]], coords: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray | range]:
    labels: dict[str, np.ndarray | range] = {}
    for name, array in arrays.items():
        for axis, length in zip(axes[name], array.shape, strict=True):
            known = len(labels.setdefault(axis, coords.get(axis, range(length))))
            if length != known:
                raise ValueError(
                    f"The axis {axis!r} has length {length} in {name}, but {known} elsewhere. "
                    "Check the model's dims() and coords()."
                )
    return labels
