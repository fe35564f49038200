"""Tells whether a checkpoint is from this target, by what the target gives at some points.

Other code is refused too, unless an exception stopped the run: then it may be the mend.
"""

from __future__ import annotations

import math

import numpy as np

from mcframe.core import identity
from mcframe.core.errors import warn
from mcframe.core.running.checkpoints import Checkpoint
from mcframe.mcmc.kernel import Kernel
from mcframe.mcmc.running import Run
from mcframe.mcmc.starting import Evaluator
from mcframe.mcmc.storage.stored import default_with, kernel_facts, repeatable_evaluator
from mcframe.targets.naming import described
from mcframe.targets.target import Target

NEAR, FAR = [0.0, 1e-3, 1e-3, 1e-2], [0.1, 0.3, 1.0, 3.0] * 15  # spreads about the starts
NOT_DENSITY = [f"target.{method}" for method in ("derived", "simulate", "coords", "dims")]


def other_default(chosen: Kernel, checkpoint: Checkpoint) -> Kernel | None:
    """The kernel that the first call chose, if a mended method has changed the choice."""
    first = checkpoint.contents.setdefault("kernel", facts := kernel_facts(chosen))
    return default_with(first) if identity.differences(first, facts) else None


def require_same_target(run: Run, checkpoint: Checkpoint) -> None:
    density, starts = run.density, run.states.x
    evaluate = repeatable_evaluator(density, starts[0])

    def at(x: np.ndarray) -> float:
        try:
            return evaluate(x[None]).log_density[0]
        except Exception:  # the chains may never come here
            return math.nan

    def probes() -> dict[str, np.ndarray]:
        is_quick = isinstance(evaluate, Evaluator) and not evaluate.is_interpreted
        spreads = np.array(NEAR + FAR * is_quick)[:, None]
        x = np.resize(starts, (len(spreads), starts.shape[1]))
        moves = spreads * (1 + abs(x)) * np.random.default_rng(0).standard_normal(x.shape)
        x = x + (np.rint(moves).astype(int) if density.discrete else moves)
        return {"x": x, "log_density": np.array([at(row) for row in x])}

    stored, is_old = checkpoint.remembered("probes", probes)
    for x, then in zip(stored["x"], stored["log_density"], strict=True) if is_old else ():
        if not math.isnan(then) and not math.isclose(now := at(x), then, abs_tol=1e-9):
            where = described(density.target, x)
            raise checkpoint.refusal(f"at {where}, the log density was {then}, and is now {now}")
    _check_edits(density.target, checkpoint)


def _check_edits(target: Target, checkpoint: Checkpoint) -> None:
    contents, now = checkpoint.contents, identity.facts_of({"target": target}, code=True)
    then, ignored = contents.setdefault("target", now), contents["changing"] + NOT_DENSITY
    code = identity.differences(identity.code_of(then), identity.code_of(now), ignored)
    if code and not contents.pop("raised", False):
        raise checkpoint.refusal(code)
    if edits := identity.differences(then, now, ignored):
        warn(
            f"The target was edited after the checkpoint {checkpoint.path} was begun: {edits}. "
            "It gives the same at a few points, so the saved draws are kept. If the density "
            "differs anywhere, as it does when a bound has moved, choose another path."
        )
    contents["target"] = now
