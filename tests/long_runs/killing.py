"""Kills a run with SIGKILL at random moments, and prints whether it ends as an unbroken one does.

    python tests/long_runs/killing.py FOLDER KILLS SCALE

At a SCALE of 1, moments lie up to 2 s apart. A smaller one shrinks the run and its legs alike.
"""

import functools
import os
import random
import signal
import sys
import time
import traceback
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from long_jobs import WALK, bits
from problems import TwoModes

import mcframe as mc
from mcframe.core.running import checkpoints, legs


def was_killed(call, seconds):
    if not (child := os.fork()):
        try:
            call()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    time.sleep(seconds)
    os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


def main(folder, kills, scale):
    if scale < 1:  # so that many kills land within a save
        legs.SHORTEST, legs.LONGEST, checkpoints.SHARE_OF_TIME = 0.002, scale / 4, 0.5
    warnings.simplefilter("ignore", DeprecationWarning)  # of fork, because BLAS has idle threads
    size = int(1e6 * scale)
    run = functools.partial(mc.Sampler(TwoModes(), WALK).run, size, warmup=20 * size, thin=50)
    unbroken, chance = bits(run(seed=1)), random.Random(1)
    run(warmup=1000, thin=1, checkpoint=folder / "compiled")
    for attempt in range(kills):
        call = functools.partial(run, seed=1, checkpoint=folder / str(attempt))
        while kills and was_killed(call, chance.uniform(0, 2 * scale)):
            kills -= 1
        print("saved" if (folder / str(attempt) / "previous.npz").exists() else "unsaved")
        print("same" if bits(call()) == unbroken else "different")
        if not kills:
            break


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
