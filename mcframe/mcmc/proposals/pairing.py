"""Refuses a distribution whose draws can't stand for a target."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import attrs
import numpy as np

from mcframe.mcmc.density import Density
from mcframe.mcmc.proposals.distributions import Distribution

TRIAL_DRAWS = 16
NEGLIGIBLE = 20.0  # a fall in the target's log density, beyond which a proposal may stop
MOST_COORDINATES = 32  # whose edges are looked at


def require_same_space(law: Distribution, x: np.ndarray) -> None:
    example = law.example()
    if example.shape not in ((), x.shape):
        raise ValueError(
            f"The proposal's draws have the shape {example.shape}, but dim is {len(x)}."
        )
    if example.dtype.kind == "f" and x.dtype.kind != "f":
        raise TypeError(
            "The proposal draws real numbers, but the target is discrete. Use a law on the "
            "integers, such as scipy.stats.randint or poisson."
        )
    if example.dtype.kind != "f" and x.dtype.kind == "f":
        raise TypeError(
            "The proposal draws integers, but the target is continuous. If its x is integers, set "
            "`discrete = True` in its class; if not, use a continuous law."
        )


def missed_point(law: Distribution, target: Density, like: np.ndarray) -> np.ndarray | None:
    """A point just outside the law's support where the target has mass, if one can be found."""
    support = law.support()
    if support is not None and np.isinf(support).all():
        return None
    rng = np.random.default_rng(0)
    draws = np.array([law.draw(rng, like) for _ in range(TRIAL_DRAWS)])
    if not any(law.log_density(x) > -math.inf for x in draws):
        raise ValueError(
            f"The proposal's log_density is {law.log_density(draws[0])} at its own draw "
            f"{draws[0]}. Its sample and log_density must describe the same law."
        )

    # A log of its own, so that NaN out here isn't counted against the run.
    target = attrs.evolve(target, log=target.new_log(target.log.first), gradients=False, rng=rng)

    def height(x: np.ndarray) -> float:
        return _guarded(lambda: target.at(x).log_density, -math.inf)

    heights = [height(x) for x in draws]
    for x in _beyond(draws, draws[np.argmax(heights)], support):
        outside = _guarded(lambda x=x: law.log_density(x), 0.0) == -math.inf  # type: ignore[misc]
        if outside and height(x) > max(heights) - NEGLIGIBLE:
            return x
    return None


def _guarded(log_density: Callable[[], float], default: float) -> float:
    """A method needn't work at points that the run would never give it."""
    try:
        with np.errstate(all="ignore"):
            return log_density()
    except Exception:
        return default


def _beyond(draws: np.ndarray, centre: np.ndarray, support: tuple | None) -> Iterator[np.ndarray]:
    """`centre`, with one coordinate moved past an edge of the support, or else of the draws."""
    edges = (draws.min(axis=0), draws.max(axis=0)) if support is None else support
    margins = (0.1, 0.5, 2.0) if support is None else (1e-6,)
    spread = np.diff(np.quantile(draws, [0.1, 0.9], axis=0), axis=0)[0]
    for side, edge in zip((-1, 1), edges, strict=True):
        edge = np.broadcast_to(edge, centre.shape)
        for i in np.flatnonzero(np.isfinite(edge))[:MOST_COORDINATES]:
            for margin in margins:
                x, gap = centre.copy(), margin * spread[i]
                x[i] = edge[i] + side * (gap if x.dtype.kind == "f" else math.floor(gap) + 1)
                yield x
