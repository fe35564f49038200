"""Times mcframe beside its peers, and prints the ratios.

    python tests/benchmarks/run.py [ROW ...]

With no rows it runs them all. Each contestant has a process of its own, one after another, and
a peer that isn't installed is left out. The files whose names begin with `bench_` hold the rows.
"""

import importlib
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import ROWS

HERE = Path(__file__).parent
FEWEST, MOST, SECONDS = 5, 41, 0.5  # warm calls, which go on until they have taken so long


def measure(row, name):
    """In the contestant's process: the first call's seconds, and the median of the warm ones."""
    began = time.perf_counter()
    run = row.contestants[name]()
    result = run(0)
    first = time.perf_counter() - began
    figures, spent = [], 0.0
    for seed in range(1, 1 + MOST):
        if seed > FEWEST and spent > SECONDS:
            break
        del result
        began = time.perf_counter()
        result = run(seed)
        seconds = time.perf_counter() - began
        spent += seconds
        figures.append(row.figure(result, seconds))
    return {"first": first, "figure": statistics.median(figures), "check": row.check(result)}


def in_own_process(row_name, name):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # the cores go to chains and paths
    environment.pop("OPENBLAS_CORETYPE", None)  # it would hold a peer to an older processor
    command = [sys.executable, __file__, "--contestant", row_name, name]
    process = subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(process.stdout.splitlines()[-1])


def report(row_name):
    row = ROWS[row_name]
    print(f"{row_name}: {row.title} ({row.unit})", flush=True)
    ours = None
    for name in row.contestants:
        if (found := in_own_process(row_name, name)) is None:
            print(f"  {name:22} is not installed")
            continue
        ours = ours or found["figure"]
        ratio = "" if name.startswith("mcframe") else f"ours is {ours / found['figure']:.2f}x"
        line = f"  {name:22} {found['figure']:10.4g}  {ratio:16}"
        print(f"{line} first call {found['first']:5.2f} s  {found['check']}", flush=True)


def main(args):
    for path in sorted(HERE.glob("bench_*.py")):
        importlib.import_module(path.stem)
    if args[:1] == ["--contestant"]:
        try:
            print(json.dumps(measure(ROWS[args[1]], args[2])))
        except ModuleNotFoundError:
            print("null")
    elif unknown := set(args) - set(ROWS):
        sys.exit(f"There is no row {min(unknown)}. The rows are: {' '.join(ROWS)}")
    else:
        for name in args or ROWS:
            report(name)


if __name__ == "__main__":
    main(sys.argv[1:])
