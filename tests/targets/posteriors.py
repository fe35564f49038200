"""Eight posteriors of posteriordb (github.com/stan-dev/posteriordb), in natural NumPy."""

import json
from pathlib import Path
from unittest import SkipTest

import attrs
import numpy as np

import mcframe as mc
from mcframe import logpdf

FOLDER = Path(__file__).parents[3] / "shared" / "reference" / "posteriordb"


@attrs.frozen
class EightSchools(mc.Model):
    y: np.ndarray
    sigma: np.ndarray

    def parameters(self):
        return {"mu": mc.Real(), "tau": mc.Positive(), "z": mc.Real(len(self.y), dims="school")}

    def log_prior(self, p):
        return logpdf.normal(p.mu, 0, 5) + logpdf.half_cauchy(p.tau, 5) + np.sum(logpdf.normal(p.z))

    def log_likelihood(self, p):
        return logpdf.normal(self.y, p.mu + p.tau * p.z, self.sigma)

    def derived(self, p):
        return {"theta": p.mu + p.tau * p.z}

    def simulate(self, p, rng):
        return rng.normal(p.mu + p.tau * p.z, self.sigma)


@attrs.frozen
class Autoregression(mc.Model):
    K: int
    y: np.ndarray

    def parameters(self):
        return {"alpha": mc.Real(), "beta": mc.Real(self.K), "sigma": mc.Positive()}

    def log_prior(self, p):
        slopes = np.sum(logpdf.normal(p.beta, 0, 10))
        return logpdf.normal(p.alpha, 0, 10) + slopes + logpdf.half_cauchy(p.sigma, 2.5)

    def log_likelihood(self, p):
        mean = np.full(len(self.y) - self.K, p.alpha)
        for k in range(self.K):
            mean += p.beta[k] * self.y[self.K - k - 1 : -k - 1]
        return logpdf.normal(self.y[self.K :], mean, p.sigma)


@attrs.frozen
class Earnings(mc.Model):
    earn: np.ndarray
    height: np.ndarray

    def parameters(self):
        return {"beta": mc.Real(2), "sigma": mc.Positive()}

    def log_likelihood(self, p):
        return logpdf.normal(self.earn, p.beta[0] + p.beta[1] * self.height, p.sigma)


@attrs.frozen
class Garch(mc.Model):
    y: np.ndarray
    sigma1: float

    def parameters(self):
        unit = mc.Interval(0, 1)
        return {"mu": mc.Real(), "alpha0": mc.Positive(), "alpha1": unit, "share": unit}

    def log_prior(self, p):
        return np.log1p(-p.alpha1)  # flat in (alpha1, beta1)

    def derived(self, p):
        return {"beta1": (1 - p.alpha1) * p.share}

    def log_likelihood(self, p):
        beta1, variance = self.derived(p)["beta1"], np.empty(len(self.y))
        variance[0] = self.sigma1**2
        for t in range(1, len(self.y)):
            shock = self.y[t - 1] - p.mu
            variance[t] = p.alpha0 + p.alpha1 * shock**2 + beta1 * variance[t - 1]
        return logpdf.normal(self.y, p.mu, np.sqrt(variance))


@attrs.frozen
class GaussianProcess(mc.Model):
    x: np.ndarray
    y: np.ndarray

    def parameters(self):
        return {"rho": mc.Positive(), "alpha": mc.Positive(), "sigma": mc.Positive()}

    def log_prior(self, p):
        sizes = logpdf.half_normal(p.alpha, 2) + logpdf.half_normal(p.sigma, 1)
        return logpdf.gamma(p.rho, 25, rate=4) + sizes

    def log_likelihood(self, p):
        kernel = p.alpha**2 * np.exp(-((self.x[:, None] - self.x) ** 2) / (2 * p.rho**2))
        return logpdf.multivariate_normal(self.y, 0, kernel + p.sigma * np.eye(len(self.x)))


@attrs.frozen
class LotkaVolterra(mc.Model):
    ts: np.ndarray
    y_init: np.ndarray
    y: np.ndarray
    substeps: int = 10

    def parameters(self):
        return {"theta": mc.Positive(4), "z_init": mc.Positive(2), "sigma": mc.Positive(2)}

    def log_prior(self, p):
        rates = logpdf.normal(p.theta, [1, 0.05, 1, 0.05], [0.5, 0.05, 0.5, 0.05])
        others = logpdf.lognormal(p.z_init, np.log(10), 1) + logpdf.lognormal(p.sigma, -1, 1)
        return np.sum(rates) + np.sum(others)

    def log_likelihood(self, p):
        def slope(z):
            hare, lynx = z
            return z * np.array([p.theta[0] - p.theta[1] * lynx, p.theta[3] * hare - p.theta[2]])

        z, t, path = p.z_init, 0.0, np.empty(self.y.shape)
        for n in range(len(self.ts)):
            h, t = (self.ts[n] - t) / self.substeps, self.ts[n]
            for _ in range(self.substeps):  # the classical Runge-Kutta method
                k1 = slope(z)
                k2 = slope(z + h / 2 * k1)
                k3 = slope(z + h / 2 * k2)
                z = z + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(z + h * k3))
            path[n] = z
        total = np.sum(logpdf.lognormal(self.y_init, np.log(p.z_init), p.sigma))
        total += np.sum(logpdf.lognormal(self.y, np.log(path), p.sigma))
        return total if np.isfinite(total) else -np.inf


@attrs.frozen
class GaussianMixture(mc.Model):
    y: np.ndarray

    def parameters(self):
        return {"mu": mc.Ordered(2), "sigma": mc.Positive(2), "theta": mc.Interval(0, 1)}

    def log_prior(self, p):
        components = logpdf.normal(p.mu, 0, 2) + logpdf.half_normal(p.sigma, 2)
        return np.sum(components) + logpdf.beta(p.theta, 5, 5)

    def log_likelihood(self, p):
        return np.logaddexp(
            np.log(p.theta) + logpdf.normal(self.y, p.mu[0], p.sigma[0]),
            np.log1p(-p.theta) + logpdf.normal(self.y, p.mu[1], p.sigma[1]),
        )


@attrs.frozen
class Regression(mc.Model):
    X: np.ndarray
    y: np.ndarray

    def parameters(self):
        return {"beta": mc.Real(self.X.shape[1]), "sigma": mc.Positive()}

    def log_prior(self, p):
        return np.sum(logpdf.normal(p.beta, 0, 10)) + logpdf.half_normal(p.sigma, 10)

    def log_likelihood(self, p):
        return logpdf.normal(self.y, self.X @ p.beta, p.sigma)


MODELS = {
    "arK": Autoregression,
    "earnings_height": Earnings,
    "eight_schools_noncentered": EightSchools,
    "garch11": Garch,
    "gp_regr": GaussianProcess,
    "lotka_volterra": LotkaVolterra,
    "low_dim_gauss_mix": GaussianMixture,
    "sblrc": Regression,
}


def load(name):
    """The model, and summaries of the reference draws under names such as "beta[1]"."""
    if not FOLDER.is_dir():
        raise SkipTest("the posteriordb files are not beside the checkout")
    contents, cls = json.loads((FOLDER / f"{name}.json").read_text()), MODELS[name]
    data = {k: v for k, v in contents["data"].items() if k in attrs.fields_dict(cls)}
    fields = {k: np.array(v, float) if isinstance(v, list) else v for k, v in data.items()}
    return cls(**fields), contents["reference"]["parameters"]


def column(values, label):
    """The draws, shaped (chain, draw), for a label such as "beta[1]", which counts from 1."""
    name, _, index = label.rstrip("]").partition("[")
    return values[name][..., int(index) - 1] if index else values[name]
