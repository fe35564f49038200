"""One draw from each law that takes more than a formula, in compiled code."""

from __future__ import annotations

import math
from typing import Any

from mcframe.core.compiler import direct, ir

LARGEST_COUNT = 9.2e18  # a little under 2**63
INVERTED_BELOW = 10.0  # a mean under which counts come from a search of the distribution function


@direct
def require(condition: Any, message: str) -> None:
    """Unlike a compiled `raise`, this keeps its message."""
    ir.guard(condition, ValueError, message)


def below(rng: Any, count: int) -> int:
    """Uniform on 0 to count - 1, exactly: the incomplete last run of remainders is redrawn."""
    require(count > 0, "high must be above low")
    while True:
        word = rng.word() & (2**63 - 1)
        if word - word % count <= 2**63 - 1 - (count - 1):
            return word % count


def _gamma_parts(rng: Any, shape: float) -> tuple[float, float]:
    """g and e, where g exp(e) has the gamma law. For a small shape, the product underflows.

    From Marsaglia and Tsang (2000), "A simple method for generating gamma variables".
    """
    require(0 <= shape < math.inf, "a gamma's shape must be finite and not negative")
    exponent = math.log(rng.random()) / shape if shape < 1 else 0.0
    d = shape + (2 / 3 if shape < 1 else -1 / 3)
    c = 1 / math.sqrt(9 * d)
    while True:
        z, u = rng.standard_normal(), rng.random()
        t = c * z
        # The paper's 1 - v + log v for v = (1 + t)³, arranged to keep its digits at any shape.
        if t > -1 and (
            u < 1 - 0.0331 * z**4
            or math.log(u) < z * z / 2 + d * (3 * (math.log1p(t) - t) - t * t * (3 + t))
        ):
            return d * (1 + t) ** 3, exponent


def gamma(rng: Any, shape: float) -> float:
    factor, exponent = _gamma_parts(rng, shape)
    return factor * math.exp(exponent) if shape < 1 else factor


def log_gamma(rng: Any, shape: float) -> float:
    factor, exponent = _gamma_parts(rng, shape)
    return math.log(factor) + exponent


def geometric(rng: Any, p: float) -> int:
    require(0 < p <= 1, "p must be above 0, and 1 at most")
    return int(min(math.log(rng.random()) / math.log1p(-p), LARGEST_COUNT)) + 1


def poisson(rng: Any, mean: float) -> int:
    """Hörmann (1993), "The transformed rejection method for generating Poisson random
    variables".
    """
    require(0 <= mean <= LARGEST_COUNT, "lam must be between 0 and 9.2e18")
    if mean < INVERTED_BELOW:
        return _searched(rng, math.exp(-mean), mean, 0.0)
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = -0.059 + 0.02483 * b
    while True:
        count, edge, v = _transformed(rng, a, b, mean, 0.43)
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return count
        hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / edge**2 + b)
        if count >= 0 and math.log(v * hat) <= _log_poisson(count, mean):
            return count


def binomial(rng: Any, n: Any, p: float) -> int:
    require(0 <= n <= LARGEST_COUNT and n == int(n), "n must be a whole number, 0 or more")
    require(0 <= p <= 1, "p must be between 0 and 1")
    rarer = _rarer_outcomes(rng, int(n), min(p, 1.0 - p))
    return int(n) - rarer if p > 0.5 else rarer


def _rarer_outcomes(rng: Any, n: int, p: float) -> int:
    """Hörmann (1993), "The generation of binomial random variates", for p up to ½."""
    mean, odds = n * p, p / (1 - p)
    if mean < INVERTED_BELOW:
        return min(_searched(rng, math.exp(n * math.log1p(-p)), n * odds, odds), n)
    sd, mode = math.sqrt(mean * (1 - p)), int(mean + p)
    b = 1.15 + 2.53 * sd
    a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        count, edge, v = _transformed(rng, a, b, mean, 0.5)
        if not 0 <= count <= n:
            continue
        if edge >= 0.07 and v <= 0.92 - 4.2 / b:
            return count
        hat = (2.83 + 5.1 / b) * sd / (a / edge**2 + b)
        # A binomial is one of two Poisson counts, given their sum.
        successes = _log_poisson(count, mean) - _log_poisson(mode, mean)
        failures = _log_poisson(n - count, n - mean) - _log_poisson(n - mode, n - mean)
        if math.log(v * hat) <= successes + failures:
            return count


def _searched(rng: Any, mass: float, rate: float, decline: float) -> int:
    """By inversion, where P(0) = mass and P(k + 1) = P(k) (rate - decline k) / (k + 1)."""
    u, count = rng.random(), 0
    while u > mass > 1e-17 * u:  # the second test ends a search that rounding has carried too far
        u -= mass
        mass *= (rate - decline * count) / (count + 1)
        count += 1
    return count


def _transformed(rng: Any, a: float, b: float, mean: float, shift: float) -> tuple[int, Any, Any]:
    """A candidate count, its uniform's distance from 0 or 1, and a uniform to judge it by."""
    u = rng.random() - 0.5
    edge, whole = 0.5 - abs(u), int(mean)
    # The whole part is added as an integer, since floats above 2**53 are all even.
    offset = (2 * a / edge + b) * u + (mean - whole) + shift
    return whole + math.floor(min(max(offset, -1e16), 1e16)), edge, rng.random()


def _log_poisson(count: int, mean: float) -> float:
    """By Stirling's series for a large count, where the plain formula's terms would cancel."""
    if count < 30:
        return count * math.log(mean) - mean - math.lgamma(count + 1)
    excess, r = count - mean, 1 / count
    series = r * (1 / 12 - r * r * (1 / 360 - r * r / 1260))
    return excess - count * math.log1p(excess / mean) + 0.5 * math.log(r / (2 * math.pi)) - series
