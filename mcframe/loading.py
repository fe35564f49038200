"""Opens what `Trace.save` and `Paths.save` wrote."""

from __future__ import annotations

import os
from typing import Any

from mcframe.analysis import netcdf
from mcframe.mcmc.trace import stored_trace
from mcframe.sde.paths import stored_paths


def load(path: str | os.PathLike[str]) -> Any:
    """The Trace or the Paths that was saved there. It needs none of your classes, and runs no code.

    Large arrays stay on the disk, read-only. A file that is damaged, or from a newer format,
    raises ValueError.
    """
    saved = netcdf.read(path)
    return stored_trace(saved) if saved.about["kind"] == "trace" else stored_paths(saved)
