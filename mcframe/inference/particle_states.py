"""What a particle filter has learned of the hidden states."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.analysis.quantiles import as_levels
from mcframe.core.arguments import interval_level
from mcframe.core.errors import warn
from mcframe.core.memory import require_memory
from mcframe.core.state import State

MOST_KEPT = 4000  # particles at each time, for quantiles
FEWEST_EFFECTIVE = 5.0  # particles that still give some idea of a state
MOST_LOST = 1e-3  # of the particles at one time, without a warning


def new_record(repeats: int, times: int, dim: int, particles: int) -> State:
    """What the compiled filter fills in."""
    kept = min(particles, MOST_KEPT)
    require_memory(8 * times * dim * kept, f"The states at {times:,} times", "Use fewer particles.")
    fields = {
        "log_likelihood": np.empty(repeats),
        "mean": np.empty((times, dim)),
        "sd": np.empty((times, dim)),
        "ess": np.zeros(times),
        "failed": np.zeros(times, int),
        "undefined": np.zeros(times, int),
        "sample": np.empty((times, dim, kept)),
        "last": np.empty((dim, particles)),
        "x": np.empty((dim, particles)),  # and the next: as they are between two chunks of rows
        "log_weights": np.empty(particles),
    }
    return State.wrapping(fields, free_axes=3)


@attrs.frozen(eq=False, repr=False)
class Filtered:
    """The law of the state at each time, given the observations up to then.

    Attributes:
        t: The times of the observations, in the SDE's unit.
        mean: Shaped (time,), or (time, dim) where the state is a vector.
        sd: The spread of the state, shaped likewise. It is not a Monte Carlo error.
        ess: The effective number of particles at each time.
        particles: Equally weighted states at the last time. `PerPath(particles)` starts paths,
            or another filter, from them.
        log_likelihood: The log of an unbiased estimate of the likelihood.
        seed: Repeats the run.
    """

    t: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    ess: np.ndarray
    particles: np.ndarray
    log_likelihood: float
    seed: int
    _sample: np.ndarray  # (time, ..., particle)

    @classmethod
    def of(cls, out: State, t: np.ndarray, shape: tuple[int, ...], seed: int) -> Filtered:
        _review(out, t)
        reached = out.ess > 0
        for values in (out.mean, out.sd, out.sample):
            values[~reached] = np.nan
        # Copies of one parent lie side by side, so the first few would be no fair sample.
        last = np.random.default_rng(seed).permutation(out.last.T).reshape(-1, *shape)
        particles = last if reached[-1] else np.full(last.shape, np.nan)
        mean, sd = out.mean.reshape(-1, *shape), out.sd.reshape(-1, *shape)
        sample = out.sample.reshape(len(t), *shape, -1)
        return cls(t, mean, sd, out.ess, particles, float(out.log_likelihood[0]), seed, sample)

    def quantile(self, levels: Any) -> np.ndarray:
        """Shaped like `mean`, with a first axis for the levels if there are several."""
        return np.quantile(self._sample, as_levels(levels), axis=-1)

    def band(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """(low, high), between which the state lies with this probability at each time."""
        level = interval_level(level)
        low, high = self.quantile([(1 - level) / 2, (1 + level) / 2])
        return low, high

    def __repr__(self) -> str:
        size = f"{len(self.particles):,} particles at {len(self.t):,} times"
        return f"Filtered({size}, log likelihood {self.log_likelihood:.6g}, seed {self.seed})"


def _review(out: State, t: np.ndarray) -> None:
    """Warn of whatever went wrong."""
    count, row = out.last.shape[1], out.ess.argmin()
    if out.log_likelihood[0] == math.inf:
        raise ValueError(f"The observation's log density is +inf at t = {t[row]:g} (row {row}).")
    causes = {
        "stopped being finite": (
            out.failed,
            "Try a shorter dt, and check the drift and diffusion.",
        ),
        "had a log density of NaN": (out.undefined, "Return -inf where y is impossible."),
    }
    losses = [
        f"{lost.max():,} of {count:,} particles {what} at t = {t[lost.argmax()]:g}, and got a "
        f"weight of zero. {mend}"
        for what, (lost, mend) in causes.items()
        if lost.max() > MOST_LOST * count
    ]
    if out.ess[row] == 0:
        mend = "Check that observation, or use more particles or a density with heavier tails."
        warn(
            f"No particle could explain row {row} of y, at t = {t[row]:g}, so the likelihood's "
            f"estimate is zero and the states are NaN from then on. {' '.join(losses) or mend}"
        )
        return
    for loss in losses:
        warn(loss)
    if out.ess[row] < FEWEST_EFFECTIVE:
        warn(
            f"The state at t = {t[row]:g} (row {row}) rests on {out.ess[row]:.1f} effective "
            f"particles of {count:,}, so it and the likelihood can't be trusted. Use more "
            "particles, and check for an outlier or an observation density that is too narrow."
        )
