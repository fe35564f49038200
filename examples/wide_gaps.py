"""A population counted once a year: Euler's likelihood is biased, and the default fit is not."""

import attrs
import matplotlib.pyplot as plt
import numpy as np

import mcframe as mc


@attrs.frozen
class Logistic(mc.SDE):
    rate: float
    capacity: float
    sigma: float

    def drift(self, t, x):
        return self.rate * x * (1 - x / self.capacity)

    def diffusion(self, t, x):
        return self.sigma * x


truth, years = Logistic(rate=1.0, capacity=100.0, sigma=0.6), np.arange(1000)
counts = mc.Simulator(truth, dt=0.002).run(100, years[-1], save_at=years, seed=1).x

guess = Logistic(rate=0.2, capacity=30, sigma=2)
fits = [mc.fit(guess, years, counts, method=method) for method in ("euler", "moments", None)]

figure, axes = plt.subplots(1, 3, figsize=(10, 2.8), sharey=True, layout="constrained")
for axis, (name, true) in zip(axes, attrs.asdict(truth).items(), strict=True):
    found = "   ".join(f"{f.method} {f.parameters[name]:7.3f} ± {f.stderr[name]:.3f}" for f in fits)
    print(f"{name:8} true {true:5}   {found}")
    for fit in fits:
        axis.errorbar(fit.parameters[name], fit.method, xerr=1.96 * fit.stderr[name], fmt="o")
    axis.axvline(true, color="black", linewidth=1)
    axis.set(xlabel=name, ymargin=0.25)
figure.suptitle("95% intervals by each method, and the true values")
figure.savefig("wide_gaps.png", dpi=120)
