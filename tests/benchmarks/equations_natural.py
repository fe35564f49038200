"""Equations from other fields, in the NumPy that their users would write."""

import attrs
import numpy as np

import mcframe as mc


@attrs.frozen
class Washboard(mc.SDE):
    tilt: float = 0.8
    temperature: float = 0.2

    def drift(self, t, x):
        return self.tilt - np.sin(x) + 0.3 * np.cos(2 * t)

    def diffusion(self, t, x):
        return np.sqrt(2 * self.temperature)


@attrs.frozen
class Sabr(mc.SDE):
    beta: float = 0.7
    nu: float = 0.4
    rho: float = -0.3

    def drift(self, t, x):
        return np.zeros(2)

    def diffusion(self, t, x):
        forward, alpha = x
        mixing = np.array([[1, 0], [self.rho, np.sqrt(1 - self.rho**2)]])
        return np.diag([alpha * np.maximum(forward, 0) ** self.beta, self.nu * alpha]) @ mixing


@attrs.frozen
class HodgkinHuxley(mc.SDE):
    current: float = 8.0
    sigma: float = 2.0

    def drift(self, t, x):
        v, gates = x[0], x[1:]
        m, h, n = gates
        opening = np.array(
            [
                0.1 * (v + 40) / (1 - np.exp(-(v + 40) / 10)),
                0.07 * np.exp(-(v + 65) / 20),
                0.01 * (v + 55) / (1 - np.exp(-(v + 55) / 10)),
            ]
        )
        closing = np.array(
            [
                4 * np.exp(-(v + 65) / 18),
                1 / (1 + np.exp(-(v + 35) / 10)),
                0.125 * np.exp(-(v + 65) / 80),
            ]
        )
        ionic = 120 * m**3 * h * (v - 50) + 36 * n**4 * (v + 77) + 0.3 * (v + 54.4)
        return np.concatenate([[self.current - ionic], opening * (1 - gates) - closing * gates])

    def diffusion(self, t, x):
        return np.array([[self.sigma], [0], [0], [0]])


@attrs.frozen
class Repressilator(mc.SDE):
    """The chemical Langevin equation of three genes: 6 species and 12 reactions."""

    stoichiometry: np.ndarray = attrs.Factory(lambda: np.hstack([np.eye(6), -np.eye(6)]))
    transcription: float = 200.0
    threshold: float = 40.0
    translation: float = 2.0

    def propensities(self, x):
        x = np.maximum(x, 0)
        rna, protein = x[:3], x[3:]
        made = self.transcription / (1 + (np.roll(protein, 1) / self.threshold) ** 2)
        return np.concatenate([made, self.translation * rna, x])

    def drift(self, t, x):
        return self.stoichiometry @ self.propensities(x)

    def diffusion(self, t, x):
        return self.stoichiometry * np.sqrt(self.propensities(x))


@attrs.frozen
class Kuramoto(mc.SDE):
    omega: np.ndarray
    coupling: float = 1.5
    sigma: float = 0.5

    def drift(self, t, theta):
        return self.omega + self.coupling * np.sin(theta[None, :] - theta[:, None]).mean(axis=1)

    def diffusion(self, t, theta):
        return self.sigma


@attrs.frozen
class Basket(mc.SDE):
    volatility: np.ndarray
    cholesky: np.ndarray
    rate: float = 0.03

    def drift(self, t, x):
        return self.rate * x

    def diffusion(self, t, x):
        return (self.volatility * x)[:, None] * self.cholesky


@attrs.frozen
class Lorenz96(mc.SDE):
    forcing: float = 8.0
    sigma: float = 0.5

    def drift(self, t, x):
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + self.forcing

    def diffusion(self, t, x):
        return self.sigma


@attrs.frozen
class AllenCahn(mc.SDE):
    stiffness: float = 4.0
    sigma: float = 0.5

    def drift(self, t, u):
        return self.stiffness * (np.roll(u, 1) - 2 * u + np.roll(u, -1)) + u - u**3

    def diffusion(self, t, u):
        return self.sigma
