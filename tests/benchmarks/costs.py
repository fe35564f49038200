"""Start-up, compile time, the cost of a tiny call, and memory.

python tests/benchmarks/costs.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

from bench_chains import Gaussian, TwoModes
from bench_paths import DoubleWell

import mcframe as mc

HERE = Path(__file__).parent
IMPORTS = "import mcframe as mc; from bench_chains import *; from bench_paths import *"
SAMPLE = (
    "mc.Sampler({}(), mc.MetropolisHastings(mc.RandomWalk())).run(10_000).estimate(lambda x: x[0])"
)
SIMULATE = "mc.Simulator({}(), dt=0.01).estimate(lambda x: np.sum(x) > 0, {}, 1, paths={})"
SCRIPT = f"{SAMPLE.format('TwoModes')}; {SIMULATE.format('DoubleWell', -1, 10_000)}"


def process(label, *args):
    began = time.perf_counter()
    child = subprocess.Popen([sys.executable, *args], cwd=HERE, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    print(f"{label:52} {time.perf_counter() - began:6.2f} s  {usage.ru_maxrss / 1e3:5.0f} MB")


def tiny(label, call):
    call()
    print(
        f"{label:52} {statistics.median(timeit.repeat(call, number=1, repeat=300)) * 1e3:6.2f} ms"
    )


def main():
    for label, code in [
        ("A script that samples and simulates, empty cache", SCRIPT),
        ("The same again", SCRIPT),
        ("A process with a new Target", SAMPLE.format("Gaussian")),
        ("A process with a new Target, under NUTS", "mc.Sampler(TwoModes(1.0)).run()"),
        (
            "A process with a new SDE",
            SIMULATE.format("Heston", (1, 0.04), 10_000).replace("> 0", ""),
        ),
        ("1e8 paths of 100 steps", SIMULATE.format("DoubleWell", -1, 10**8)),
    ]:
        process(label, "-c", f"{IMPORTS}; {code}")
    process("The quickstart, empty cache", HERE.parents[1] / "examples/quickstart.py")

    walk, simulator = mc.MetropolisHastings(mc.RandomWalk(2.0)), mc.Simulator(DoubleWell(), dt=0.1)
    tiny("Random walk, 10 draws", lambda: mc.Sampler(TwoModes(), walk).run(10))
    langevin = mc.Sampler(Gaussian(), mc.MetropolisHastings(mc.Langevin(0.5)))
    tiny("MALA with a hand-written gradient, 10 draws", lambda: langevin.run(10))
    tiny(
        "The default kernel, 10 + 10 steps",
        lambda: mc.Sampler(TwoModes(1.0)).run(10, warmup=10, seed=1),
    )
    tiny("One path of 10 steps", lambda: simulator.run(-1, 1))
    tiny("An estimate from 100 paths", lambda: simulator.estimate(lambda x: x, -1, 1, paths=100))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["MCFRAME_CACHE_DIR"]:
        main()
