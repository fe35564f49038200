"""Users' objects on their way to workers: once each, however many tasks and jobs use them."""

from __future__ import annotations

import contextlib
import io
import pickle
import sys
import threading
import traceback
import uuid
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import cloudpickle
import numpy as np

from mcframe.core.components import Component
from mcframe.core.identity import is_users_module
from mcframe.core.running.work import Work

PARCELS_KEPT = 4  # by a worker that is never told when a call has ended
_SHARED = Work | Component | np.ndarray | FunctionType | type

_own: dict[str, list[Any]] = {}  # a worker in this process uses the objects themselves
_received: dict[str, bytes | list[Any]] = {}
_lock = threading.RLock()


class Parcel:
    """The parts of the first object that a call sends. Later objects refer to them by number."""

    def __init__(self, value: Any) -> None:
        try:
            with _users_modules_by_value():
                self.contents, shared = _packed(value)
        except Exception:  # a module may hold what can't travel, and yet import on the workers
            try:
                self.contents, shared = _packed(value)
            except Exception as error:
                raise TypeError(
                    f"The model can't be sent to workers: {error}. Keep only data in its fields "
                    "and globals, and open files, locks or connections within its methods."
                ) from error
        self.key, self._numbers = uuid.uuid4().hex, _numbers(shared)
        _own[self.key] = shared

    def close(self) -> None:
        del _own[self.key]

    def letter(self, value: Any) -> bytes:
        """The value, less all that the parcel holds."""
        return _letter(value, self._numbers)

    def error(self, letter: bytes, trace: str) -> BaseException:
        """The exception of a task that failed."""
        try:
            error = _Unpickler(io.BytesIO(letter), _own[self.key]).load()
        except Exception:  # many exceptions can't be rebuilt from their args
            error = RuntimeError(trace.splitlines()[-1])
        error.add_note(f"It was raised on a worker.\n{trace}")
        return error


def _numbers(shared: list[Any]) -> dict[int, int]:
    return {id(part): number for number, part in enumerate(shared)}


def _letter(value: Any, numbers: dict[int, int]) -> bytes:
    _Pickler(file := io.BytesIO(), lambda part: numbers.get(id(part))).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, number_of: Callable[[Any], int | None]) -> None:
        self.number_of = number_of
        super().__init__(file)

    def persistent_id(self, part: Any) -> int | None:
        return self.number_of(part)


def _packed(value: Any) -> tuple[bytes, list[Any]]:
    shared: dict[int, Any] = {}

    def note(part: Any) -> None:
        if isinstance(part, _SHARED):
            shared[id(part)] = part

    pickler = _Pickler(file := io.BytesIO(), note)
    pickler.dump(value)
    pickler.dump(parts := list(shared.values()))  # only references, by now
    return file.getvalue(), parts


@contextlib.contextmanager
def _users_modules_by_value() -> Iterator[None]:
    """A worker may lack the user's own modules, or may have imported them before an edit."""
    names = cloudpickle.list_registry_pickle_by_value()
    with _lock:
        own = {n: m for n, m in list(sys.modules.items()) if is_users_module(m)}
        modules = [m for n, m in own.items() if n == m.__name__ and n not in names]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            yield
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


def receive(key: str, contents: bytes, most: int | None = PARCELS_KEPT) -> None:
    with _lock:
        _received.setdefault(key, contents)
        for old in list(_received)[:-most] if most else ():
            del _received[old]


def discard(key: str) -> None:
    with _lock:
        _received.pop(key, None)


def perform(key: str, contents: bytes | None, letter: bytes, args: Any) -> tuple[str, Any]:
    """A task, on a worker. It is "done", has "failed", or finds the parcel "missing"."""
    if contents is not None:
        receive(key, contents)
    shared: list[Any] | None = []
    try:
        if (shared := _own.get(key) or _opened(key)) is None:
            return "missing", None
        function, subject = _Unpickler(io.BytesIO(letter), shared).load()
        return "done", function(subject, *args)
    except Exception as error:
        # As a letter, since the class of the exception may be one of the user's that travelled.
        trace = "".join(traceback.format_exception(error))
        try:
            return "failed", (_letter(error, _numbers(shared or [])), trace)
        except Exception:
            return "failed", (b"", trace)


def _opened(key: str) -> list[Any] | None:
    with _lock:
        if isinstance(contents := _received.get(key), bytes):
            unpickler = pickle.Unpickler(io.BytesIO(contents))
            unpickler.load()
            _received[key] = contents = unpickler.load()
        return contents


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, shared: list[Any]) -> None:
        super().__init__(file)
        self.shared = shared

    def persistent_load(self, number: int) -> Any:
        return self.shared[number]
