"""Results as netCDF-4 files that ArviZ opens. docs/saving.md describes the format."""

from mcframe.analysis.netcdf.reading import Saved, read
from mcframe.analysis.netcdf.writing import write

__all__ = ["Saved", "read", "write"]
