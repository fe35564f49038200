"""Learns a target's covariance from windows of a chain, with no absolute scale anywhere."""

from __future__ import annotations

import numpy as np

from mcframe.core.state import State

DENSE_UP_TO = 50  # dimensions; beyond them, a random walk would take too long to learn correlations


def draws_needed(dim: int) -> int:
    """Effective draws for a warm-up that learns the covariance."""
    return 15 * dim if dim <= DENSE_UP_TO else 150


def new_window(dim: int, autocorrelation_time: float, acceptance: float) -> State:
    """The time and the acceptance are those of a chain that is tuned."""
    stride = max(int(autocorrelation_time / 4), 1)  # closer draws add cost and no information
    return State(
        mean=np.zeros(dim),
        squares=np.zeros((dim, dim) if dim <= DENSE_UP_TO else dim),
        count=0,
        moves=0,
        last=np.zeros(dim),
        wait=0,
        stride=stride,
        draw_worth=stride / autocorrelation_time,
        move_worth=1.5 / (acceptance * autocorrelation_time),
    )


def add(window: State, x: np.ndarray) -> None:
    """Welford's (1962) update."""
    window.moves += np.any(x != window.last)
    window.last = x
    window.wait -= 1
    if window.wait > 0:
        return
    window.wait = window.stride
    window.count += 1
    before = x - window.mean
    window.mean += before / window.count
    after = x - window.mean
    window.squares += np.outer(before, after) if window.squares.ndim == 2 else before * after


def is_informative(window: State) -> bool:
    return _effective_draws(window) >= 4


def _effective_draws(window: State) -> float:
    """A chain that sticks, as on a noisy target, tells no more than its moves do."""
    return min(window.count * window.draw_worth, window.moves * window.move_worth)


def updated_factor(window: State, previous: np.ndarray, last: bool) -> np.ndarray:
    """The window's covariance, shrunk towards the previous one, as a factor. Empties the window."""
    dense, draws = window.squares.ndim == 2, _effective_draws(window)
    share = draws / (draws + (len(previous) + 1 if dense else 4))
    old = previous @ previous.T if dense else previous**2
    estimate = share * window.squares / (window.count - 1) + (1 - share) * old
    if dense and last and not _shows_correlation(estimate, draws):
        estimate[:] = np.diag(np.diag(estimate))
    factor = np.linalg.cholesky(estimate) if dense else np.sqrt(estimate)
    window.mean, window.squares, window.count, window.moves = 0.0, 0.0, 0, 0
    return factor if np.all(np.isfinite(factor)) else previous


def _shows_correlation(estimate: np.ndarray, draws: float) -> bool:
    """Whether the correlations stand out from their noise, together or singly."""
    deviations = np.sqrt(np.diag(estimate))
    squares = (estimate / np.outer(deviations, deviations) - np.eye(len(estimate))) ** 2
    pairs = len(estimate) * (len(estimate) - 1)
    return np.sum(squares) * draws > 1.5 * pairs or np.max(squares) * draws > 12
