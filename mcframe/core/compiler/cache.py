"""The files in which machine code is kept between processes."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import tempfile
from pathlib import Path

import platformdirs


def cache_directory() -> Path:
    """MCFRAME_CACHE_DIR, or else a folder in NUMBA_CACHE_DIR, or else the user's cache folder."""
    if chosen := os.environ.get("MCFRAME_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir()) / "mcframe"


@functools.cache
def source_digest() -> str:
    """Of the compiler's own source. It is part of every file's key."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    return hashlib.sha256(b"".join(sources)).hexdigest()


def write_checked(path: Path, contents: bytes) -> None:
    """Write a cache file whole, behind its checksum. A cache that can't be written is no loss."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(hashlib.sha256(path.name.encode() + contents).digest() + contents)
        os.replace(file.name, path)


def read_checked(path: Path) -> bytes | None:
    """A cache file's contents, or None if it is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    intact = hashlib.sha256(path.name.encode() + stored[32:]).digest() == stored[:32]
    return stored[32:] if intact else None
