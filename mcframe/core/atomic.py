"""Files that are replaced whole or not at all."""

from __future__ import annotations

import contextlib
import io
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class Draft(io.FileIO):
    """A new file that keeps the first error of a write until `check` is called.

    HDF5 can't close a file after a failed write, and may then crash the process as it exits.
    """

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        with self._deferring():
            while rest and self.error is None:
                rest = rest[super().write(rest) :]
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        with self._deferring():
            super().truncate(size)
        return self.tell() if size is None else size

    def check(self) -> None:
        if self.error is not None:
            raise self.error

    @contextlib.contextmanager
    def _deferring(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = self.error or error


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Draft]:
    """A file that takes the place of `path` once it is complete and on the disk."""
    final = Path(path).expanduser().resolve()
    if final.exists() and not final.is_file():
        raise ValueError(f"Can't save to {path}, which is not a file. Give the name of a file.")
    draft = final.with_name(f".{final.name[:50]}.{os.urandom(4).hex()}.part")
    try:
        with Draft(draft, "x+") as file:
            if final.exists():
                with contextlib.suppress(OSError):  # some file systems have no permissions
                    shutil.copymode(final, draft)
            try:
                yield file
            finally:
                file.check()  # it is the cause of any later error
            os.fsync(file.fileno())
        os.replace(draft, final)
    except OSError as error:
        if error.errno is None:
            raise
        told = f"Can't save {path}: {error.strerror}. Whatever was there is as it was."
        raise OSError(error.errno, told) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
