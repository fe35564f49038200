"""An ensemble fits a decay rate through SciPy's ODE solver, with evaluations on two processes."""

import warnings
from concurrent.futures import ProcessPoolExecutor

import attrs
import matplotlib.pyplot as plt
import numpy as np
from scipy.integrate import odeint

import mcframe as mc

TIMES, NOISE = np.linspace(0, 4, 12), 0.1


@attrs.frozen
class Decay(mc.Model):
    y: np.ndarray

    def parameters(self):
        return {"amount": mc.Interval(0, 5), "rate": mc.Interval(0, 3)}

    def log_likelihood(self, p):
        path = odeint(lambda x, t: -p.rate * x, p.amount, TIMES)[:, 0]
        return -(((self.y - path) / NOISE) ** 2) / 2


if __name__ == "__main__":
    warnings.simplefilter("ignore", mc.InterpreterWarning)  # SciPy's solver can't be compiled
    y = np.random.default_rng(1).normal(2 * np.exp(-0.7 * TIMES), NOISE)
    sampler, init = mc.Sampler(Decay(y), mc.Ensemble(walkers=16)), {"amount": 1, "rate": 1}
    with ProcessPoolExecutor(2) as pool:
        trace = sampler.run(300, chains=1, warmup=100, init=init, seed=1, executor=pool)

    # This equation has a solution in closed form, so a grid gives the exact posterior.
    amount, rate = np.meshgrid(np.linspace(1.6, 2.5, 300), np.linspace(0.5, 0.95, 300))
    paths = amount[..., None] * np.exp(-rate[..., None] * TIMES)
    density = np.exp(-np.sum(((y - paths) / NOISE) ** 2, axis=-1) / 2)
    for name, grid in ("amount", amount), ("rate", rate):
        found = trace.estimate(lambda p, name=name: getattr(p, name))
        print(f"{name:7} {found:30} exact {np.average(grid, weights=density):.4f}")

    figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
    axes.plot(trace["amount"].ravel(), trace["rate"].ravel(), ".", ms=3, alpha=0.3, label="walkers")
    axes.contour(amount, rate, density / density.max(), [0.01, 0.1, 0.5], colors="k")
    axes.plot([], [], "k", label="exact density: 1%, 10% and 50% of its peak")
    axes.set(xlabel="amount", ylabel="rate", title="The posterior of a decay")
    axes.legend(markerscale=3)
    figure.savefig("black_box.png", dpi=120)
