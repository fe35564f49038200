"""Self-normalised importance sampling of x² exp(-x), from an exponential proposal."""

import math

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import mcframe as mc


class Gamma3(mc.Target):
    dim = 1

    def log_density(self, x):
        return 2 * math.log(x[0]) - x[0] if x[0] > 0 else -math.inf


exact, proposal = stats.gamma(3), stats.expon(scale=2)
sample = mc.importance_sample(Gamma3(), proposal, draws=5000, seed=1)
for name, found, value in [
    ("mean", sample.mean()[0], exact.mean()),
    ("variance", sample.variance()[0], exact.var()),
    ("P[x ≤ 2]", sample.cdf(2)[0], exact.cdf(2)),
    ("median", sample.quantile(0.5)[0], exact.median()),
    ("95% quantile", sample.quantile(0.95)[0], exact.ppf(0.95)),
    ("integral", sample.normalising_constant(), 2),
]:
    print(f"{name:13} {found:30} exact {value:.4f}")
print(f"The weights' ESS is {sample.ess / len(sample.draws):.3f} of the draws; exact 0.633.")

x = np.linspace(0.5, 8, 16)
cdf = sample.cdf(x)[:, 0]
figure, axes = plt.subplots(figsize=(6, 3.8), layout="constrained")
grid = np.linspace(0, 8, 200)
axes.plot(grid, exact.cdf(grid), "k", linewidth=1, label="target")
axes.plot(grid, proposal.cdf(grid), "--", color="grey", label="proposal")
axes.errorbar(x, cdf.value, 2 * cdf.stderr, fmt=".", capsize=3, label="weighted draws, ± 2 s.e.")
axes.set(title="Importance sampling", xlabel="x", ylabel="distribution function")
axes.legend()
figure.savefig("importance_sampling.png", dpi=120)
