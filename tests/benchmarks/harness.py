"""What the benchmark's rows share."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

THREADS = 2


class Row(NamedTuple):
    """A contestant is a function that does the set-up and returns `run(seed)`. Ours comes first."""

    title: str
    unit: str
    figure: Callable  # of a run's result and its seconds
    check: Callable  # a summary of the result, by which to see that all did the same job
    contestants: dict[str, Callable]


ROWS: dict[str, Row] = {}


def steps_row(name, title, steps, contestants):
    def check(x):
        x = x.reshape(-1, x.shape[-1])[:, :3]
        return f"mean {x.mean(0).round(3)} sd {x.std(0).round(3)}"

    ROWS[name] = Row(title, "M steps/s", lambda _, s: steps / s / 1e6, check, contestants)


def jax_on(devices, generator):
    """JAX in float64, with a host device for each core that it should use."""
    os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={devices}"
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_prng_impl", generator)
    return jax


def by_hand(function):
    """How an expert would compile a loop."""
    import numba

    return numba.njit(function, fastmath=True, nogil=True)


def on_threads(loop, shape):
    """`run(seed)`, where `loop(rng, part)` fills its share of the output's first axis."""

    def run(seed):
        out = np.empty(shape)
        with ThreadPoolExecutor(THREADS) as pool:
            generators = np.random.default_rng(seed).spawn(THREADS)
            list(pool.map(loop, generators, np.split(out, THREADS)))
        return out

    return run
