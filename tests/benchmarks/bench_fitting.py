"""Maximum likelihood by Euler's density, on 59 years of simulated daily interest rates."""

import contextlib
import io

import attrs
import numpy as np
from harness import ROWS, Row

import mcframe as mc

DT, DAYS = 1 / 252, 14_802
START = 0.01, 0.1, 0.2, 0.6
BOUNDS = (-10, 10), (-10, 10), (0.01, 3), (0.01, 2)


@attrs.frozen
class CKLS(mc.SDE):
    a: float
    b: float
    c: float
    g: float

    def drift(self, t, x):
        return self.a + self.b * x

    def diffusion(self, t, x):
        return self.c * x**self.g


def rates():
    x = [4.0]
    for z in np.random.default_rng(1).standard_normal(DAYS - 1):
        x.append(x[-1] + (0.6 - 0.1 * x[-1]) * DT + 0.56 * x[-1] ** 0.34 * DT**0.5 * z)
    return np.array(x)


def ours():
    t, x, bounds = DT * np.arange(DAYS), rates(), dict(zip("abcg", BOUNDS, strict=True))
    return lambda _: mc.fit(CKLS(*START), t, x, method="euler", bounds=bounds).log_likelihood


def pymle():
    from pymle.core.TransitionDensity import EulerDensity
    from pymle.fit.AnalyticalMLE import AnalyticalMLE
    from pymle.models.CKLS import CKLS

    x = rates()

    def run(_):
        with contextlib.redirect_stdout(io.StringIO()):
            estimator = AnalyticalMLE(x, list(BOUNDS), DT, density=EulerDensity(CKLS()))
            return estimator.estimate_params(np.array(START)).log_like

    return run


ROWS["fit"] = Row(
    "Four parameters from 14,802 observations",
    "fits/s",
    lambda _, seconds: 1 / seconds,
    lambda log_likelihood: f"log-likelihood {log_likelihood:.4f}",
    {"mcframe": ours, "pymle": pymle},
)
