import contextlib
import math
import random

import pytest

from mcframe.core.running import checkpoints, legs


class Killed(BaseException):
    pass


@pytest.fixture
def short_legs(monkeypatch):
    """Cuts every job at odd places, about a dozen times, and saves after each leg."""
    chance = random.Random(0)

    def note(pace, leg):
        pace.seconds, pace.steps = 1.0, chance.randint(1, pace.work.whole.size // 6 + 1)

    monkeypatch.setattr(legs._Pace, "note", note)
    monkeypatch.setattr(legs, "FIRST_PATH_STEPS", 1)
    monkeypatch.setattr(checkpoints, "SHARE_OF_TIME", math.inf)


@pytest.fixture
def stop_after(short_legs, monkeypatch):
    """`stop_after(n, call)` lets it save n times. It gives the result, or None if it was stopped.

    As in a crash, the next leg has written its rows by then, but no state to go with them.
    """
    save, left = checkpoints.Checkpoint.save, [math.inf]

    def save_or_die(checkpoint):
        if left[0] == 0:
            raise Killed
        left[0] -= 1
        save(checkpoint)

    def stop_after(saves, call):
        left[0] = saves
        try:
            with contextlib.suppress(Killed):
                return call()
        finally:
            left[0] = math.inf

    monkeypatch.setattr(checkpoints.Checkpoint, "save", save_or_die)
    return stop_after
