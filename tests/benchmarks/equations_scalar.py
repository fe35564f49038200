"""The same equations, tuned: numbers, tuples and plain loops."""

import math

import equations_natural as natural
import numpy as np


class Washboard(natural.Washboard):
    def drift(self, t, x):
        return self.tilt - math.sin(x) + 0.3 * math.cos(2 * t)

    def diffusion(self, t, x):
        return math.sqrt(2 * self.temperature)


class Sabr(natural.Sabr):
    def drift(self, t, x):
        return 0.0, 0.0

    def diffusion(self, t, x):
        local, of_alpha = x[1] * max(x[0], 0.0) ** self.beta, self.nu * x[1]
        return (local, 0.0), (of_alpha * self.rho, of_alpha * math.sqrt(1 - self.rho**2))


def hodgkin_huxley(v, m, h, n, current, exp=math.exp):
    ionic = 120 * m**3 * h * (v - 50) + 36 * n**4 * (v + 77) + 0.3 * (v + 54.4)
    return (
        current - ionic,
        0.1 * (v + 40) / (1 - exp(-0.1 * (v + 40))) * (1 - m) - 4 * exp((v + 65) * (-1 / 18)) * m,
        0.07 * exp(-0.05 * (v + 65)) * (1 - h) - h / (1 + exp(-0.1 * (v + 35))),
        0.01 * (v + 55) / (1 - exp(-0.1 * (v + 55))) * (1 - n)
        - 0.125 * exp(-0.0125 * (v + 65)) * n,
    )


class HodgkinHuxley(natural.HodgkinHuxley):
    def drift(self, t, x):
        return hodgkin_huxley(x[0], x[1], x[2], x[3], self.current)

    def diffusion(self, t, x):
        return (self.sigma,), (0.0,), (0.0,), (0.0,)


class Repressilator(natural.Repressilator):
    def made(self, x, i):
        if i >= 3:
            return self.translation * max(x[i - 3], 0.0)
        return self.transcription / (1 + (max(x[3 + (i + 2) % 3], 0.0) / self.threshold) ** 2)

    def drift(self, t, x):
        return [self.made(x, i) - max(x[i], 0.0) for i in range(6)]

    def diffusion(self, t, x):
        matrix = np.zeros((6, 12))
        for i in range(6):
            matrix[i, i], matrix[i, 6 + i] = math.sqrt(self.made(x, i)), -math.sqrt(max(x[i], 0.0))
        return matrix


class Kuramoto(natural.Kuramoto):
    def drift(self, t, theta):
        out = np.empty(len(theta))
        for i in range(len(theta)):
            pull = 0.0
            for j in range(len(theta)):
                pull += math.sin(theta[j] - theta[i])
            out[i] = self.omega[i] + self.coupling / len(theta) * pull
        return out


class Basket(natural.Basket):
    def diffusion(self, t, x):
        matrix = np.empty((len(x), len(x)))
        for i in range(len(x)):
            for j in range(len(x)):
                matrix[i, j] = self.volatility[i] * x[i] * self.cholesky[i, j]
        return matrix


class Lorenz96(natural.Lorenz96):
    def drift(self, t, x):
        out = np.empty(len(x))
        out[0] = (x[1] - x[-2]) * x[-1] - x[0] + self.forcing
        out[1] = (x[2] - x[-1]) * x[0] - x[1] + self.forcing
        for i in range(2, len(x) - 1):
            out[i] = (x[i + 1] - x[i - 2]) * x[i - 1] - x[i] + self.forcing
        out[-1] = (x[0] - x[-3]) * x[-2] - x[-1] + self.forcing
        return out


class AllenCahn(natural.AllenCahn):
    def force(self, left, u, right):
        return self.stiffness * (left - 2 * u + right) + u - u * u * u

    def drift(self, t, u):
        out = np.empty(len(u))
        out[0], out[-1] = self.force(u[-1], u[0], u[1]), self.force(u[-2], u[-1], u[0])
        for i in range(1, len(u) - 1):
            out[i] = self.force(u[i - 1], u[i], u[i + 1])
        return out
