"""Importance sampling by an added drift. All but `of` and `new_state` is compiled.

A control shifts each Brownian increment by θ dt, with θ known at the start of the step. The
likelihood ratio of the shifted increments is then exact for any scheme and any dt: it is
Girsanov's, in discrete time.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import call_user
from mcframe.core.hints import side_by_side
from mcframe.core.state import State
from mcframe.sde.coefficients import Coefficients
from mcframe.sde.loop import Job
from mcframe.sde.noise import Place

HEAVY_TAIL = 0.7  # the Pareto shape beyond which a mean doesn't settle (Vehtari et al. 2024)
RIDGE = 1e-10  # keeps a singular matrix of noise solvable


def log_ratio(theta: Any, dw: Any, dt: float) -> float:
    """The log density of an increment with the mean θ dt, less that of one with the mean 0."""
    return np.sum(theta * (dw - theta * (dt / 2)))


def is_running(job: Job, block: State, lane: int) -> bool:
    return (block.failed_at[lane] == math.inf) & (not job.is_done(block, lane))


@attrs.frozen(eq=False)
class AddedDrift:
    """Adds u(t, x) to the drift, as far as the noise can push that way."""

    u: Callable[[float, Any], Any]
    heaviest_tail = HEAVY_TAIL  # of the weights, for an error bar to be trusted
    if_heavy = "Use a milder control."

    @classmethod
    def of(cls, u: Any, job: Job, t: float, x: Any) -> AddedDrift:
        if not job.integrator.follows_brownian_path:
            raise ValueError(
                f"{type(job.integrator).__name__} replaces the Gaussian increments, so shifting "
                "them would not add the control's drift. Use a scheme such as EulerMaruyama."
            )
        control = cls(u)
        # The noise may vanish at the start alone.
        nearby = x + (abs(x) + 1) * np.linspace(0.01, 0.02, x.size).reshape(x.shape)
        with np.errstate(all="ignore"):
            if not any(control._is_possible(job.sde, np.float64(t), y) for y in (x, nearby)):
                raise ValueError(
                    "The control adds a drift in a direction that the noise can't reach, so there "
                    "is no likelihood ratio. It must be the diffusion times some vector: in "
                    "particular, 0 for a component that has no noise."
                )
        return control

    def _is_possible(self, sde: Coefficients, t: float, x: Any) -> bool:
        wanted = call_user(self.u, t, x, like=x)
        added = sde.noise(t, x, self.theta(sde, t, x))
        return not np.any(abs(added - wanted) > 1e-3 * np.max(abs(wanted)))

    def theta(self, sde: Coefficients, t: float, x: Any) -> Any:
        """Solves diffusion · θ = u, by least squares."""
        u, diffusion = call_user(self.u, t, x, like=x), sde.diffusion(t, x)
        if np.ndim(diffusion) < 2:
            return u * np.where(diffusion == 0, 0.0, np.divide(1, diffusion))
        # Rows of length 1 make the ridge independent of the components' units.
        lengths = np.sqrt(np.sum(diffusion**2, axis=1))
        scales = np.where(lengths == 0, 0.0, 1 / lengths)
        rows = diffusion * scales[:, None]
        return np.linalg.solve(rows.T @ rows + RIDGE * np.eye(rows.shape[1]), (scales * u) @ rows)

    def new_state(self, shape: tuple[int, ...], lanes: int) -> State:
        return State(shift=np.zeros((*shape, lanes)), log_ratio=np.zeros(lanes))

    def begin(self, job: Job, state: State, first: int) -> None:
        state.log_ratio = 0.0

    def steer(self, job: Job, block: State, at: Place, ahead: Any) -> None:
        """Set each lane's `shift` for the coming step."""
        state = block.control
        for lane in side_by_side(at.paths, len(state.log_ratio)):
            if job.is_done(block, lane):
                continue
            theta = self.theta(job.sde, at.t, block.x.T[lane])
            theta = np.where(is_running(job, block, lane), theta, 0.0)
            state.shift.T[lane] = shift = theta * at.dt
            dw = job.noise.increments(ahead, lane)[0] + shift
            state.log_ratio[lane] += log_ratio(theta, dw, at.dt)

    def weight(self, state: State, lane: int) -> float:
        return np.exp(-state.log_ratio[lane])
