"""Targets from several fields, each written twice: as its users would, and as a tuned scalar loop.

The scalar form is a plain function `f(x, *fields)`, which both mcframe and numba compile.
"""

import math

import attrs
import numpy as np
from scipy.special import logsumexp

import mcframe as mc
from mcframe import logpdf

_rng = np.random.default_rng(0)


@attrs.frozen
class Mixture(mc.Target):
    weights: np.ndarray = np.array([0.3, 0.5, 0.2])
    means: np.ndarray = np.array([-2.0, 1.0, 4.0])
    sds: np.ndarray = np.array([0.7, 1.0, 0.5])
    dim = 1

    def log_density(self, x):
        z = (x[0] - self.means) / self.sds
        return logsumexp(np.log(self.weights / self.sds) - 0.5 * z**2)


def mixture(x, heights, means, precisions):
    a = heights[0] - 0.5 * precisions[0] * (x[0] - means[0]) ** 2
    b = heights[1] - 0.5 * precisions[1] * (x[0] - means[1]) ** 2
    c = heights[2] - 0.5 * precisions[2] * (x[0] - means[2]) ** 2
    top = max(a, b, c)
    return top + math.log(math.exp(a - top) + math.exp(b - top) + math.exp(c - top))


@attrs.frozen
class Banana(mc.Target):
    """Rosenbrock's function."""

    stiffness: float = 5.0
    dim = 4

    def log_density(self, x):
        return -np.sum(self.stiffness * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def banana(x, stiffness):
    total = 0.0
    for i in range(3):
        total -= stiffness * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2
    return total


def radial_velocity(x, t):
    """Of a star with one planet: by its period, amplitude, eccentricity, periastron and phase."""
    period, amplitude, e, omega, phase = x[0], x[1], 1 / (1 + np.exp(-x[2])), x[3], x[4]
    mean_anomaly = (2 * np.pi * t / period + phase) % (2 * np.pi)
    eccentric = mean_anomaly
    for _ in range(4):
        error = eccentric - e * np.sin(eccentric) - mean_anomaly
        eccentric = eccentric - error / (1 - e * np.cos(eccentric))
    true_anomaly = 2 * np.arctan(np.sqrt((1 + e) / (1 - e)) * np.tan(eccentric / 2))
    return amplitude * (np.cos(true_anomaly + omega) + e * np.cos(omega))


ORBIT, _nights = np.array([30.0, 20, -1, 1, 2]), np.sort(_rng.uniform(-100, 100, 120))


@attrs.frozen
class Kepler(mc.Target):
    t: np.ndarray = _nights
    velocity: np.ndarray = radial_velocity(ORBIT, _nights) + 2 * _rng.standard_normal(120)
    error: np.ndarray = np.full(120, 2.0)
    dim = 5

    def log_density(self, x):
        return -0.5 * np.sum(((self.velocity - radial_velocity(x, self.t)) / self.error) ** 2)


def kepler(x, t, velocity, precision):
    rate, e = 2 * math.pi / x[0], 1 / (1 + math.exp(-x[2]))
    stretch, offset, total = math.sqrt((1 + e) / (1 - e)), e * math.cos(x[3]), 0.0
    for i in range(len(t)):
        mean = rate * t[i] + x[4]
        eccentric = mean = mean - 2 * math.pi * np.floor(mean * (0.5 / math.pi))
        for _ in range(4):
            error = eccentric - e * math.sin(eccentric) - mean
            eccentric -= error / (1 - e * math.cos(eccentric))
        true = 2 * math.atan(stretch * math.tan(0.5 * eccentric))
        total += precision[i] * (velocity[i] - x[1] * (math.cos(true + x[3]) + offset)) ** 2
    return -0.5 * total


def magnitudes(x, z, grid):
    """Of supernovae in a flat universe: by its matter, its dark energy's w, and an offset."""
    matter, w = 1 / (1 + np.exp(-x[0])), x[1]
    inverse = 1 / np.sqrt(matter * (1 + grid) ** 3 + (1 - matter) * (1 + grid) ** (3 * (1 + w)))
    areas = 0.5 * (inverse[1:] + inverse[:-1]) * np.diff(grid)
    comoving = np.concatenate((np.zeros(1), np.cumsum(areas)))
    return 5 * np.log10((1 + z) * np.interp(z, grid, comoving)) + x[2]


COSMOS, _grid, _z = (
    np.array([-0.85, -1, 24]),
    np.linspace(0, 1.5, 200),
    _rng.uniform(0.02, 1.4, 580),
)


@attrs.frozen
class Supernovae(mc.Target):
    z: np.ndarray = _z
    grid: np.ndarray = _grid
    magnitude: np.ndarray = magnitudes(COSMOS, _z, _grid) + 0.15 * _rng.standard_normal(580)
    dim = 3

    def log_density(self, x):
        residual = (self.magnitude - magnitudes(x, self.z, self.grid)) / 0.15
        return -0.5 * np.sum(residual**2) - 0.5 * (x[0] + 1) ** 2


def supernovae(x, z, grid, magnitude, log_grid, cell, share):
    """Each supernova's cell of the grid, and its share of the way across, are found beforehand."""
    matter, power = 1 / (1 + math.exp(-x[0])), 3 * (1 + x[1])
    inverse, comoving, total = np.empty(len(grid)), np.empty(len(grid)), 0.0
    for i in range(len(grid)):
        dark = (1 - matter) * math.exp(power * log_grid[i])
        inverse[i] = 1 / math.sqrt(matter * (1 + grid[i]) ** 3 + dark)
    comoving[0] = running = 0.0
    for i in range(len(grid) - 1):
        running += 0.5 * (inverse[i] + inverse[i + 1]) * (grid[i + 1] - grid[i])
        comoving[i + 1] = running
    for i in range(len(z)):
        distance = comoving[cell[i]] + share[i] * (comoving[cell[i] + 1] - comoving[cell[i]])
        total += (magnitude[i] - 5 * math.log10((1 + z[i]) * distance) - x[2]) ** 2
    return -0.5 * total / 0.15**2 - 0.5 * (x[0] + 1) ** 2


@attrs.frozen
class Cluster(mc.Target):
    """Lennard-Jones atoms in a harmonic trap."""

    beta: float = 2.0
    dim = 3 * 27

    def log_density(self, x):
        r = x.reshape(-1, 3)
        squares = np.sum((r[:, None, :] - r[None, :, :]) ** 2, axis=-1)
        inverse6 = squares[np.triu_indices(len(r), 1)] ** -3
        return -self.beta * (4 * np.sum(inverse6**2 - inverse6) + 0.5 * np.sum(x**2))


def cluster(x, beta):
    energy = 0.0
    for i in range(len(x) // 3):
        a, b, c = x[3 * i], x[3 * i + 1], x[3 * i + 2]
        energy += 0.5 * (a * a + b * b + c * c)
        for j in range(i):
            square = (a - x[3 * j]) ** 2 + (b - x[3 * j + 1]) ** 2 + (c - x[3 * j + 2]) ** 2
            inverse6 = 1 / square**3
            energy += 4 * inverse6 * (inverse6 - 1)
    return -beta * energy


@attrs.frozen
class PhiFour(mc.Target):
    """A scalar field on a periodic square lattice."""

    side: int = 16
    hopping: float = 0.2
    coupling: float = 0.5

    @property
    def dim(self):
        return self.side**2

    def log_density(self, x):
        phi = x.reshape(self.side, self.side)
        neighbours = np.roll(phi, 1, axis=0) + np.roll(phi, 1, axis=1)
        potential = phi**2 + self.coupling * (phi**2 - 1) ** 2
        return np.sum(2 * self.hopping * phi * neighbours - potential)


def phi_four(x, side, hopping, coupling):
    links = potential = 0.0
    for i in range(len(x)):
        potential += x[i] ** 2 + coupling * (x[i] ** 2 - 1) ** 2
    for i in range(len(x) - side):
        links += x[i + side] * x[i]
    for i in range(len(x) - 1):
        links += x[i + 1] * x[i]
    for i in range(side):  # the links that wrap, less those that ran on into the next row
        links += x[i] * x[len(x) - side + i] + x[i * side] * x[i * side + side - 1]
        links -= x[i * side] * x[i * side - 1] if i else 0.0
    return 2 * hopping * links - potential


_covariates = _rng.standard_normal((500, 2))
_lives = np.exp(1 + _covariates @ [0.5, -0.3]) * _rng.weibull(1.5, 500)


@attrs.frozen
class Survival(mc.Model):
    """Weibull lifetimes, censored at 4."""

    covariates: np.ndarray = _covariates
    time: np.ndarray = np.minimum(_lives, 4.0)
    died: np.ndarray = _lives < 4

    def parameters(self):
        return {"shape": mc.Positive(), "level": mc.Real(), "effects": mc.Real(2)}

    def log_prior(self, p):
        return logpdf.gamma(p.shape, 2, 1) + np.sum(logpdf.normal(p.effects, 0, 2))

    def log_likelihood(self, p):
        scale = np.exp(p.level + self.covariates @ p.effects)
        survived = -((self.time / scale) ** p.shape)
        return np.where(self.died, logpdf.weibull(self.time, p.shape, scale), survived)


def survival(x, first, second, log_time, died):
    shape, total = math.exp(x[0]), 0.0
    for i in range(len(died)):
        z = shape * (log_time[i] - x[1] - x[2] * first[i] - x[3] * second[i])
        total += died[i] * (x[0] + z - log_time[i]) - math.exp(z)
    return total + 2 * x[0] - shape - (x[2] ** 2 + x[3] ** 2) / 8


_design = _rng.standard_normal((1000, 10))
RATES = 0.2 * _rng.standard_normal(10)


@attrs.frozen
class Counts(mc.Model):
    """Poisson regression."""

    design: np.ndarray = _design
    counts: np.ndarray = _rng.poisson(np.exp(_design @ RATES))

    def parameters(self):
        return {"beta": mc.Real(self.design.shape[1])}

    def log_prior(self, p):
        return np.sum(logpdf.normal(p.beta))

    def log_likelihood(self, p):
        return logpdf.poisson(self.counts, np.exp(self.design @ p.beta))


def counts(x, columns, observed):
    eta, total = np.zeros(len(observed)), 0.0
    for k in range(len(x)):
        total -= 0.5 * x[k] ** 2
        for i in range(len(observed)):
            eta[i] += columns[k, i] * x[k]
    for i in range(len(observed)):
        total += observed[i] * eta[i] - math.exp(eta[i])
    return total


def counts_gradient(x, out, columns, observed):
    eta, total = np.zeros(len(observed)), 0.0
    for k in range(len(x)):
        for i in range(len(observed)):
            eta[i] += columns[k, i] * x[k]
    for i in range(len(observed)):
        mean = math.exp(eta[i])
        total, eta[i] = total + observed[i] * eta[i] - mean, observed[i] - mean
    for k in range(len(x)):
        slope, total = -x[k], total - 0.5 * x[k] ** 2
        for i in range(len(observed)):
            slope += columns[k, i] * eta[i]
        out[k] = slope
    return total


@attrs.frozen
class Volatility(mc.Target):
    """The log variances of a series of returns, which follow an autoregression."""

    returns: np.ndarray = np.exp(0.3 * np.sin(np.arange(1000) / 20)) * _rng.standard_normal(1000)
    memory: float = 0.9
    sd: float = 0.3

    @property
    def dim(self):
        return len(self.returns)

    def log_density(self, h):
        shocks = (h[1:] - self.memory * h[:-1]) / self.sd
        first = h[0] ** 2 * (1 - self.memory**2) / self.sd**2
        return -0.5 * (first + np.sum(shocks**2) + np.sum(h + self.returns**2 * np.exp(-h)))


def volatility(h, squares, memory, precision):
    shocks, total = h[0] ** 2 * (1 - memory**2), 0.0
    for i in range(len(h) - 1):
        shocks += (h[i + 1] - memory * h[i]) ** 2
    for i in range(len(h)):
        total += h[i] + squares[i] * math.exp(-h[i])
    return -0.5 * (precision * shocks + total)


def volatility_gradient(h, out, squares, memory, precision):
    total = 0.0
    for i in range(len(h)):
        ratio = squares[i] * math.exp(-h[i])
        shock = h[i] - memory * h[i - 1] if i else h[0]
        pull = precision * shock * (1.0 if i else 1 - memory**2)
        total, out[i] = total + h[i] + ratio + pull * shock, 0.5 * (ratio - 1) - pull
        if i:
            out[i - 1] += memory * pull
    return -0.5 * total


@attrs.frozen
class Ising(mc.Target):
    side: int = 16
    beta: float = 0.3
    discrete = True

    @property
    def dim(self):
        return self.side**2

    def log_density(self, x):
        spins = x.reshape(self.side, self.side)
        return self.beta * np.sum(spins * (np.roll(spins, 1, 0) + np.roll(spins, 1, 1)))


@attrs.frozen
class HeatBath:
    """The exact conditional law of the spins on one colour of a chessboard."""

    model: Ising
    sites: np.ndarray

    def __call__(self, x, rng):
        s = x.reshape(self.model.side, self.model.side)
        near = np.roll(s, 1, 0) + np.roll(s, -1, 0) + np.roll(s, 1, 1) + np.roll(s, -1, 1)
        chance = 1 / (1 + np.exp(-2 * self.model.beta * near.ravel()[self.sites]))
        return np.where(rng.random(len(self.sites)) < chance, 1, -1)
