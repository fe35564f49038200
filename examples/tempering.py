"""Two unequal modes, 30 standard deviations apart: a plain walk against tempering."""

import math
import warnings

import matplotlib.pyplot as plt
import numpy as np

import mcframe as mc
from mcframe import plots


class DistantModes(mc.Target):
    dim = 1

    def log_density(self, x):
        return np.logaddexp(math.log(0.3) - x[0] ** 2 / 2, math.log(0.7) - (x[0] - 30) ** 2 / 2)


walk = mc.MetropolisHastings(mc.RandomWalk())
kernels = {
    "random walk": walk,
    "parallel tempering": mc.ParallelTempering(walk),
    "simulated tempering": mc.SimulatedTempering(walk),
}
figure, panels = plt.subplots(2, 2, figsize=(9, 6), layout="constrained")
for (name, kernel), axes in zip(kernels.items(), panels.flat, strict=False):
    trace = mc.Sampler(DistantModes(), kernel).run(20_000, init=[0], seed=1)
    with warnings.catch_warnings(action="ignore"):  # the plain walk never gets there
        print(f"{name:20} P[x > 15]: {trace.estimate(lambda x: x[0] > 15):48} exact 0.7")
    axes.plot(trace.draws[0, :1000, 0], ".", markersize=2)
    axes.set(title=name, xlabel="draw", ylabel="x", ylim=(-5, 35))
plots.ladder(trace, panels[1, 1]).set_title("the ladders that simulated tempering chose")
figure.savefig("tempering.png", dpi=120)
