"""Threads that, unlike a ThreadPoolExecutor's, can be abandoned in the middle of a slow step."""

from __future__ import annotations

import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

IDLE_SECONDS = 1.0  # starting a thread takes as long as a tiny job, so one waits for another

_idle: dict[queue.SimpleQueue[Any], bool] = {}  # their inboxes; a dict, since its pop is atomic
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def in_background(function: Callable[..., None], *args: Any) -> Future[None]:
    try:
        inbox, _ = _idle.popitem()
    except KeyError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="mcframe", daemon=True).start()
    future: Future[None] = Future()
    inbox.put([future, function, args])
    return future


def _serve(inbox: queue.SimpleQueue[Any]) -> None:
    while True:
        try:
            _perform(inbox, inbox.get(timeout=IDLE_SECONDS))
        except queue.Empty:
            if _idle.pop(inbox, False):  # or else it has just been claimed
                return


def _perform(inbox: queue.SimpleQueue[Any], task: list[Any]) -> None:
    """The task is let go of first, so that nothing here keeps a run's output alive."""
    future, failure = task.pop(0), None
    try:
        task[0](*task[1])
    except BaseException as error:
        failure = error
    task.clear()
    _idle[inbox] = True
    if failure is None:
        future.set_result(None)
    else:
        future.set_exception(failure)
