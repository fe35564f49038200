"""Recycling proposals always helps under Barker's rule, and can hurt under Metropolis's."""

import attrs
import matplotlib.pyplot as plt
import numpy as np

import mcframe as mc


@attrs.frozen
class Table(mc.Target):
    probabilities: np.ndarray
    dim = 1
    discrete = True

    def log_density(self, x):
        return np.log(self.probabilities[x[0]])


@attrs.frozen
class Matrix(mc.Proposal):
    q: np.ndarray

    def propose(self, x, rng):
        y = rng.choice(len(self.q), p=self.q[x[0]])
        return y, np.log(self.q[y, x[0]] / self.q[x[0], y])


CHAINS = {  # the law, the proposal and the function
    "A": ([0.6, 0.3, 0.1], [[0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]], [0.0, 1, 2]),
    "B": ([0.2, 0.3, 0.5], [[0, 0.9, 0.1], [0.6, 0, 0.4], [0.1, 0.9, 0]], [0.0, 3, 2]),
}
EXACT = {  # asymptotic variances, plain and recycled
    ("A", mc.Metropolis): (0.5786, 0.2464),
    ("A", mc.Barker): (0.9167, 0.3256),
    ("B", mc.Metropolis): (0.3561, 0.4124),
    ("B", mc.Barker): (1.6794, 0.4613),
}
DRAWS, variances = 200_000, []
for (name, rule), answers in EXACT.items():
    law, q, f = map(np.array, CHAINS[name])
    kernel = mc.MetropolisHastings(Matrix(q), rule(), keep_proposals=True)
    trace = mc.Sampler(Table(law), kernel).run(DRAWS, init=[0], seed=1)
    for recycle, exact in zip((False, True), answers, strict=True):
        mean = trace.estimate(lambda x, f=f: f[x[0]], recycle=recycle)
        variances.append(4 * DRAWS * mean.stderr**2)
        print(
            f"{name} {rule.__name__:10} {'recycled' if recycle else 'plain':8} {mean:.4f} "
            f"(exact {law @ f:.1f})  asymptotic variance {variances[-1]:.3f} (exact {exact:.3f})"
        )

figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
places = np.arange(4)[:, None] + [-0.2, 0.2]
for column, label in enumerate(["plain", "recycled"]):
    axes.bar(places[:, column], variances[column::2], 0.4, label=label)
axes.plot(places.ravel(), np.ravel(list(EXACT.values())), "k_", markersize=20, label="exact")
axes.set_xticks(range(4), [f"chain {name}, {rule.__name__}" for name, rule in EXACT])
axes.set_ylabel("asymptotic variance")
axes.legend()
figure.savefig("waste_recycling.png", dpi=120)
