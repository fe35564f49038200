"""How fast the paths of a forced double well converge, under three schemes."""

import math

import matplotlib.pyplot as plt

import mcframe as mc
from mcframe import plots


class ForcedWell(mc.SDE):
    def drift(self, t, x):
        return x - x**3 + math.sin(3 * t)

    def diffusion(self, t, x):
        return 0.7


class RoughWell(ForcedWell):
    def diffusion(self, t, x):
        return 0.7 * math.sqrt(1 + x**2)


figure, axes = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
cases = {
    "Multiplicative noise": (RoughWell(), {mc.EulerMaruyama(): 0.5, mc.Milstein(): 1.0}),
    "Additive noise": (ForcedWell(), {mc.EulerMaruyama(): 1.0, mc.SRA1(): 1.5}),
}
for ax, (title, (sde, orders)) in zip(axes, cases.items(), strict=True):
    for scheme, order in orders.items():
        study = mc.strong_order(mc.Simulator(sde, scheme, dt=1 / 64), 0.5, 1.0, seed=1)
        print(f"{title:21} {study.scheme:14} exact order {order}, estimate {study.order}")
        plots.convergence(study, ax)
    ax.set_title(title)
figure.savefig("strong_order.png", dpi=120)
