"""Export to ArviZ, in either of its generations."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# ArviZ's groups that hold data, not draws, and so have no chain and draw dimensions.
DATA_GROUPS = ("observed_data", "constant_data", "predictions_constant_data")


def inference_data(
    groups: Mapping[str, Mapping[str, ArrayLike]],
    *,
    dims: Mapping[str, Sequence[str]] | None = None,
    coords: Mapping[str, ArrayLike] | None = None,
    attrs: Mapping[str, Any] | None = None,
) -> Any:
    """An `InferenceData` under ArviZ 0.x, or the `DataTree` that replaces it in 1.x.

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
    datasets = {}
    for group, arrays in groups.items():
        if not arrays:
            continue
        leading = [] if group in DATA_GROUPS else ["chain", "draw"]
        variables = {
            name: _variable(name, np.asarray(array), leading, (dims or {}).get(name, ()))
            for name, array in arrays.items()
        }
        sizes = xarray.Dataset(variables).sizes
        if clashes := sorted(set(variables) & set(sizes)):
            raise ValueError(f"{clashes[0]!r} names a dimension in ArviZ. Rename that variable.")
        labels = {dim: (coords or {}).get(dim, np.arange(size)) for dim, size in sizes.items()}
        metadata = {"inference_library": "mcframe", **(attrs or {})}
        datasets[group] = xarray.Dataset(variables, labels, metadata)

    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**datasets)
    return xarray.DataTree.from_dict(datasets)


def _variable(
    name: str, array: np.ndarray, leading: list[str], named: Sequence[str]
) -> tuple[list[str], np.ndarray]:
    """An array with a name for each dimension; unnamed ones follow ArviZ's convention."""
    dims = [*leading, *named]
    if array.ndim < len(dims):
        raise ValueError(f"{name!r} must have the dimensions {dims}, but is shaped {array.shape}.")
    unnamed = range(len(named), array.ndim - len(leading))
    return dims + [f"{name}_dim_{axis}" for axis in unnamed], array
