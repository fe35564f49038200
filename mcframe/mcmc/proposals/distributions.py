"""Laws to draw points from: SciPy's frozen distributions and users' own classes, made alike."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import as_numbers, call_user, name_of
from mcframe.core.components import Component, cleaned
from mcframe.mcmc.proposals.families import FAMILIES
from mcframe.mcmc.proposals.gaussian import times


class Distribution(Component):
    """A normalised law. If it is of one number, it gives each coordinate its own draw."""

    __slots__ = ()

    @abstractmethod
    def draw(self, rng: Any, like: np.ndarray) -> np.ndarray:
        """A point with the length and type of `like`."""

    @abstractmethod
    def log_density(self, x: np.ndarray) -> float: ...

    def draw_with_density(self, rng: Any, like: np.ndarray) -> tuple[np.ndarray, float]:
        """A point and its log density, which the making of the point may give for less."""
        x = self.draw(rng, like)
        return x, self.log_density(x)

    @abstractmethod
    def example(self) -> np.ndarray:
        """An array whose shape and type are those of the law's own draws."""

    def support(self) -> tuple[Any, Any] | None:
        """Each coordinate's lowest and highest values, if they are known."""
        return None


@attrs.frozen(eq=False)
class _Standard(Distribution):
    """One of FAMILIES, shifted and scaled. Any parameter may have an entry for each coordinate."""

    family: str
    shapes: tuple[Any, ...]
    loc: Any
    scale: Any  # None for a law on the integers
    bounds: tuple[Any, Any] = attrs.field(repr=False)

    def draw(self, rng: Any, like: np.ndarray) -> np.ndarray:
        z = FAMILIES[self.family][0](rng, len(like), *self.shapes)
        return self.loc + (z if self.scale is None else self.scale * z)

    def log_density(self, x: np.ndarray) -> float:
        standard = FAMILIES[self.family][1]
        if self.scale is None:
            return np.sum(standard(x - self.loc, *self.shapes))
        return np.sum(standard((x - self.loc) / self.scale, *self.shapes) - np.log(self.scale))

    def example(self) -> np.ndarray:
        return np.zeros(np.shape(self.bounds[0]), int if self.scale is None else float)

    def support(self) -> tuple[Any, Any]:
        return self.bounds


@attrs.frozen(eq=False)
class _Elliptical(Distribution):
    """The multivariate t, or with `df` None the normal. Its shape matrix is `factor` squared.

    A diagonal factor and its inverse are vectors.
    """

    mean: np.ndarray
    factor: np.ndarray
    df: float | None
    inverse: np.ndarray = attrs.field(repr=False)
    peak: float = attrs.field(repr=False)  # the log density at the mean

    def draw(self, rng: Any, like: np.ndarray) -> np.ndarray:
        return self.draw_with_density(rng, like)[0]

    def draw_with_density(self, rng: Any, like: np.ndarray) -> tuple[np.ndarray, float]:
        spread = 1.0 if self.df is None else math.sqrt(self.df / rng.chisquare(self.df))
        z = spread * rng.standard_normal(len(like))
        return self.mean + times(self.factor, z), self._of_standard(z)

    def log_density(self, x: np.ndarray) -> float:
        return self._of_standard(times(self.inverse, x - self.mean))

    def _of_standard(self, z: np.ndarray) -> float:
        distance = np.sum(z**2)
        if self.df is None:
            return self.peak - distance / 2
        return self.peak - (self.df + len(z)) / 2 * math.log1p(distance / self.df)

    def example(self) -> np.ndarray:
        return self.mean

    def support(self) -> tuple[Any, Any]:
        return -math.inf, math.inf


@attrs.frozen(eq=False)
class _Own(Distribution):
    """An object with the methods `sample(rng)` and `log_density(x)`, both of a whole point."""

    law: Any

    def draw(self, rng: Any, like: np.ndarray) -> np.ndarray:
        return call_user(self.law.sample, rng, like=like)

    def log_density(self, x: np.ndarray) -> float:
        return call_user(self.law.log_density, x, like=0.0)

    def example(self) -> np.ndarray:
        sample = self.law.sample
        return np.atleast_1d(as_numbers(sample(np.random.default_rng(0)), name_of(sample)))


@attrs.frozen(eq=False)
class _Interpreted(Distribution):
    """Any other frozen distribution of SciPy's, through its own methods."""

    frozen: Any
    reason: str = attrs.field(repr=False)

    def draw(self, rng: Any, like: np.ndarray) -> np.ndarray:
        return call_user(self._sample, rng, len(like), like=like, interpret=self.reason)

    def log_density(self, x: np.ndarray) -> float:
        return call_user(self._log_density, x, like=0.0, interpret=self.reason)

    def _sample(self, rng: np.random.Generator, dim: int) -> np.ndarray:
        size = dim if hasattr(self.frozen, "dist") else 1
        return np.ravel(self.frozen.rvs(size=size, random_state=rng))

    def _log_density(self, x: np.ndarray) -> float:
        discrete = hasattr(self.frozen, "logpmf") and x.dtype.kind == "i"
        return np.sum(self.frozen.logpmf(x) if discrete else self.frozen.logpdf(x))

    def example(self) -> np.ndarray:
        return np.squeeze(self.frozen.rvs(random_state=np.random.default_rng(0)))

    def support(self) -> tuple[Any, Any] | None:
        return self.frozen.support() if hasattr(self.frozen, "dist") else None


def as_distribution(law: Any) -> Distribution:
    if isinstance(law, Distribution):
        return law
    if isinstance(law, type):
        raise TypeError(f"The distribution must be an instance. Write {law.__name__}(...).")
    if hasattr(law, "sample") and hasattr(law, "log_density"):
        return _Own(cleaned(law))
    if not hasattr(law, "rvs"):
        raise TypeError(
            "The distribution must be a frozen one from scipy.stats, such as norm(0, 2), or have "
            f"the methods sample(self, rng) and log_density(self, x); {law!r} is neither."
        )
    if callable(law):
        raise TypeError("The distribution needs its parameters. Call it, as in norm(0, 2).")
    return _of_one_number(law) if hasattr(law, "dist") else _of_a_vector(law)


def _of_one_number(frozen: Any) -> Distribution:
    from scipy import stats

    name, discrete = frozen.dist.name, isinstance(frozen.dist, stats.rv_discrete)
    names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0, "scale": 1, **dict(zip(names, frozen.args, strict=False)), **frozen.kwds}
    values: list[Any] = [np.array(given[key], float)[()] for key in names]
    *shapes, loc, scale = values
    with np.errstate(all="ignore"):
        bounds = frozen.dist.support(*values[: -1 if discrete else None])
    if np.isnan(bounds).any() or not np.isfinite(np.append(loc, scale)).all():
        raise ValueError(f"These are not valid parameters of scipy.stats.{name}: {given}.")
    # A user's subclass may have a family's name without its law.
    if name not in FAMILIES or type(frozen.dist) is not type(getattr(stats, name)):
        return _Interpreted(frozen, f"scipy.stats.{name} is not among the families that compile")
    if not all(np.isfinite(shape).all() for shape in shapes):
        raise ValueError(f"The parameters of scipy.stats.{name} must be finite: {given}.")
    if discrete:
        if (loc % 1).any():
            raise ValueError(f"loc must be a whole number for scipy.stats.{name}, not {loc}.")
        loc, scale = loc.astype(int), None
    low, high, *_ = np.broadcast_arrays(*bounds, *values)
    return _Standard(name, tuple(shapes), loc, scale, (low.copy(), high.copy()))


def _of_a_vector(frozen: Any) -> Distribution:
    name = type(frozen).__name__.removesuffix("_frozen")
    if name == "multivariate_normal":
        mean, shape, df = frozen.mean, frozen.cov, math.inf
    elif name == "multivariate_t":
        mean, shape, df = frozen.loc, frozen.shape, float(frozen.df)
    else:
        return _Interpreted(frozen, f"scipy.stats.{name} is not among the families that compile")
    try:
        factor = np.linalg.cholesky(shape)
    except np.linalg.LinAlgError:
        raise ValueError(f"This {name} is singular, so it can't cover a target.") from None
    peak = float(frozen.logpdf(mean))
    if np.count_nonzero(factor) == len(factor):
        factor = np.diag(factor).copy()
    inverse = np.linalg.inv(factor) if factor.ndim == 2 else 1 / factor
    return _Elliptical(mean * 1.0, factor, df if df < math.inf else None, inverse, peak)
