"""A time average along one path of Langevin dynamics, whose step leaves a known bias."""

import attrs
import numpy as np

import mcframe as mc


@attrs.frozen
class Normal(mc.Target):
    mean: np.ndarray
    precision: np.ndarray
    dim = 2

    def log_density(self, x):
        return -0.5 * (x - self.mean) @ self.precision @ (x - self.mean)


target = Normal(np.array([3.0, 6.0]), np.linalg.inv([[2.0, 0.5], [0.5, 1.0]]))
average = mc.TimeAverage(lambda x: x[0] ** 3 + x[1] ** 2, burn_in=50.0)

print("E[x³ + y²] is 82 under the target.")
for dt, exact in (1.0, 90.0), (0.5, 85.0), (0.1, 82.516):
    simulator = mc.Simulator(mc.OverdampedLangevin(target), dt=dt)
    found = simulator.estimate(average, x0=(0.0, 0.0), t_end=1e6, paths=1, seed=1)
    print(f"dt = {dt}: {found.value:.2f} ± {found.stderr:.2f}   exact at this dt {exact:.2f}")
