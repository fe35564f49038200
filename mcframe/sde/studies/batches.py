"""Paths in batches of bounded size, and the joint error of what is averaged over them."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.analysis import Estimate
from mcframe.core.arguments import chosen_seed, whole_number
from mcframe.core.errors import ReliabilityWarning
from mcframe.core.running.progress import Progress
from mcframe.sde.paths import Paths
from mcframe.sde.simulator import Simulator
from mcframe.sde.starts import PerPath, is_listed, starts_from

NUMBERS_AT_ONCE = 2**20


class Batch(NamedTuple):
    x0: Any
    paths: int
    seed: int
    threads: int | None

    def run(self, simulator: Simulator, t_end: float, **options: Any) -> Paths:
        """Paths that fail raise no warning: the study reports them."""
        options |= {"paths": self.paths, "seed": self.seed, "threads": self.threads}
        with warnings.catch_warnings(action="ignore", category=ReliabilityWarning):
            return simulator.run(self.x0, t_end, progress=False, **options)


@attrs.frozen(eq=False)
class Cohort:
    """The paths of a study: where they start, how many they are, and how they are run."""

    x0: Any
    x: Any  # one start
    paths: int
    seed: int
    threads: int | None
    progress: bool | None

    @classmethod
    def of(
        cls, x0: Any, paths: Any, default: int, seed: Any, threads: Any, progress: Any
    ) -> Cohort:
        seed = chosen_seed(seed)
        _, x, paths = starts_from(x0, paths, seed)
        paths = whole_number("paths", paths or default, least=2)
        return cls(x0, x, paths, seed, threads, progress)

    def batches(self, numbers_per_path: int) -> Iterator[Batch]:
        size, rng = max(NUMBERS_AT_ONCE // numbers_per_path, 1), np.random.default_rng(self.seed)
        rows = np.asarray(self.x0.starts) if is_listed(self.x0) else None
        with Progress(self.paths, self.progress) as bar:
            for first in range(0, self.paths, size):
                x0 = self.x0 if rows is None else PerPath(rows[first : first + size])
                paths = min(size, self.paths - first)
                yield Batch(x0, paths, int(rng.integers(2**63)), self.threads)
                bar.add(paths)


@attrs.frozen(eq=False)
class Means:
    """Averages over the same paths, with the covariance of their errors."""

    value: np.ndarray
    covariance: np.ndarray
    paths: int
    dof: Any = np.inf

    @classmethod
    def of(cls, batches: Iterable[np.ndarray]) -> Means:
        """From samples shaped (path, quantity)."""
        count, shift = 0, None
        sums: list[Any] = [0.0, 0.0, 0.0]
        with np.errstate(all="ignore"):  # a scheme that explodes is a finding, not a fault
            for samples in batches:
                shift = samples.mean(axis=0) if shift is None else shift
                z = samples - shift
                parts = z.sum(axis=0), np.einsum("pi,pj->ij", z, z), np.square(z * z).sum(axis=0)
                count, sums = count + len(z), [a + b for a, b in zip(sums, parts, strict=True)]
            mean = sums[0] / count
            scatter = sums[1] - count * np.outer(mean, mean)
            # A variance that rests on a few paths has few degrees of freedom.
            dof = np.fmin(2 * np.diag(scatter) ** 2 / sums[2], count - 1)
            return cls(shift + mean, scatter / (count * (count - 1)), count, dof)

    @property
    def stderr(self) -> np.ndarray:
        return np.sqrt(np.maximum(np.diag(self.covariance), 0))

    def estimate(self, **options: Any) -> Estimate:
        ess = np.full(len(self.value), self.paths)
        return Estimate(self.value, self.stderr, ess, dof=self.dof, **options)

    def root(self) -> Means:
        """The square roots, by the delta method."""
        root = np.sqrt(self.value)
        slopes = np.divide(0.5, root, out=np.zeros_like(root), where=root > 0)
        return attrs.evolve(self, value=root, covariance=self.covariance * np.outer(slopes, slopes))

    def logs(self, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The logarithms of some of their sizes, and those logarithms' covariance."""
        value = self.value[used]
        return np.log(abs(value)), self.covariance[np.ix_(used, used)] / value / value[:, None]


def slope_weights(covariance: np.ndarray, x: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """The weights w for which w @ y is the coefficient of x, in a fit that has a constant."""
    precision = 1 / np.sqrt(np.diag(covariance) + 0.01**2)  # no law fits better than 1%
    design = np.stack([x - x.mean(), np.ones_like(x), *others], axis=1) * precision[:, None]
    sizes = np.linalg.norm(design, axis=0)
    return np.linalg.pinv(design / sizes)[0] / sizes[0] * precision
