"""Runs compiled loops in short chunks on threads, so that Python keeps control between them."""

from __future__ import annotations

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from typing import Any

from mcframe.core.arguments import whole_number
from mcframe.core.compiler import Program
from mcframe.core.running.background import in_background
from mcframe.core.running.progress import Progress

CHUNK_SECONDS, LONGEST_CHUNK = 0.02, 0.4
GROWTH = 64  # a chunk is at most so many times the last, and a guessed pace is trusted no further
CALL_SECONDS = 2e-5  # a generous allowance for what a chunk costs beyond its steps
WORTH_A_THREAD = 3e-4  # seconds of work that is left
SLOW_STEP = 2e-4  # seconds; one of NUTS's steps can take a thousand times as long as the last

Call = Callable[[int, int, int], None]


def thread_count(threads: Any, program: Program | None = None) -> int:
    """`threads`, or else NUMBA_NUM_THREADS, or else the number of cores that we may use."""
    from numba import config

    if threads is not None:
        return whole_number("threads", threads)
    # Code that runs in the interpreter may not be thread-safe.
    return 1 if program is not None and program.is_interpreted else config.NUMBA_NUM_THREADS


def run_each(program: Program, count: int, threads: Any = None, progress: Any = None) -> None:
    """Run `count` independent positions."""
    program.warn_if_interpreted()
    with Progress(count, progress) as bar:
        Runner(program, threads, bar).run(range(count), 1)


class Runner:
    """Spreads units of work (chains, or blocks of paths), each of many steps, over threads.

    Step s of unit u has the position u * length + s. `program(worker, start, stop)` runs a
    range of positions. One worker runs all of a unit, in order, so the division into chunks
    and the number of threads can't change a result.
    """

    def __init__(
        self,
        program: Program,
        threads: Any,
        progress: Progress | None = None,
        pace: float = math.inf,
    ) -> None:
        self._program, self._threads = program, thread_count(threads, program)
        self._lock, self._progress = threading.Lock(), progress
        self.pace = pace  # the seconds that a step took; 0 only says to start on this thread
        self._chunk = max(1, int(CHUNK_SECONDS / GROWTH / pace)) if pace else 1  # steps
        self._quickest = math.inf  # of the calls
        self._next = self._end = 0
        self._stopped = False

    def run(self, units: range, length: int, call: Call | None = None) -> None:
        """`call` stands in for the program, if positions need translating."""
        self._next, self._end, self._call = units.start, units.stop, call or self._program
        self._helpers: list[Future[None]] = []
        try:
            if self._program.is_interpreted:  # some libraries work only in the main thread
                with _interruptible(self._program):
                    self._work(0, length)
            elif self.pace > SLOW_STEP:  # only a thread that waits can see Ctrl-C at once
                in_background(self._work, 0, length).result()
            else:
                self._work(0, length)
            for helper in self._helpers:
                helper.result()
        except BaseException as error:
            self._stopped = True
            self._program.cancel(CancelledError())
            for helper in self._helpers if isinstance(error, Exception) else ():
                helper.exception()
            raise
        finally:
            self._call = self._program  # `call` may refer to whatever owns this

    def _work(self, worker: int, length: int) -> None:
        """Worker 0 starts the others once the job proves large."""
        call = self._call
        try:
            while claimed := self._claim(length):
                start, stop = claimed.start * length, claimed.stop * length
                while start < stop and not self._stopped:
                    if worker == 0 and not self._helpers:
                        self._recruit(length)
                    steps = min(self._chunk, stop - start)
                    self._timed(call, worker, start, steps)
                    start += steps
        except BaseException:
            self._stopped = True
            raise

    def _recruit(self, length: int) -> None:
        units = self._end - self._next
        if WORTH_A_THREAD < units * length * self.pace < math.inf:
            others = range(1, min(self._threads, 1 + units))
            self._helpers = [in_background(self._work, i, length) for i in others]

    def _claim(self, length: int) -> range:
        with self._lock:
            left = 0 if self._stopped else self._end - self._next
            count = min(left, max(1, min(self._chunk // length, left // (2 * self._threads))))
            self._next += count
            return range(self._next - count, self._next)

    def _timed(self, call: Call, worker: int, start: int, steps: int) -> None:
        began = time.perf_counter()
        call(worker, start, start + steps)
        seconds = time.perf_counter() - began + 1e-9
        with self._lock:
            # A call sets up its state and its tables, which if large outlasts many steps.
            self._quickest = min(self._quickest, seconds)
            wanted = min(max(CHUNK_SECONDS, 10 * self._quickest), LONGEST_CHUNK)
            fitting = int(steps * wanted / seconds)
            self._chunk = max(1, min(fitting, max(GROWTH * steps, self._chunk)))
            self.pace = max(seconds - CALL_SECONDS, 0.0) / steps
            if self._progress is not None:
                self._progress.add(steps)


@contextlib.contextmanager
def _interruptible(program: Program) -> Iterator[None]:
    """Ctrl-C ends the run even if the user's code catches it, as a bare `except` does."""

    def interrupt(*_: Any) -> None:
        program.cancel(KeyboardInterrupt())
        raise KeyboardInterrupt

    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
