"""Gibbs sampling on two squares: it mixes while they overlap, and is flagged when they don't."""

import warnings

import attrs
import matplotlib.pyplot as plt
import numpy as np

import mcframe as mc
from mcframe import plots


@attrs.frozen
class Squares(mc.Target):
    """Uniform on the union of [0, 1]² and [a, a + 1]²."""

    a: float
    dim = 2

    def log_density(self, x):
        inside = np.all((x >= 0) & (x <= 1)) or np.all((x >= self.a) & (x <= self.a + 1))
        return 0.0 if inside else -np.inf

    def given(self, other, rng):
        return rng.uniform(0 if other < 1 else self.a, self.a + 1 if other > self.a else 1)

    def first(self, x, rng):
        return self.given(x[1], rng)

    def second(self, x, rng):
        return self.given(x[0], rng)


figure, panels = plt.subplots(1, 2, figsize=(9, 5), layout="constrained")
for a, axes in zip((0.5, 1.0), panels, strict=True):
    squares = Squares(a)
    sampler = mc.Sampler(squares, mc.Gibbs({0: squares.first, 1: squares.second}))
    with warnings.catch_warnings(record=True, action="always") as caught:
        trace = sampler.run(50_000, chains=2, init=[[0.2, 0.2], [a + 0.8, a + 0.8]], seed=1)
    print(f"a = {a}: mean {trace.estimate(quiet=True)[0]}, exact {(a + 1) / 2}")
    for warning in caught:
        print(f"    Warning: {warning.message}")
    plots.draws_over_contours(trace, squares, axes).set(title=f"a = {a}", aspect="equal")
figure.savefig("gibbs_squares.png", dpi=120)
