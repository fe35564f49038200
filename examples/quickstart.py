"""Two targets and an SDE, each with its estimate beside the exact value."""

import math

import arviz as az
import attrs
import numpy as np

import mcframe as mc


@attrs.frozen
class TwoModes(mc.Target):
    gap: float = 7.0
    dim = 2

    def log_density(self, x):
        left = -0.5 * (x[0] ** 2 + x[1] ** 2)
        right = -0.5 * ((x[0] - self.gap) ** 2 + x[1] ** 2)
        return np.logaddexp(left, right)


@attrs.frozen
class Gaussian(mc.Target):
    mean: np.ndarray
    precision: np.ndarray
    dim = 2

    def log_density(self, x):
        return -0.5 * (x - self.mean) @ self.precision @ (x - self.mean)


@attrs.frozen
class DoubleWell(mc.SDE):
    beta: float

    def drift(self, t, x):
        return x - x**3

    def diffusion(self, t, x):
        return math.sqrt(2 / self.beta)


def show(what, estimate, exact):
    print(f"{what:30} exact {exact:<9} estimate {estimate}")


walk = mc.MetropolisHastings(mc.RandomWalk(scale=2.0))
trace = mc.Sampler(TwoModes(), walk).run(draws=100_000, seed=1)
show("Two modes, random walk: E[x]", trace.estimate(lambda x: x[0]), 3.5)

gaussian = Gaussian(mean=[3, 6], precision=np.linalg.inv([[2, 0.5], [0.5, 1]]))
trace = mc.Sampler(gaussian, mc.MetropolisHastings(mc.Langevin())).run(draws=25_000, seed=1)
show("Gaussian, MALA: E[x³ + y²]", trace.estimate(lambda x: x[0] ** 3 + x[1] ** 2), 82)

simulator = mc.Simulator(DoubleWell(beta=5.0), mc.EulerMaruyama(), dt=0.01)
crossed = simulator.estimate(lambda x: x > 0, x0=-1.0, t_end=1.0, paths=10**6, seed=1)
show("Double well, Euler: P[X₁ > 0]", crossed, 0.033146)  # at this dt; 0.033097 as dt → 0

print("\nArviZ's summary of the Gaussian's draws:")
print(az.summary(trace.to_inference_data()))
