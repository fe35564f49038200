"""E[x³ + y²] = 82 under a normal: by MALA, plain and preconditioned, and by the bare diffusion."""

import math

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import mcframe as mc

MEAN, COVARIANCE = np.array([3.0, 6.0]), np.array([[2.0, 0.5], [0.5, 1.0]])
PRECISION = np.linalg.inv(COVARIANCE)


class Normal(mc.Target):
    dim = 2

    def log_density(self, x):
        return (x - MEAN) @ self.gradient(x) / 2

    def gradient(self, x):
        return PRECISION @ (MEAN - x)


class Diffusion(mc.SDE):
    def drift(self, t, x):
        return PRECISION @ (MEAN - x)

    def diffusion(self, t, x):
        return math.sqrt(2)


def f(x):
    return x[0] ** 3 + x[1] ** 2


def mala(step, covariance):
    kernel = mc.MetropolisHastings(mc.Langevin(step, covariance))
    return mc.Sampler(Normal(), kernel).run(50_000, init=MEAN, seed=1)


figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
steps = [0.1, 0.5, 1.0, 1.5, 2.0, 3.0]
for name, covariance, exact in [
    ("plain", None, [0.9893, 0.8821, 0.6872, 0.4977, 0.3527, 0.1826]),
    ("preconditioned", COVARIANCE, [0.9888, 0.8760, 0.6667, 0.4553, 0.2929, 0.1217]),
]:
    print(f"{'MALA, ' + name:24} {mala(1.0, covariance).estimate(f):32} exact 82")
    left.plot(steps, [mala(s, covariance).acceptance_rate.mean() for s in steps], label=name)
    (dots,) = left.plot(steps, exact, "k.")
dots.set_label("exact")
left.set(title="MALA", xlabel="step", ylabel="acceptance rate")
left.legend()

# With no correction, Euler's steps widen the law, and a time average is biased.
for dt, biased in [(0.1, 82.516), (0.5, 85.0), (1.0, 90.0)]:
    x = mc.Simulator(Diffusion(), dt=dt).run(MEAN, 100_000 * dt, paths=4, seed=1).x[:, 1000:]
    print(f"{f'diffusion, dt = {dt}':24} {mc.estimate(f(x.T).T):32} exact {biased}, with its bias")

paths = mc.Simulator(Diffusion(), dt=0.01).run(
    [-10, 0], 12, paths=20_000, save_at=[0.3, 1.5, 4, 12], seed=1
)
for t, x in zip(paths.t, paths.x[..., 0].T, strict=True):
    right.hist(x, 50, density=True, alpha=0.5, label=f"t = {t:g}")
grid = np.linspace(-3, 9, 200)
right.plot(grid, stats.norm(3, math.sqrt(2)).pdf(grid), "k", label="π")
right.set(title="The diffusion from (-10, 0)", xlabel="first coordinate", ylabel="density")
right.legend(ncols=3)
figure.savefig("mala.png", dpi=120)
