"""When Brownian motion first reaches 1: the bridge finds the crossings that the grid misses."""

import math

import matplotlib.pyplot as plt
import numpy as np

import mcframe as mc

simulator = mc.Simulator(mc.BrownianMotion(), dt=0.01)
times = np.linspace(0.1, 1, 19)
exact = [math.erfc(1 / math.sqrt(2 * t)) for t in times]

plt.plot(times, exact, "k", label="exact")
for name, continuous in ("with the bridge", True), ("on the grid alone", False):
    hits = mc.Hits(upper=1.0, continuous=continuous)
    found = simulator.estimate(hits, x0=0.0, t_end=1.0, save_at=times, seed=1)
    print(f"{name:18} {found.value[-1]:.4f} ± {found.stderr[-1]:.4f}   exact {exact[-1]:.4f}")
    plt.errorbar(times, found.value, 2 * found.stderr, fmt=".", label=name)
plt.title("Brownian motion crosses a barrier between the steps too")
plt.xlabel("t")
plt.ylabel("probability of having reached 1")
plt.legend()
plt.savefig("first_passage.png", dpi=120)

leaving = simulator.estimate(mc.FirstPassage(lower=-1.0, upper=1.0), x0=0.0, t_end=100.0, seed=1)
print(f"time to leave ±1   {leaving.value:.4f} ± {leaving.stderr:.4f}   exact 1")
