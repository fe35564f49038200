"""Seconds from the start of a process to a default run's draws, for eight models of posteriordb.

python tests/benchmarks/first_draws.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TESTS = Path(__file__).parents[1]
sys.path.append(str(TESTS))
from targets.posteriors import MODELS  # noqa: E402

RUN = "from targets.posteriors import load, mc; mc.Sampler(load({!r})[0]).run(seed=1)"
# Any model that is not among the lightest leaves the package's own code in the cache.
OTHER = """
import mcframe as mc
class Normal(mc.Target):
    dim = 20
    def log_density(self, x):
        return -x @ x / 2
mc.Sampler(Normal()).run(seed=1)
"""


def seconds(code, cache):
    began, environment = time.perf_counter(), os.environ | {"MCFRAME_CACHE_DIR": cache}
    subprocess.run([sys.executable, "-c", code], cwd=TESTS, env=environment, check=True)
    return time.perf_counter() - began


if __name__ == "__main__":
    print(f"{'':28}{'Empty cache':>12}{'New model':>12}{'Again':>12}")
    with tempfile.TemporaryDirectory() as used:
        seconds(OTHER, used)
        for name in MODELS:
            with tempfile.TemporaryDirectory() as empty:
                times = [seconds(RUN.format(name), cache) for cache in (empty, used, used)]
            print(f"{name:28}" + "".join(f"{one:12.2f}" for one in times), flush=True)
