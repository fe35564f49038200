"""A density known only through Poisson counts, which are often zero, is still sampled exactly."""

import matplotlib.pyplot as plt
import numpy as np

import mcframe as mc

MASSES = np.array([0.5, 1.0, 3.0, 2.0, 0.25])


class Counts(mc.NoisyTarget):
    dim = 1
    discrete = True

    def log_estimate(self, x, rng):
        return np.log(rng.poisson(MASSES[x[0]]))


class RoundTheRing(mc.Proposal):
    def propose(self, x, rng):
        if rng.random() < 0.7:
            return (x + 1) % 5, np.log(0.3 / 0.7)
        return (x - 1) % 5, np.log(0.7 / 0.3)


trace = mc.Sampler(Counts(), mc.MetropolisHastings(RoundTheRing())).run(100_000, init=[4], seed=1)
print(f"mean of x        {trace.estimate(lambda x: x[0]):34} exact 2.0741 (ESS 58,351)")
print(f"acceptance       {mc.estimate(trace.stats['acceptance_rate']):34} exact 0.3548")
print(f"kept estimate Z  {mc.estimate(np.exp(trace.stats['lp'])):34} exact 3.1204")

law = trace.estimate(lambda x: x[0] == np.arange(5))
figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
axes.bar(range(5), law.value, yerr=2 * law.stderr, label="pseudo-marginal chain")
axes.plot(MASSES / MASSES.sum(), "k_", markersize=50, label="exact")
axes.set(xlabel="x", ylabel="probability", title="Noisy estimates, exact law")
axes.legend(markerscale=0.4)
figure.savefig("pseudo_marginal.png", dpi=120)
