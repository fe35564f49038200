"""Euler's scheme with coin flips for increments: the error in a moment is of order dt."""

import math

import matplotlib.pyplot as plt

import mcframe as mc
from mcframe import plots

MU, SIGMA = 1.0, 0.5
simulator = mc.Simulator(mc.GeometricBrownianMotion(MU, SIGMA), mc.WeakEuler(), dt=1 / 8)
uniform = mc.PerPath(lambda rng: rng.uniform(0.0, 2.0))
figure, ax = plt.subplots(layout="constrained")

for name, m, x0, start_moment in [
    ("E[X] from 1", 1, 1.0, 1.0),
    ("E[X²] from 1", 2, 1.0, 1.0),
    ("E[X²] from U(0, 2)", 2, uniform, 4 / 3),
]:
    exact = start_moment * math.exp(m * MU + m * (m - 1) * SIGMA**2 / 2)
    study = mc.weak_order(
        simulator, lambda x, m=m: x**m, x0, 1.0, exact=exact, paths=2_000_000, seed=m
    )
    print(f"{name}: exact order 1, estimate {study.order}")
    for i, dt in enumerate(study.dt):
        step = sum((1 + MU * dt + sign * SIGMA * dt**0.5) ** m for sign in (-1, 1)) / 2
        error = start_moment * step ** (1 / dt) - exact
        print(f"  dt = {dt:<10} exact error {error:<9.4f} estimate {study.error[i]}")
    plots.convergence(study, ax, label=name)

ax.set_title("Two-point Euler on dX = X dt + ½ X dW, at T = 1")
figure.savefig("weak_euler.png", dpi=120)
