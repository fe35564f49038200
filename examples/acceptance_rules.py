"""Acceptance and efficiency on N(0, 1): Metropolis against Barker, and independence samplers."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import mcframe as mc


class Normal(mc.Target):
    dim = 1

    def log_density(self, x):
        return -(x[0] ** 2) / 2


def report(name, kernel, acceptance, time):
    trace = mc.Sampler(Normal(), kernel).run(100_000, seed=1)
    rate, share = mc.estimate(trace.stats["acceptance_rate"]), mc.ess(trace.draws[..., 0]) / 400_000
    print(
        f"{name:26} acceptance {rate.value:.4f} ± {rate.stderr:.4f} (exact {acceptance:.4f})"
        f"   ESS per draw {share:.3f} (exact {1 / time:.3f})"
    )
    return trace


# For each scale, the exact acceptance and autocorrelation time under each rule.
EXACT = {
    0.5: [(0.8440, 22.746), (0.4730, 36.715)],
    1.0: [(0.7048, 8.300), (0.4171, 12.491)],
    2.4: [(0.4423, 4.397), (0.2755, 6.765)],
    5.0: [(0.2422, 6.217), (0.1535, 9.656)],
}
steps = np.arange(1, 100_001)
figure, panels = plt.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
for scale, answers in EXACT.items():
    for axes, rule, exact in zip(panels, (mc.Metropolis(), mc.Barker()), answers, strict=True):
        name = type(rule).__name__
        kernel = mc.MetropolisHastings(mc.RandomWalk(scale), rule)
        trace = report(f"{name}, scale {scale}", kernel, *exact)
        running = trace.stats["acceptance_rate"][0].cumsum() / steps
        (line,) = axes.semilogx(steps[9:], running[9:], label=f"scale {scale}")
        axes.axhline(exact[0], color=line.get_color(), linestyle=":")
        axes.set(title=f"{name} (dotted: exact)", xlabel="steps", ylim=(0, 1))
panels[0].set_ylabel("running acceptance rate")
panels[1].legend(ncols=2)
figure.savefig("acceptance_rules.png", dpi=120)

# Where π ≤ M g, no state accepts less than 1/M, and so neither does the chain.
for name, law, bound, exact in [
    ("N(0, 4)", stats.norm(0, 2), 2.0, (0.5903, 1.870)),
    ("t(3)", stats.t(3), 1.1704, (0.8813, 1.235)),
]:
    report(
        f"g = {name}, 1/M = {1 / bound:.3f}", mc.MetropolisHastings(mc.Independence(law)), *exact
    )
