"""NUTS: M3a, M3b and M3c. Four chains of 1,000 steps of warm-up and 1,000 draws, all timed.

A run gives its draws, and the number of its gradients or None.
"""

import attrs
import numpy as np
from harness import ROWS, Row, by_hand, jax_on

import mcframe as mc
from mcframe import logpdf

CHAINS, WARMUP, DRAWS = 4, 1000, 1000
# The eight schools of Rubin (1981), "Estimation in parallel randomized experiments".
EFFECT = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
SE = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
SD = np.geomspace(0.1, 10, 100)
_rng = np.random.default_rng(0)
X = _rng.standard_normal((1000, 25))
Y = (_rng.random(1000) < 1 / (1 + np.exp(-X @ _rng.standard_normal(25)))).astype(float)


@attrs.frozen
class EightSchools(mc.Model):
    y: np.ndarray
    sigma: np.ndarray

    def parameters(self):
        return {"mu": mc.Real(), "tau": mc.Positive(), "z": mc.Real(len(self.y))}

    def log_prior(self, p):
        return logpdf.normal(p.mu, 0, 5) + logpdf.half_cauchy(p.tau, 5) + np.sum(logpdf.normal(p.z))

    def log_likelihood(self, p):
        return logpdf.normal(self.y, p.mu + p.tau * p.z, self.sigma)


@attrs.frozen
class Normal(mc.Target):
    sd: np.ndarray
    dim = len(SD)

    def log_density(self, x):
        return -0.5 * np.sum((x / self.sd) ** 2)


@attrs.frozen
class Logistic(mc.Target):
    X: np.ndarray
    y: np.ndarray
    dim = X.shape[1]

    def log_density(self, x):
        eta = self.X @ x
        return np.sum(self.y * eta - np.logaddexp(0, eta)) - 0.5 * x @ x


def with_mcframe(target):
    sampler = mc.Sampler(target)

    def run(seed):
        trace = sampler.run(DRAWS, chains=CHAINS, warmup=WARMUP, seed=seed)
        return trace.draws, trace.run.states.kernel.gradients.sum() + trace.run.scouts_gradients

    return run


def on_devices(jax, chain):
    compiled = jax.pmap(chain)

    def run(seed):
        draws, gradients = compiled(jax.random.split(jax.random.key(seed), CHAINS))
        return np.asarray(draws), np.asarray(gradients).sum()

    return run


def with_blackjax(row, dim):
    jax = jax_on(CHAINS, "philox2x32")
    jnp = jax.numpy

    def schools(x):
        mu, tau, z = x[0], jnp.exp(x[1]), x[2:]
        squares = jnp.sum(z**2 + ((EFFECT - mu - tau * z) / SE) ** 2)
        return x[1] - mu**2 / 50 - jnp.log1p(tau**2 / 25) - squares / 2

    def logistic(x):
        eta = X @ x
        return jnp.sum(Y * eta - jax.nn.softplus(eta)) - x @ x / 2

    density = {"M3a": schools, "M3b": lambda x: -jnp.sum((x / SD) ** 2) / 2, "M3c": logistic}[row]
    return blackjax_nuts(jax, density, np.zeros(dim), spread=2)


def blackjax_nuts(jax, density, centre, spread=0):
    import blackjax
    from blackjax.adaptation.base import get_filter_adapt_info_fn

    steps_only = get_filter_adapt_info_fn(info_keys={"num_integration_steps"})
    adaptation = blackjax.window_adaptation(blackjax.nuts, density, adaptation_info_fn=steps_only)

    def chain(key):
        starting, warming, sampling = jax.random.split(key, 3)
        start = centre + jax.random.uniform(starting, centre.shape, minval=-spread, maxval=spread)
        (state, tuning), warmup = adaptation.run(warming, start, WARMUP)

        def step(state, key):
            state, info = blackjax.nuts(density, **tuning).step(key, state)
            return state, (state.position, info.num_integration_steps)

        draws, steps = jax.lax.scan(step, state, jax.random.split(sampling, DRAWS))[1]
        return draws, steps.sum() + warmup.info.num_integration_steps.sum()

    return on_devices(jax, chain)


def with_numpyro(row):
    """Its kernel in one scan, since `MCMC.run` would trace again at each call."""
    jax = jax_on(CHAINS, "philox2x32")
    from numpyro import distributions as laws
    from numpyro import sample

    def schools():
        mu, tau = sample("mu", laws.Normal(0, 5)), sample("tau", laws.HalfCauchy(5))
        sample("y", laws.Normal(mu + tau * sample("z", laws.Normal().expand([8])), SE), obs=EFFECT)

    def logistic():
        sample("y", laws.Bernoulli(logits=X @ sample("x", laws.Normal().expand([25]))), obs=Y)

    model = {"M3a": schools, "M3b": lambda: sample("x", laws.Normal(0, SD)), "M3c": logistic}[row]
    return numpyro_nuts(jax, None, None, model)


def numpyro_nuts(jax, density, start, model=None):
    """On a log density from a start, or else on a model."""
    from jax.flatten_util import ravel_pytree
    from numpyro import infer

    def chain(key):
        kernel = infer.NUTS(model) if model else infer.NUTS(potential_fn=lambda x: -density(x))

        def step(state, _):
            state = kernel.sample(state, (), {})
            return state, (ravel_pytree(state.z)[0], state.num_steps)

        draws, steps = jax.lax.scan(step, kernel.init(key, WARMUP, start), length=WARMUP + DRAWS)[1]
        return draws[WARMUP:], steps.sum()

    return on_devices(jax, chain)


def with_walnutpie():
    """On a gradient written by hand in numba, with its early stopping off."""
    import numba
    import walnutpie
    from numba import types

    @by_hand
    def normal(x, gradient):
        total = 0.0
        for i in range(len(SD)):
            gradient[i] = -x[i] / (SD[i] * SD[i])
            total += x[i] * gradient[i]
        return total / 2

    floats = types.CPointer(types.float64)

    @numba.cfunc(types.intc(types.size_t, floats, floats, floats, types.voidptr))
    def callback(dim, x, gradient, value, _):
        value[0] = normal(numba.carray(x, dim), numba.carray(gradient, dim))
        return 0

    lengths = {f"{end}_warmup_iter": WARMUP for end in ("min", "max")}
    lengths |= {f"{end}_sampling_iter": DRAWS for end in ("min", "max")}

    def run(seed):
        chains = walnutpie.walnuts_pyfunc(
            (callback.ctypes, None), num_params=len(SD), num_chains=CHAINS, seed=seed + 1, **lengths
        )
        return np.array([np.asarray(chain) for chain in chains]), None

    return run


def least_bulk_ess(draws):
    import arviz as az

    return min(float(az.ess(column, method="bulk")) for column in np.moveaxis(draws, 2, 0))


def check(result):
    draws, gradients = result
    ess = least_bulk_ess(draws)
    rate = f", {ess / gradients:.3f} a gradient" if gradients else ""
    return (
        f"mean[0] {draws[..., 0].mean():.2f} sd[-1] {draws[..., -1].std():.2f} ESS {ess:.0f}{rate}"
    )


def add_row(name, title, target, **others):
    contestants = {
        "mcframe": lambda: with_mcframe(target),
        "BlackJAX": lambda: with_blackjax(name, target.dim),
        "NumPyro": lambda: with_numpyro(name),
        **others,
    }

    def figure(result, seconds):
        return least_bulk_ess(result[0]) / seconds / 1000

    ROWS[name] = Row(
        title, "thousand ESS/s, the least of any coordinate", figure, check, contestants
    )


add_row("M3a", "NUTS, eight schools", EightSchools(EFFECT, SE))
add_row("M3b", "NUTS, a normal in 100 dimensions", Normal(SD), walnutpie=with_walnutpie)
add_row("M3c", "NUTS, logistic regression", Logistic(X, Y))
