"""A run that fails part of the way through carries on from its checkpoint, to the same draws."""

import itertools
import tempfile
import time
import warnings

import matplotlib.pyplot as plt
import numpy as np

import mcframe as mc

calls = itertools.count()


class Fragile(mc.Target):
    """N(3, 1), from a solver that breaks down once."""

    dim = 1

    def log_density(self, x):
        time.sleep(0)  # stands for code that can't be compiled
        if next(calls) == 8000:
            raise ConnectionError("the licence server is down")
        return -0.5 * (x[0] - 3) ** 2


warnings.simplefilter("ignore", mc.InterpreterWarning)
sampler = mc.Sampler(Fragile(), mc.MetropolisHastings(mc.RandomWalk(2.4)))
settings = {"draws": 3000, "warmup": 100, "seed": 1}
with tempfile.TemporaryDirectory() as folder:
    try:
        sampler.run(**settings, checkpoint=folder)
    except ConnectionError as error:
        kept = error.partial.draws.shape[1]
        print(f"Stopped, since {error}, with {kept:,} draws in each chain")
    trace = sampler.run(**settings, checkpoint=folder)

print(
    "The same draws as an unbroken run:", np.array_equal(trace.draws, sampler.run(**settings).draws)
)
print(f"Mean {trace.estimate(lambda x: x[0])}, exactly 3")

_, ax = plt.subplots(figsize=(8, 3), layout="constrained")
draws = np.arange(settings["draws"])
ax.plot(draws[:kept], trace.draws[0, :kept], lw=0.6, label="before the failure")
ax.plot(draws[kept:], trace.draws[0, kept:], lw=0.6, label="from the checkpoint")
ax.set(xlabel="draw", ylabel="x", title="One chain, in two calls", ylim=(-1.5, 8.5))
ax.legend(ncols=2, loc="upper center")
plt.savefig("long_run.png")
