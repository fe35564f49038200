"""A bar that, by default, appears once a run has proved long, in a terminal or a notebook."""

from __future__ import annotations

import sys
import time
from typing import Any, Self

SECONDS_BEFORE_BAR = 2.0


class Progress:
    def __init__(self, total: int, wanted: bool | None, done: int = 0) -> None:
        self.total, self.wanted = total, wanted
        self.done, self.began = done, time.monotonic()
        self.bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.close()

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
