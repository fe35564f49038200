"""Runs compiled loops in short chunks on threads, so that Python keeps control between them."""

from __future__ import annotations

import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

from mcframe.core.arguments import whole_number
from mcframe.core.compiler import Program

CHUNK_SECONDS = 0.02
CALL_SECONDS = 2e-5  # a generous allowance for what a chunk costs beyond its steps
WORTH_A_THREAD = 0.001  # seconds of work that is left
SECONDS_BEFORE_BAR = 2.0


def thread_count(threads: Any) -> int:
    """`threads`, or else NUMBA_NUM_THREADS, or else the number of cores that we may use."""
    from numba import config

    return config.NUMBA_NUM_THREADS if threads is None else whole_number("threads", threads)


class Runner:
    """Spreads units of work (chains, or blocks of paths), each of many steps, over threads.

    Step s of unit u has the position u * length + s. `program(worker, start, stop)` runs a
    range of positions. One worker runs all of a unit, in order, so the division into chunks
    and the number of threads can't change a result.
    """

    def __init__(self, program: Program, total: int, threads: Any, progress: bool | None) -> None:
        program.warn_if_interpreted()
        self._program, self._threads = program, thread_count(threads)
        if program.is_interpreted and threads is None:  # the user's code may not be thread-safe
            self._threads = 1
        self._pool = ThreadPoolExecutor(self._threads, thread_name_prefix="mcframe")
        self._lock = threading.Lock()
        self._progress = _Progress(total, progress)
        self._chunk = 1  # steps; it follows the measured speed
        self._next = self._end = 0
        self._stopped = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        self._pool.shutdown()
        self._progress.close()

    def run(self, units: range, length: int) -> None:
        self._next, self._end = units.start, units.stop
        self._helpers: list[Future[None]] = []
        self._work(0, length)
        for helper in self._helpers:
            helper.result()

    def _work(self, worker: int, length: int) -> None:
        """Worker 0 is the calling thread. It starts the others once the job proves large."""
        try:
            while claimed := self._claim(length):
                start, stop = claimed.start * length, claimed.stop * length
                while start < stop and not self._stopped:
                    steps = min(self._chunk, stop - start)
                    pace = self._timed(worker, start, steps)
                    start += steps
                    units = self._end - self._next
                    if worker == 0 and not self._helpers and units * length * pace > WORTH_A_THREAD:
                        others = range(1, min(self._threads, 1 + units))
                        self._helpers = [self._pool.submit(self._work, i, length) for i in others]
        except BaseException:
            self._stopped = True
            raise

    def _claim(self, length: int) -> range:
        with self._lock:
            left = 0 if self._stopped else self._end - self._next
            count = min(left, max(1, min(self._chunk // length, left // (2 * self._threads))))
            self._next += count
            return range(self._next - count, self._next)

    def _timed(self, worker: int, start: int, steps: int) -> float:
        """Run a chunk. Returns the seconds that a step took."""
        began = time.perf_counter()
        self._program(worker, start, start + steps)
        seconds = time.perf_counter() - began + 1e-9
        with self._lock:
            fitting = int(steps * CHUNK_SECONDS / seconds)
            self._chunk = max(1, min(fitting, max(64 * steps, self._chunk)))
            self._progress.add(steps)
        return max(seconds - CALL_SECONDS, 0.0) / steps


class _Progress:
    """A bar that, by default, appears once a run has proved long, in a terminal or a notebook."""

    def __init__(self, total: int, wanted: bool | None) -> None:
        self.total, self.wanted = total, wanted
        self.done, self.began = 0, time.monotonic()
        self.bar: Any = None

    def add(self, steps: int) -> None:
        self.done += steps
        if self.bar is not None:
            self.bar.update(steps)
        elif self.wanted or (
            self.wanted is None and time.monotonic() > self.began + SECONDS_BEFORE_BAR
        ):
            from tqdm import tqdm

            self.bar = tqdm(
                desc="mcframe",
                total=self.total,
                initial=self.done,
                disable=False if self.wanted or "ipykernel" in sys.modules else None,
                bar_format="{l_bar}{bar}| {remaining} left",
            )

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
