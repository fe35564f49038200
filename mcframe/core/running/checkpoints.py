"""A folder from which a call carries on. docs/long-runs.md describes its format.

A call is a sequence of jobs, its stages. Each follows from the results of those before it, so a
repeated call meets the same stages, and finds them finished or under way.
"""

from __future__ import annotations

import contextlib
import json
import os
import sqlite3
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mcframe.core import arguments
from mcframe.core.errors import CheckpointError
from mcframe.core.identity import Facts, changed, differences, facts_of
from mcframe.core.running.work import Arrays, Output, Piece, Reached

FORMAT, VERSION = "mcframe checkpoint", 1
LATEST, PREVIOUS, UNFINISHED = "state.npz", "previous.npz", "state.tmp"
SHARE_OF_TIME = 0.03


class Checkpoint:
    def __init__(self, path: Any) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise TypeError(f'checkpoint must be a path, such as "run.checkpoint", not {path!r}.')
        self.path = Path(path).expanduser().absolute()
        if self.path.is_file():
            raise CheckpointError(
                f"{self.path} is a file, but a checkpoint is a folder. Choose another path. For a "
                "saved trace, call mcframe.load and Sampler.extend."
            )
        self._lock = _locked(self.path)
        try:
            self.contents, self.arrays = _read(self.path)
        except BaseException:
            self.close()
            raise
        self.stages, self.due = 0, 0.0
        self.runs_python = False  # which may change the objects that the facts describe

    def close(self) -> None:
        self._lock.close()

    def claim(self, seed: Any, settings: dict[str, Any], mendable: dict[str, Any]) -> int:
        """The call's seed, by default the stored one. The code of `mendable` is not compared."""
        seed = arguments.chosen_seed(self.contents.get("seed") if seed is None else seed)

        def describe() -> Facts:
            return facts_of(mendable) | facts_of({"seed": seed, **settings}, code=True)

        self._describe, self._facts = describe, describe()
        stored = self.contents.setdefault("facts", self._facts)
        if changes := differences(stored, self._facts, self.contents.setdefault("changing", [])):
            raise self.refusal(changes)
        self.contents["seed"] = seed
        return seed

    def refusal(self, reason: str) -> CheckpointError:
        return CheckpointError(
            f"The checkpoint {self.path} is from another run: {reason}. It was left as it is. "
            "Repeat the call that made it, or choose another path."
        )

    def remembered(self, name: str, make: Callable[[], Arrays]) -> tuple[Arrays, bool]:
        """The arrays that `make` gave in the first call, and whether this is a later one."""
        if found := self.under(name):
            return found, True
        self.put(name, arrays := make())
        return arrays, False

    def under(self, group: str) -> Arrays:
        prefix = group + "/"
        return {k.removeprefix(prefix): v for k, v in self.arrays.items() if k.startswith(prefix)}

    def put(self, group: str, arrays: Arrays) -> None:
        others = {k: v for k, v in self.arrays.items() if not k.startswith(group + "/")}
        self.arrays = others | {f"{group}/{name}": array for name, array in arrays.items()}

    def next_stage(self, whole: Piece) -> Stage:
        if not self.stages:
            self._note_changes()
        self.stages += 1
        return Stage(self, self.stages - 1, whole)

    def _note_changes(self) -> None:
        """What the call itself changes, such as a counter or a cache, is no part of the model."""
        changing = self.contents["changing"]
        changing += changed(self._facts, self._describe(), changing)

    def save(self) -> None:
        """At every moment the folder holds a whole state, under one of two names."""
        began = time.perf_counter()
        if self.runs_python:
            self._note_changes()
        text = json.dumps(self.contents | {"arrays": list(self.arrays)})
        members: Any = {f"{i}": array for i, array in enumerate(self.arrays.values())}
        with writing(self.path), open(self.path / UNFINISHED, "wb") as file:
            np.savez(file, contents=np.frombuffer(text.encode(), np.uint8), **members)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            os.replace(self.path / LATEST, self.path / PREVIOUS)
        os.replace(self.path / UNFINISHED, self.path / LATEST)
        self.due = began + (time.perf_counter() - began) / SHARE_OF_TIME


class Stage:
    """One job's place in a checkpoint."""

    def __init__(self, checkpoint: Checkpoint, number: int, whole: Piece) -> None:
        self.checkpoint, self.number = checkpoint, number
        self.job = [[axis.start, axis.stop] for axis in whole]

    @property
    def is_due(self) -> bool:
        return time.perf_counter() >= self.checkpoint.due

    def stored(self) -> Reached | None:
        if self.number >= len(stages := self.checkpoint.contents["stages"]):
            return None
        stage = stages[self.number]
        if stage["job"] != self.job:
            raise self.checkpoint.refusal(
                f"stage {self.number + 1} had the units and steps {stage['job']}, and now has "
                f"{self.job}, so some code or data that it rests on has changed"
            )
        groups = (self.checkpoint.under(f"{self.number}/{g}") for g in ("carry", "summary"))
        return Reached(range(*stage["units"]), stage["step"], *groups)

    def save(self, reached: Reached, output: Output) -> None:
        output.sync()
        checkpoint, units = self.checkpoint, [reached.units.start, reached.units.stop]
        stage = {"job": self.job, "units": units, "step": reached.step}
        checkpoint.contents["stages"][self.number :] = [stage]
        checkpoint.put(f"{self.number}/carry", reached.carry)
        checkpoint.put(f"{self.number}/summary", reached.summary)
        checkpoint.save()


@contextlib.contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(
            error.errno,
            f"{error.strerror or error}: the run can't be saved in {folder}. What was saved "
            "before is intact. Make room or mend the folder, and repeat the call",
        ) from error


def _locked(folder: Path) -> sqlite3.Connection:
    """SQLite's lock ends with its process, and unlike `flock`, no forked worker inherits it."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = sqlite3.connect(folder / "lock", timeout=0, check_same_thread=False)
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise CheckpointError(
                f"Another run is using the checkpoint {folder}. Wait for it to end, or choose "
                "another path."
            ) from None
        raise CheckpointError(
            f"The checkpoint {folder} can't be locked: {error}. Check that you may write there. "
            'If no run is using it, it is safe to delete its file "lock".'
        ) from None
    return lock


def _read(folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    paths = [folder / name for name in (LATEST, PREVIOUS) if (folder / name).exists()]
    if not paths:
        return {"format": FORMAT, "version": VERSION, "stages": []}, {}
    with open(paths[0], "rb") as file:
        try:
            stored = np.lib.npyio.NpzFile(file, allow_pickle=False)
            if stored.zip.testzip() is not None:  # type: ignore[union-attr]
                raise zipfile.BadZipFile("a checksum is wrong")
            contents = json.loads(stored["contents"].tobytes())
            if contents["version"] <= VERSION:
                return contents, {k: stored[f"{i}"] for i, k in enumerate(contents.pop("arrays"))}
        except Exception as error:  # damage to a zip file shows as any of a dozen errors
            mend = "carry on from the save before it" if len(paths) > 1 else "start again"
            raise CheckpointError(
                f"{paths[0]} is truncated or corrupt ({error}). Nothing was changed. Restore "
                f"that file from a copy, or delete it to {mend}."
            ) from error
    raise CheckpointError(
        f"The checkpoint {folder} has format version {contents['version']}, and this mcframe "
        f"reads up to {VERSION}. Upgrade mcframe to carry on from it."
    )
