"""Eight schools, from the data to predictions and leave-one-out cross-validation."""

import arviz as az
import attrs
import matplotlib.pyplot as plt
import numpy as np

import mcframe as mc
from mcframe import logpdf

# From Rubin (1981), "Estimation in parallel randomized experiments".
effects = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
errors = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
schools = list("ABCDEFGH")


@attrs.frozen
class EightSchools(mc.Model):
    y: np.ndarray
    sigma: np.ndarray

    def parameters(self):
        return {"mu": mc.Real(), "tau": mc.Positive(), "z": mc.Real(len(self.y), dims="school")}

    def log_prior(self, p):
        return logpdf.normal(p.mu, 0, 5) + logpdf.half_cauchy(p.tau, 5) + np.sum(logpdf.normal(p.z))

    def log_likelihood(self, p):
        return logpdf.normal(self.y, p.mu + p.tau * p.z, self.sigma)

    def derived(self, p):
        return {"theta": p.mu + p.tau * p.z}

    def simulate(self, p, rng):
        return rng.normal(p.mu + p.tau * p.z, self.sigma)

    def coords(self):
        return {"school": schools}

    def dims(self):
        return {"theta": "school", "y": "school"}


trace = mc.Sampler(EightSchools(effects, errors), mc.NUTS(target_acceptance=0.95)).run(4000, seed=1)

# Given tau the model is normal, so one integral gives the exact means.
tau = np.linspace(0, 400, 40_001)
weights = 1 / (errors**2 + tau[:, None] ** 2)
precision = weights.sum(axis=1) + 1 / 25
mu = weights @ effects / precision
density = np.exp((np.log(weights).sum(axis=1) - weights @ effects**2 + precision * mu**2) / 2)
density /= np.sqrt(precision) * (1 + tau**2 / 25)
for name, given_tau in (("mu", mu), ("tau", tau)):
    exact = np.trapezoid(density * given_tau) / np.trapezoid(density)
    print(f"{name:4}{mc.estimate(trace[name])}   exact {exact:.3f}")

print(az.loo(trace.to_inference_data()))

fig, ax = plt.subplots(figsize=(7, 4), layout="constrained")
for values, width, label in (
    (trace.posterior_predictive(), 1.5, "a new study, 90% interval"),
    (trace["theta"], 6, "the true effect, 90% interval"),
):
    low, high = np.quantile(values, [0.05, 0.95], axis=(0, 1))
    ax.vlines(schools, low, high, linewidth=width, alpha=0.7, label=label)
ax.plot(schools, effects, "ko", label="observed")
ax.set(xlabel="school", ylabel="effect of coaching", title="Pooling draws the schools together")
fig.legend(loc="outside lower center", ncols=3)
fig.savefig("hierarchical.png", dpi=120)
