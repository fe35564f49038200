"""How one call is run: where, with what checkpoint, and what is left if it is stopped."""

from __future__ import annotations

import time
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from mcframe.core import arguments
from mcframe.core.errors import warn
from mcframe.core.running.work import Piece

if TYPE_CHECKING:
    from mcframe.core.running.checkpoints import Checkpoint, Stage
    from mcframe.core.running.workers import Workers

# Ctrl-C in a shorter call is passed on, so that it can stop a loop of them.
SECONDS_WORTH_KEEPING = 0.25


class Course:
    """The options that change no result. `result` is the best that the call has so far.

    As a context, it ends a call that Ctrl-C has stopped with a warning instead of an exception,
    and hands what there is to any other exception, as its `partial`.
    """

    def __init__(
        self,
        threads: int | None = None,
        executor: Any = None,
        checkpoint: Any = None,
        progress: bool | None = False,
    ) -> None:
        self.threads = None if threads is None else arguments.whole_number("threads", threads)
        self.progress, self.began = progress, time.monotonic()
        self.result: Any = None
        self.workers: Workers | None = None
        self.checkpoint: Checkpoint | None = None
        if executor is not None:
            from mcframe.core.running.workers import workers_of

            self.workers = workers_of(executor)
        if checkpoint is not None:
            from mcframe.core.running import checkpoints

            self.checkpoint = checkpoints.Checkpoint(checkpoint)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: Any, error: BaseException | None, __: TracebackType | None) -> bool:
        for resource in filter(None, [self.checkpoint, self.workers]):
            resource.close()
        if error is None or self.result is None:
            return False
        where = self.checkpoint and f" Repeat the call to carry on from {self.checkpoint.path}."
        if not isinstance(error, KeyboardInterrupt):
            vars(error)["partial"] = self.result
            error.add_note(
                "The result so far is this exception's `partial`: at a prompt or in a notebook, "
                f"sys.last_value.partial.{where or ''}"
            )
            return False
        if time.monotonic() < self.began + SECONDS_WORTH_KEEPING:
            return False
        warn(f"The run was interrupted, so this is only a part: {self.result!r}.{where or ''}")
        return True

    @property
    def folder(self) -> Path | None:
        return self.checkpoint.path if self.checkpoint else None

    def seed_for(self, seed: Any, settings: dict[str, Any], **mendable: Any) -> int:
        """The seed of a call. A checkpoint that other settings made is refused."""
        if self.checkpoint is None:
            return arguments.chosen_seed(seed)
        return self.checkpoint.claim(seed, settings, mendable)

    def next_stage(self, whole: Piece) -> Stage | None:
        return self.checkpoint.next_stage(whole) if self.checkpoint else None

    def keep(self, result: Any) -> None:
        self.result = self.result if result is None else result
