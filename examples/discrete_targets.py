"""Two laws on the integers: a binomial by independent proposals, a geometric by a walk."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import mcframe as mc


class Binomial(mc.Target):
    dim = 1
    discrete = True

    def log_density(self, x):
        return mc.logpdf.binomial(x[0], 20, 0.3)


class Geometric(mc.Target):
    dim = 1
    discrete = True

    def log_density(self, x):
        return mc.logpdf.geometric(x[0], 0.3)


cases = [
    ("Binomial(20, 0.3)", Binomial(), mc.Independence(stats.randint(0, 21)), stats.binom(20, 0.3)),
    ("Geometric(0.3)", Geometric(), mc.IntegerWalk(3), stats.geom(0.3)),
]
figure, panels = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
for axes, (name, target, proposal, law) in zip(panels, cases, strict=True):
    trace = mc.Sampler(target, mc.MetropolisHastings(proposal)).run(100_000, seed=1)
    print(name)
    print(f"  mean     {trace.estimate()[0]:34} exact {law.mean():.4f}")
    print(f"  variance {trace.estimate(statistic='variance')[0]:34} exact {law.var():.4f}")

    k = np.arange(16)
    shares = np.bincount(trace.draws.ravel(), minlength=len(k))[k] / trace.draws.size
    axes.bar(k, shares, color="lightsteelblue", label="draws")
    axes.plot(k, law.pmf(k), "k.", label="exact")
    axes.set(title=f"{name} by {type(proposal).__name__}", xlabel="x", ylabel="probability")
    axes.set_xticks(k[::3])
    axes.legend()
figure.savefig("discrete_targets.png", dpi=120)
