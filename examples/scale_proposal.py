"""A proposal that multiplies never changes sign; a random walk beside it mends that."""

import warnings

import matplotlib.pyplot as plt
import numpy as np

import mcframe as mc


class Quartic(mc.Target):
    dim = 1

    def log_density(self, x):
        return -2 * np.log1p(x[0] ** 2)


def run(kernel, init):
    return mc.Sampler(Quartic(), kernel).run(50_000, init=init, seed=1)


scaling = mc.MetropolisHastings(mc.ScaleMixture(a=2, eps=0.5))
half = run(scaling, init=[1])
lattice = run(mc.MetropolisHastings(mc.ScaleMixture(a=2, eps=0)), init=[1])
mended = run(mc.Mixture([scaling, mc.MetropolisHastings(mc.RandomWalk(1))]), init=[1])
print(f"median of x > 0    {half.estimate(quantile=0.5)[0]:36} exact 0.44161")
print(f"P[x = 1], eps = 0  {lattice.estimate(lambda x: x[0] == 1):36} exact 0.22064")
print(f"P[x < 0], mixed    {mended.estimate(lambda x: x[0] < 0):36} exact 0.5")

with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    run(scaling, init=[[-1], [-1], [1], [1]])
print(f"Started on both sides, with no random walk: {caught[0].message}")

x = np.linspace(-3, 3, 61)
figure, panels = plt.subplots(1, 2, figsize=(9, 3.5), sharey=True, layout="constrained")
for axes, trace, title in zip(panels, (half, mended), ("Scaling alone", "Mixed"), strict=True):
    counts, _ = np.histogram(trace.draws, x)
    axes.stairs(counts / trace.draws.size / np.diff(x), x, fill=True, alpha=0.5, label="draws")
    axes.plot(x, 2 / np.pi / (1 + x**2) ** 2, "k", label="target")
    axes.set(title=f"{title}, from x = 1", xlabel="x", ylabel="density")
    axes.legend()
figure.savefig("scale_proposal.png", dpi=120)
