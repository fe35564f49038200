"""A random walk between two modes: autocorrelations, three error bars, and how often they cover."""

import sys

import matplotlib.pyplot as plt
import numpy as np

import mcframe as mc
from mcframe import plots


class TwoModes(mc.Target):
    dim = 2

    def log_density(self, x):
        return np.logaddexp(-(x[0] ** 2) / 2, -((x[0] - 7) ** 2) / 2) - x[1] ** 2 / 2


METHODS = "truncated", "batch_means", "spectral"
AUTOCORRELATIONS = {1: 0.9769, 5: 0.9076, 10: 0.8443, 50: 0.5076, 100: 0.2699}
sampler = mc.Sampler(TwoModes(), mc.MetropolisHastings(mc.RandomWalk(scale=2.0)))
trace = sampler.run(100_000, chains=1, seed=1)
for i, (mean, variance, ess) in enumerate([(3.5, 13.25, 660), (0, 1, 13_515)]):
    print(f"x[{i}] variance    {trace.estimate(statistic='variance')[i]:34} exact {variance}")
    for method in METHODS:
        print(f"x[{i}] {method:11} {trace.estimate(method=method)[i]:34} exact {mean}, ESS {ess:,}")

# Each chain is a repeat of the experiment. For 2,000 repeats: python two_modes.py 20
batches = int(sys.argv[1]) if sys.argv[1:] and sys.argv[1].isdigit() else 2
covered = {method: [] for method in METHODS}
for seed in range(batches):
    x = sampler.run(100_000, chains=100, seed=100 + seed).draws[:, :, 0]
    for method, hits in covered.items():
        low, high = mc.estimate(x, method=method, per_chain=True).interval()
        hits.extend((low < 3.5) & (high > 3.5))
for method, hits in covered.items():
    share = np.mean(hits)
    error = np.sqrt(share * (1 - share) / len(hits))
    print(f"{method:11} covers {share:.3f} ± {error:.3f} of {len(hits):,} repeats (nominal 0.95)")

figure, panels = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
plots.draws_over_contours(trace, TwoModes(), panels[0, 0])
plots.running_mean(trace, lambda x: x[0], 3.5, panels[0, 1])
plots.running_acceptance(trace, panels[1, 0]).axhline(0.3015, color="k", linestyle=":")
panels[1, 1].plot(mc.autocorrelation(trace.draws, 300), label=["x[0]", "x[1]"])
panels[1, 1].plot(*zip(*AUTOCORRELATIONS.items(), strict=True), "k.", label="exact, x[0]")
panels[1, 1].set(xlabel="lag", ylabel="autocorrelation")
panels[1, 1].legend()
figure.savefig("two_modes.png", dpi=120)
