"""Tasks on a `concurrent.futures.Executor` or a Dask cluster, which do all the scheduling."""

from __future__ import annotations

import concurrent.futures
import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from mcframe.core.running import parcels


def workers_of(executor: Any) -> Workers:
    distributed = sys.modules.get("distributed")
    if distributed and isinstance(executor, distributed.Client):
        from mcframe.core.running.cluster import Cluster

        if executor.status in ("closing", "closed"):
            raise ValueError("executor is a Dask client that has been closed. Make a new Client.")
        return Cluster(executor)
    if not isinstance(executor, concurrent.futures.Executor):
        raise TypeError(
            "executor must be a dask.distributed.Client or a concurrent.futures.Executor, such as "
            f"ProcessPoolExecutor(), not {executor!r}."
        )
    return Workers(executor)


class Workers:
    """The workers of one call. Any number of threads may use them at once."""

    def __init__(self, executor: Any) -> None:
        self.executor = executor
        self.parcel: parcels.Parcel | None = None
        self._lock = threading.Lock()

    def count(self) -> int:
        """Executors have no public way to ask this. It bears only on the speed."""
        counts = [getattr(self.executor, name, None) for name in ("_max_workers", "num_workers")]
        return next(filter(None, counts), os.cpu_count() or 1)

    def map(self, function: Callable[..., Any], subject: Any, calls: Sequence[Any]) -> list[Any]:
        """`function(subject, *args)` for each of the calls. The first subject travels only once."""
        with self._lock:
            if self.parcel is None:
                self.parcel = parcels.Parcel(subject)
                self.deliver(self.parcel)
        parcel, results = self.parcel, []
        letter = parcel.letter((function, subject))
        futures = [self.submit(parcels.perform, parcel.key, None, letter, args) for args in calls]
        try:
            for args, future in zip(calls, futures, strict=False):
                outcome, value = future.result()
                if outcome == "missing":
                    task = parcel.key, parcel.contents, letter, args
                    futures.append(self.submit(parcels.perform, *task))
                    outcome, value = futures[-1].result()
                if outcome == "failed":
                    raise parcel.error(*value)
                results.append(value)
        except BaseException:
            for future in futures:
                with contextlib.suppress(Exception):  # the executor itself may be what failed
                    future.cancel()
            raise
        return results

    def submit(self, function: Callable[..., Any], *args: Any) -> Any:
        return self.executor.submit(function, *args)

    def deliver(self, parcel: parcels.Parcel) -> None:
        tasks = [self.submit(_receive, parcel.key, parcel.contents) for _ in range(self.count())]
        for task in tasks:
            task.result()

    def close(self) -> None:
        if self.parcel is not None:
            self.parcel.close()


def _receive(key: str, contents: bytes) -> None:
    parcels.receive(key, contents)
    time.sleep(0.02)  # so that the next copy goes to another worker
