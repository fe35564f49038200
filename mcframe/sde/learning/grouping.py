"""Sorts the weighted paths of a pilot into groups, one for each way of reaching the event.

A path is a row of `noise`: its increments, scaled to be standard normal before the weighting. A
group is a weight for each path. Products are written with einsum, because BLAS's threads are
slow on a busy machine.
"""

from __future__ import annotations

import itertools
import math

import numpy as np

from mcframe.sde.learning.routes import MOST_ROUTES

FEWEST_PATHS = 20  # in a group, by effective count


def effective_count(weights: np.ndarray) -> float:
    if not weights.any():
        return 0.0
    weights = weights / weights.max()
    return weights.sum() ** 2 / np.sum(weights**2)


def thinned(weights: np.ndarray, most: float = math.inf) -> tuple[np.ndarray, np.ndarray]:
    """Fewer paths that stand for the same sums, and their weights: the light ones are resampled."""
    least = np.sum(weights) / min(2 * effective_count(weights), most)
    kept = np.diff(np.floor(np.cumsum(np.minimum(weights / least, 1))), prepend=0) > 0
    return kept, np.maximum(weights[kept], least)


def regrouped(noise: np.ndarray, groups: list[np.ndarray]) -> list[np.ndarray]:
    """Join groups that are alike, and split those that are not one, the most spread first."""
    groups = _joined(noise, groups)
    for _ in range(MOST_ROUTES - 1 - len(groups)):
        splits = [_split(noise, weights) for weights in groups]
        widest = max(range(len(groups)), key=lambda k: splits[k][0])
        if splits[widest][0] < 1.15:
            break
        settled = _settled(noise, groups[:widest] + groups[widest + 1 :] + splits[widest][1])
        if min(map(effective_count, settled)) < FEWEST_PATHS:
            break
        groups = settled
    return groups


def _centre(noise: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("p,pi->i", weights / weights.sum(), noise)


def _joined(noise: np.ndarray, groups: list[np.ndarray]) -> list[np.ndarray]:
    centres = [_centre(noise, weights) for weights in groups]
    for j, k in itertools.combinations(range(len(groups)), 2):
        if np.sum((centres[j] - centres[k]) ** 2) < 2:
            others = [weights for i, weights in enumerate(groups) if i not in (j, k)]
            return _joined(noise, [*others, groups[j] + groups[k]])
    return groups


def _split(noise: np.ndarray, weights: np.ndarray) -> tuple[float, list[np.ndarray]]:
    """A group's largest variance, over the most that one way explains; and its two halves.

    Restricted to a convex set, a standard normal has a variance of at most 1 in every direction.
    Sampling raises that to the edge of Marchenko and Pastur's law, and uneven weights further.
    """
    kept, share = thinned(weights)
    centre = _centre(noise[kept], share)
    centred = noise[kept] - centre
    scores = np.random.default_rng(0).standard_normal(len(centred))
    for _ in range(12):  # of power iteration
        direction = np.einsum("p,pi->i", share * scores, centred)
        direction /= np.linalg.norm(direction) + 1e-300
        scores = np.einsum("pi,i->p", centred, direction)
    side = np.einsum("pi,i->p", noise, direction) > centre @ direction
    halves = [weights * side, weights * ~side]
    if min(map(effective_count, halves)) < 2 * FEWEST_PATHS:
        return 0.0, halves
    edge = (1 + math.sqrt(len(centre) / effective_count(share**2))) ** 2
    return np.average(scores**2, weights=share) / edge, halves


def _settled(noise: np.ndarray, groups: list[np.ndarray]) -> list[np.ndarray]:
    """A few rounds of k-means, since a split may have cut through another way."""
    weights = np.sum(groups, axis=0)
    for _ in range(3):
        centres = np.array([_centre(noise, group) for group in groups if group.any()])
        closeness = np.einsum("pi,ki->pk", noise, centres) - np.sum(centres**2, axis=1) / 2
        groups = [weights * (closeness.argmax(axis=1) == k) for k in range(len(centres))]
    return groups
