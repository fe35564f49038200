"""Three option prices to a requested total error, by multilevel Monte Carlo."""

import math

import matplotlib.pyplot as plt

import mcframe as mc

DISCOUNT = math.exp(-0.05)


def call(x):
    return DISCOUNT * max(x - 100, 0)


options = {
    "European": (call, 10.450584),
    "lookback": (mc.Payoff(lambda x, low: DISCOUNT * (x - low), mc.Minimum()), 17.216802),
    "down-and-out": (mc.KnockOut(call, lower=85), 9.949270),
}
simulator = mc.Simulator(mc.GeometricBrownianMotion(mu=0.05, sigma=0.2), mc.Milstein(), dt=1.0)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
for name, (payoff, exact) in options.items():
    price = simulator.multilevel(payoff, x0=100.0, t_end=1.0, error=0.01, seed=1)
    print(f"{name:13} {price.value:.3f} ± {price.error:.3f}   exact {exact:.3f}", end="")
    print(f"   {len(price.levels)} levels, {price.steps:,} steps")
    dts = [level.dt for level in price.levels]
    left.loglog(dts, [level.variance for level in price.levels], "o-", label=name)
    right.loglog(dts, [level.paths for level in price.levels], "o-")
left.set(xlabel="the level's dt", ylabel="variance of the level's correction")
right.set(xlabel="the level's dt", ylabel="paths")
left.legend()
figure.suptitle("Short steps need few paths")
figure.savefig("multilevel.png", dpi=120)
