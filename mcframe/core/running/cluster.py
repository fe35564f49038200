"""What Dask does better than an Executor: it hands data to every worker, new ones too."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable
from typing import Any

from distributed import WorkerPlugin

from mcframe.core.running import parcels
from mcframe.core.running.workers import Workers

RECOUNT_SECONDS = 1.0


class _Delivery(WorkerPlugin):
    def __init__(self, key: str, contents: bytes) -> None:
        self.key, self.contents = key, contents

    def setup(self, worker: Any) -> None:
        parcels.receive(self.key, self.contents, most=None)

    def teardown(self, worker: Any) -> None:
        parcels.discard(self.key)


class Cluster(Workers):
    _delivered, _count, _counted_at = "", 1, -math.inf

    def count(self) -> int:
        """A cluster may grow or shrink, but asking takes a round trip."""
        if (now := time.monotonic()) > self._counted_at + RECOUNT_SECONDS:
            self._count, self._counted_at = sum(self.executor.nthreads().values()) or 1, now
        return self._count

    def submit(self, function: Callable[..., Any], *args: Any) -> Any:
        return self.executor.submit(_call, _Opaque(function, args), pure=False)

    def deliver(self, parcel: parcels.Parcel) -> None:
        name = f"mcframe-{parcel.key}"
        self.executor.register_plugin(_Delivery(parcel.key, parcel.contents), name=name)
        self._delivered = name

    def close(self) -> None:
        super().close()
        if self._delivered and self.executor.status == "running":
            with contextlib.suppress(Exception):  # a lost scheduler must not cost the result
                self.executor.unregister_worker_plugin(self._delivered)


class _Opaque:
    """Dask would search tuples and dicts for tasks of its own, and rebuild them."""

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self.function, self.args = function, args


def _call(task: _Opaque) -> Any:
    return task.function(*task.args)
