"""From noisy counts of a population to the posterior of its SDE, and on to a forecast."""

import arviz as az
import attrs
import matplotlib.pyplot as plt
import numpy as np

import mcframe as mc

SEEN = 0.2  # the share of the animals that a survey finds, on average
TRUTH = {"rate": 0.4, "capacity": 500.0, "sigma": 0.15}


@attrs.frozen
class Logistic(mc.SDE):
    rate: float
    capacity: float
    sigma: float

    def drift(self, t, x):
        return self.rate * x * (1 - x / self.capacity)

    def diffusion(self, t, x):
        return self.sigma * x


class Surveys(mc.StateSpaceModel):
    def parameters(self):
        return {"rate": mc.Positive(), "capacity": mc.Positive(), "sigma": mc.Positive()}

    def log_prior(self, p):
        return (
            mc.logpdf.lognormal(p.rate, np.log(0.5), 1)
            + mc.logpdf.lognormal(p.capacity, np.log(1000), 1)
            + mc.logpdf.half_normal(p.sigma, 0.3)
        )

    def sde(self, p):
        return Logistic(p.rate, p.capacity, p.sigma)

    def initial(self, p, rng):
        return rng.lognormal(np.log(20), 0.5)

    def log_observation(self, p, t, x, y):
        return mc.logpdf.poisson(y, SEEN * np.maximum(x, 0))


years = np.arange(61)
past, future = years[:46], years[45:]
hidden = mc.Simulator(Logistic(**TRUTH), dt=0.01).run(20, 60, save_at=years, seed=3).x[0]
counts = np.random.default_rng(3).poisson(SEEN * hidden[past]).astype(float)
counts[22:27] = np.nan  # five years with no survey

model = Surveys(past, counts, dt=0.25)
trace = mc.Sampler(model).run(3000, seed=1)
print(az.summary(trace.to_inference_data()).assign(truth=TRUTH).to_string())

# Each draw filters the past and carries its particles on, so the bands allow for the parameters.
states, forecasts = [], []
for i in range(100):
    p = {name: trace[name].flat[120 * i] for name in TRUTH}
    filtered = model.filter(p, particles=2000, seed=i)
    simulator, now = mc.Simulator(Logistic(**p), dt=0.25), mc.PerPath(filtered.particles[:100])
    forecasts.append(simulator.run(now, 60, t0=45, save_at=future, seed=i).x)
    states.append(filtered.quantile((np.arange(100) + 0.5) / 100))

figure, axes = plt.subplots(figsize=(9, 4.5), layout="constrained")
for t, x, name, colour in (past, states, "filtered", "C0"), (future, forecasts, "forecast", "C1"):
    bands = np.quantile(np.concatenate(x), [0.025, 0.25, 0.75, 0.975], axis=0)
    axes.fill_between(t, bands[0], bands[3], color=colour, alpha=0.2, lw=0, label=f"{name}, 95%")
    axes.fill_between(t, bands[1], bands[2], color=colour, alpha=0.5, lw=0, label=f"{name}, 50%")
axes.plot(years, hidden, "k", lw=1, label="true population")
axes.plot(past, counts / SEEN, "k.", label=f"count / {SEEN}")
axes.set(xlabel="year", ylabel="animals", title="A logistic population, seen through surveys")
axes.legend(loc="lower right", ncols=3)
figure.savefig("population.png", dpi=120)
low, high = np.quantile(np.concatenate(forecasts)[:, -1], [0.025, 0.975])
print(f"year 60: 95% forecast {low:.0f} to {high:.0f}, true {hidden[-1]:.0f}")
