"""Wrote the files beside it. They stand for users' files, so a released one never changes."""

import contextlib
from functools import partial
from pathlib import Path
from unittest import mock

import attrs
import numpy as np

import mcframe as mc
from mcframe.core.running import legs

HERE = Path(__file__).parent


@attrs.frozen
class Heights(mc.Model):
    y: np.ndarray

    def parameters(self):
        return {"mu": mc.Real(), "sd": mc.Positive(2, dims="side")}

    def log_prior(self, p):
        return -0.5 * np.sum(np.log(p.sd) ** 2) - np.sum(np.log(p.sd))

    def log_likelihood(self, p):
        return -0.5 * (self.y - p.mu) ** 2

    def derived(self, p):
        return {"twice": 2 * p.mu}

    def simulate(self, p, rng):
        return rng.normal(p.mu, 1.0, len(self.y))

    def coords(self):
        return {"side": ["left", "right"]}


@attrs.frozen
class Hop(mc.Kernel):
    width: float = 1.0

    def start(self, target, x):
        return mc.State(steps=0, moved=False)

    def transition(self, target, point, state, rng):
        other = target.at(point.x + self.width * rng.normal(size=len(point.x)))
        state.steps += 1
        state.moved = np.log(rng.random()) < other.log_density - point.log_density
        return other if state.moved else point

    def statistics(self, state):
        return {"moved": state.moved, "steps": state.steps}


MODEL, SEED = Heights(np.array([1.0, 2.0, 3.0, 6.0])), 2**70 + 1


def checkpointed():
    sampler, simulator = mc.Sampler(MODEL, Hop()), mc.Simulator(mc.BrownianMotion(), dt=0.01)
    return {
        "chains": partial(sampler.run, 200, chains=2, warmup=50, thin=2, seed=SEED),
        "estimate": partial(simulator.estimate, np.square, 0.0, 1.0, paths=2000, seed=SEED),
    }


def write_unfinished(name, call):
    """Stops after two short legs."""

    def note(pace, leg):
        if pace.seconds == 2:
            raise InterruptedError
        pace.seconds, pace.steps = pace.seconds + 1, 330

    with (
        mock.patch.object(legs._Pace, "note", note),
        mock.patch.object(legs, "FIRST_PATH_STEPS", 130),
        contextlib.suppress(InterruptedError),
    ):
        call(checkpoint=HERE / "checkpoints_v1" / name, threads=1)


if __name__ == "__main__":
    trace = mc.Sampler(MODEL, Hop()).run(20, chains=2, warmup=50, thin=2, seed=SEED)
    trace.save(HERE / "trace_v1.nc")
    mc.Sampler(MODEL).run(20, chains=2, seed=SEED).save(HERE / "default_trace_v1.nc")
    simulator = mc.Simulator(mc.BrownianMotion(), mc.SRA1(), dt=0.25)
    simulator.run(0.0, 1.0, paths=3, seed=SEED, keep_increments=True).save(HERE / "paths_v1.nc")
    for name, call in checkpointed().items():
        write_unfinished(name, call)
