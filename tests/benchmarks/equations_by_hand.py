"""The same equations, as loops for numba. Each takes the rows of `out` from start to end."""

import math

import numpy as np


def washboard(rng, out, steps, dt):
    spread = math.sqrt(0.4 * dt)
    for row in out:
        x = row[0]
        for k in range(steps):
            force = 0.8 - math.sin(x) + 0.3 * math.cos(2 * k * dt)
            x += force * dt + spread * rng.standard_normal()
        row[0] = x


def sabr(rng, out, steps, dt):
    root, rest = math.sqrt(dt), math.sqrt(1 - 0.3**2)
    for row in out:
        forward, alpha = row
        for _ in range(steps):
            first, second = rng.standard_normal(), rng.standard_normal()
            forward += alpha * max(forward, 0.0) ** 0.7 * root * first
            alpha += 0.4 * alpha * root * (rest * second - 0.3 * first)
        row[0], row[1] = forward, alpha


def hodgkin_huxley(rng, out, steps, dt):
    spread = 2 * math.sqrt(dt)
    for row in out:
        v, m, h, n = row
        for _ in range(steps):
            ionic = 120 * m**3 * h * (v - 50) + 36 * n**4 * (v + 77) + 0.3 * (v + 54.4)
            opening = 0.1 * (v + 40) / (1 - math.exp(-(v + 40) / 10))
            m += dt * (opening * (1 - m) - 4 * math.exp(-(v + 65) / 18) * m)
            opening = 0.07 * math.exp(-(v + 65) / 20)
            h += dt * (opening * (1 - h) - h / (1 + math.exp(-(v + 35) / 10)))
            opening = 0.01 * (v + 55) / (1 - math.exp(-(v + 55) / 10))
            n += dt * (opening * (1 - n) - 0.125 * math.exp(-(v + 65) / 80) * n)
            v += (8 - ionic) * dt + spread * rng.standard_normal()
        row[0], row[1], row[2], row[3] = v, m, h, n


def repressilator(rng, out, steps, dt):
    made = np.empty(6)
    for x in out:
        for _ in range(steps):
            for i in range(3):
                made[i] = dt * 200 / (1 + (max(x[3 + (i + 2) % 3], 0.0) / 40) ** 2)
                made[3 + i] = dt * 2 * max(x[i], 0.0)
            for i in range(6):
                lost = dt * max(x[i], 0.0)
                x[i] += made[i] + math.sqrt(made[i]) * rng.standard_normal()
                x[i] -= lost + math.sqrt(lost) * rng.standard_normal()


def kuramoto(rng, out, steps, dt, omega):
    n, spread = len(omega), 0.5 * math.sqrt(dt)
    pull = np.empty(n)
    for theta in out:
        for _ in range(steps):
            for i in range(n):
                total = 0.0
                for j in range(n):
                    total += math.sin(theta[j] - theta[i])
                pull[i] = total
            for i in range(n):
                theta[i] += (omega[i] + 1.5 / n * pull[i]) * dt + spread * rng.standard_normal()


def basket(rng, out, steps, dt, volatility, cholesky):
    n, root = len(volatility), math.sqrt(dt)
    normals = np.empty(n)
    for x in out:
        for _ in range(steps):
            for i in range(n):
                normals[i] = rng.standard_normal()
            for i in range(n):
                total = 0.0
                for j in range(i + 1):
                    total += cholesky[i, j] * normals[j]
                x[i] *= 1 + 0.03 * dt + volatility[i] * root * total


def lorenz96(rng, out, steps, dt):
    n, spread = out.shape[1], 0.5 * math.sqrt(dt)
    ring = np.empty(n + 3)
    for x in out:
        for _ in range(steps):
            ring[0], ring[1], ring[n + 2] = x[n - 2], x[n - 1], x[0]
            for i in range(n):
                ring[i + 2] = x[i]
            for i in range(n):
                drift = (ring[i + 3] - ring[i]) * ring[i + 1] - x[i] + 8
                x[i] += drift * dt + spread * rng.standard_normal()


def allen_cahn(rng, out, steps, dt):
    n, spread = out.shape[1], 0.5 * math.sqrt(dt)
    for u in out:
        for _ in range(steps):
            left, first = u[n - 1], u[0]
            for i in range(n):
                here, right = u[i], u[i + 1] if i + 1 < n else first
                drift = 4 * (left - 2 * here + right) + here - here * here * here
                u[i], left = here + drift * dt + spread * rng.standard_normal(), here
