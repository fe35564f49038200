"""Mean-square stability of θ-Euler: regions for the linear equation, paths for a logistic one."""

import warnings

import attrs
import matplotlib.pyplot as plt

import mcframe as mc
from mcframe import plots


@attrs.frozen
class Logistic(mc.SDE):
    """Near 1, X - 1 is a geometric Brownian motion."""

    sigma: float
    mu: float = -1.0

    def drift(self, t, x):
        return -self.mu * x * (1 - x)

    def diffusion(self, t, x):
        return -self.sigma * x * (1 - x)


figure, axes = plt.subplots(2, 2, figsize=(9, 7), layout="constrained")
print("One step's factor on the mean square, at μ dt = -1 and σ² dt = 0.25:")
for ax, theta in zip(axes.flat, (0.0, 0.25, 0.5, 1.0), strict=True):
    plots.stability_region(mc.stability_region(mc.ThetaEuler(theta)), ax)
    growth = mc.stability_region(mc.ThetaEuler(theta), -1, 0.25).growth.item()
    print(f"  θ = {theta:<5} exact {(theta**2 + 0.25) / (1 + theta) ** 2:.6f}, found {growth:.6f}")
figure.savefig("stability_regions.png", dpi=120)

# |X - 1|² has heavy tails. The pictures and the estimates show what the warnings would say.
warnings.simplefilter("ignore", mc.ReliabilityWarning)
figure, (short, long) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
print("E|X - 1|² at t = 1, from 1.1, with θ = 0.5 and dt = 0.005:")
for sigma, exact in {0.5: 0.00154761, 0.7: 0.00199940, 0.9: 0.00285966}.items():
    simulator = mc.Simulator(Logistic(sigma), mc.ThetaEuler(), dt=0.005)
    study = mc.mean_square(simulator, 1.1, 1.0, about=1, seed=1)
    print(f"  σ = {sigma}   exact {exact:.6f}, estimate {study.mean_square[-1]}")
    plots.mean_square(study, short, label=f"σ = {sigma}")
    short.plot(1, exact, "k.")
short.set_title("θ = 0.5, dt = 0.005; black dots are exact")

# The linearised equation is stable here under both schemes, and yet rare paths are lost.
print("The chance of leaving x > 0 by t = 20, which the solution never does; σ = 0.9, dt = 1:")
for theta, chance in {0.0: 1.093e-3, 0.5: 1.90e-5}.items():
    simulator = mc.Simulator(Logistic(0.9), mc.ThetaEuler(theta), dt=1.0)
    study = mc.mean_square(simulator, 1.1, 20.0, about=1, paths=300_000, seed=1)
    leaves = mc.Hits(lower=0.0, continuous=False)
    left = simulator.estimate(leaves, 1.1, 20.0, paths=10**6, failed=1, seed=1)
    print(f"  θ = {theta}   exact {chance:.3e}, estimate {left}")
    plots.mean_square(study, long, label=f"θ = {theta}")
long.set_title("σ = 0.9, dt = 1; dotted where untrusted")
figure.savefig("stability_mean_square.png", dpi=120)
