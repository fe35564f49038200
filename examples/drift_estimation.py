"""Estimates of α and β in dX = (αX − βX³) dt + dW from one path, as the path grows."""

import attrs
import matplotlib.pyplot as plt
import numpy as np

import mcframe as mc


@attrs.frozen
class Cubic(mc.SDE):
    alpha: float
    beta: float

    def drift(self, t, x):
        return self.alpha * x - self.beta * x**3

    def diffusion(self, t, x):
        return 1.0


T_TIMES_VARIANCE = {"alpha": 5.459823, "beta": 1.784478}  # from the stationary law's moments

path = mc.Simulator(Cubic(alpha=1.0, beta=1.0), dt=0.01).run(x0=0.0, t_end=2000, seed=1)
t, x = path.t, path.x[0]
lengths = np.geomspace(1000, len(t), 50).astype(int)
fits = [mc.fit(Cubic(0, 0), t[:n], x[:n], method="euler") for n in lengths]

m2, m4, m6 = (np.sum(x[:-1] ** n * np.diff(t)) for n in (2, 4, 6))
b1, b3 = (np.sum(x[:-1] ** n * np.diff(x)) for n in (1, 3))
closed_form = np.array([b1 * m6 - b3 * m4, b1 * m4 - b3 * m2]) / (m2 * m6 - m4**2)

figure, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
ends = t[lengths - 1]
for axis, name, symbol, closed in zip(axes, T_TIMES_VARIANCE, "αβ", closed_form, strict=True):
    values = [fit.parameters[name] for fit in fits]
    exact_error = np.sqrt(T_TIMES_VARIANCE[name] / ends)
    print(
        f"{name:5} {values[-1]:.5f} ± {fits[-1].stderr[name]:.4f}   true 1   "
        f"closed form {closed:.5f}   exact standard error {exact_error[-1]:.4f}"
    )
    low, high = np.transpose([fit.interval()[name] for fit in fits])
    axis.fill_between(ends, low, high, alpha=0.25, label="its 95% interval")
    axis.semilogx(ends, values, label="estimate")
    axis.axhline(1, color="black", linewidth=1, label="true value")
    axis.plot(ends, 1 + 1.96 * exact_error, "k:", label="where 95% of estimates fall")
    axis.plot(ends, 1 - 1.96 * exact_error, "k:")
    axis.set(xlabel="length of the path, T", title=symbol)
axes[0].set_ylabel("estimate")
axes[1].legend()
figure.savefig("drift_estimation.png", dpi=120)
