"""The chance of crossing a double well: plainly, with an added drift, and with a learned one."""

import math

import attrs
import matplotlib.pyplot as plt
import numpy as np

import mcframe as mc

PATHS = 200_000
EXACT = {5: 0.0331463, 40: 1.353718e-08}  # for Euler's chain, from its transition operator
EXACT_FACTORS = {0.0: 1.0, 0.5: 4.130, 1.0: 10.83, 1.5: 13.68, 2.0: 6.434}


@attrs.frozen
class DoubleWell(mc.SDE):
    beta: float

    def drift(self, t, x):
        return x - x**3

    def diffusion(self, t, x):
        return math.sqrt(2 / self.beta)


def crossing(beta, control):
    simulator = mc.Simulator(DoubleWell(beta), dt=0.01)
    return simulator.estimate(lambda x: x > 0, -1.0, 1.0, paths=PATHS, control=control, seed=1)


def push(b):
    return lambda t, x: b if x < 0 else 0.0


def factor(beta, estimate):
    return EXACT[beta] * (1 - EXACT[beta]) / (PATHS * estimate.stderr**2)


runs = [(5, "plain", None), (5, "b = 1.5", push(1.5)), (5, "auto", "auto"), (40, "auto", "auto")]
factors = {}
for beta, name, control in runs:
    found = crossing(beta, control)
    factors[beta, name] = factor(beta, found)
    print(
        f"β = {beta:<2} {name:8} {found.value:.4e} ± {found.stderr:.1e}   exact {EXACT[beta]:.4e}"
        f"   variance cut {factors[beta, name]:.3g} times"
    )

drifts = np.linspace(0, 1.75, 8)
plt.semilogy(drifts, [factor(5, crossing(5, push(b))) for b in drifts], "o-", label="measured")
plt.plot(list(EXACT_FACTORS), list(EXACT_FACTORS.values()), "kx", markersize=10, label="exact")
plt.axhline(factors[5, "auto"], color="C1", label='control="auto"')
plt.axhline(143.5, color="grey", linestyle=":", label="the best of all added drifts")
plt.xlabel("b, the drift added where x < 0")
plt.ylabel("factor by which the variance falls")
plt.title("Crossing a double well at β = 5")
plt.legend(loc="lower right")
plt.savefig("double_well.png", dpi=120)
