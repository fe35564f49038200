"""A European call under Heston's model, as the step shrinks."""

import math

import mcframe as mc

RATE, DIVIDEND, STRIKE = 0.01, 0.02, 100.0
EXACT = 16.070154917  # from QuantLib's tests

model = mc.Heston(mu=RATE - DIVIDEND, kappa=4.0, theta=0.25, sigma=1.0, rho=-0.5)


def payoff(x):
    return math.exp(-RATE) * max(x[0] - STRIKE, 0.0)


for dt in (1 / 4, 1 / 16, 1 / 64, 1 / 256):
    price = mc.Simulator(model, dt=dt).estimate(payoff, (100, 0.04), 1.0, paths=10**6, seed=1)
    print(f"exact {EXACT:.4f}, estimate {price}")
