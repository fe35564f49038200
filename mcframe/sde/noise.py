"""Where a block of paths gets its Brownian increments. All but `new_state` and `of` is compiled."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.core.arguments import finite_array
from mcframe.core.hints import in_range
from mcframe.core.random import fill_normals, seed_words, stream_key
from mcframe.core.random.bits import fill_words, to_normals, unit_interval
from mcframe.core.state import State

NORMALS_AHEAD = 512
STRANDS = 8  # the streams that take turns to serve a path with more Brownian motions than this
_AREAS, _BRIDGES = 2, 3  # the purposes of streams; increments have 0 and starts 1


class Place(NamedTuple):
    """The step that a block is taking."""

    first: int  # of its paths
    paths: int
    step: int
    t: float
    dt: float


@attrs.frozen(eq=False)
class DrawnNoise:
    """Increments from each path's own streams.

    A step is made of `parts`, which are the steps of a finer run with the same seed: both follow
    one Brownian path. Areas have a stream apart, so that they leave the increments as they are.
    """

    keys: tuple[tuple[int, ...], ...]  # for the increments, and for the areas if they are needed
    bridge_key: tuple[int, ...]
    parts: tuple[None, ...] = (None,)  # a tuple, so that its length is compiled in
    scale: float = 1.0  # -1 mirrors the path

    @classmethod
    def of(cls, seed: int, areas: bool) -> DrawnNoise:
        key = stream_key(seed)
        keys = (key, stream_key(seed, _AREAS)) if areas else (key,)
        return cls(keys, stream_key(seed, _BRIDGES))

    def new_state(self, shape: tuple[int, ...], lanes: int) -> State:
        strands = STRANDS if math.prod(shape) > STRANDS else 1
        shape = (len(self.parts), *shape, lanes)
        each = math.prod(shape)
        fewest = 2 * strands // math.gcd(2 * strands, each // lanes)  # that take whole pairs
        steps = max(2 ** max((NORMALS_AHEAD // each).bit_length() - 1, 1), fewest)
        # A lone short path waits on each step and on each word, so it takes the two together.
        early = {"drawn": np.zeros((steps, each), int)} if lanes == 1 and each <= 8 else {}
        words = np.zeros((4, strands * lanes), int)
        stream = State(words=words, normals=np.zeros((steps, *shape)), **early)
        return State(streams=(stream,) * len(self.keys), row=0)

    def begin(self, state: State, first: int) -> None:
        for key, stream in zip(self.keys, state.streams, strict=True):
            words, lanes = stream.words, stream.normals.shape[-1]
            strands = words.shape[1] // lanes
            for i in range(words.shape[1]):
                words[:, i] = seed_words(key, (first + i % lanes) * strands + i // lanes)
            if hasattr(stream, "drawn"):
                for row in stream.drawn:
                    fill_words(words, row)
        state.row = len(state.streams[0].normals) - 1

    def advance(self, state: State) -> None:
        state.row += 1
        if state.row == len(state.streams[0].normals):
            for stream in state.streams:
                if hasattr(stream, "drawn"):
                    to_normals(stream.drawn.reshape(-1), stream.normals.reshape(-1))
                else:
                    fill_normals(stream.words, stream.normals.reshape(-1, stream.words.shape[1]))
            state.row = 0
        for stream in state.streams:
            if hasattr(stream, "drawn"):
                fill_words(stream.words, in_range(stream.drawn, state.row))

    def ahead(self, state: State, at: Place) -> Any:
        """What `increments` reads for this step. Look it up outside the loop over lanes."""
        size = self.scale * math.sqrt(at.dt / len(self.parts))
        return size, tuple([in_range(stream.normals, state.row) for stream in state.streams])

    def increments(self, ahead: Any, lane: int) -> tuple[Any, Any, tuple[Any, ...]]:
        """The increment, the area if there is one, and the increment's parts."""
        size, normals = ahead
        parts = tuple([size * normals[0][i].T[lane] for i in range(len(self.parts))])
        dw = sum(parts[1:], parts[0])
        if len(normals) == 1:
            return dw, None, parts
        dh = 0.0
        for i in range(len(parts)):
            lever = (len(parts) - 1) / 2 - i
            dh = dh + size / math.sqrt(12) * normals[1][i].T[lane] + lever * parts[i]
        return dw, dh / len(parts), parts

    def uniforms(self, position: int) -> tuple[Any, ...]:
        """Two for each part of the step at this position among all the steps of all paths."""
        count = len(self.parts)
        words = [seed_words(self.bridge_key, position * count + i) for i in range(count)]
        return tuple([(unit_interval(word[0]), unit_interval(word[1])) for word in words])

    def choices(self, path: int) -> tuple[float, float]:
        """Two more uniform numbers for each path."""
        words = seed_words(self.bridge_key, path)
        return unit_interval(words[2]), unit_interval(words[3])


@attrs.frozen(eq=False)
class SuppliedNoise:
    """The user's increments, by path and step."""

    table: State
    areas: bool

    @classmethod
    def of(cls, increments: Any, shape: tuple[int, ...], areas: bool) -> SuppliedNoise:
        """`increments` is dw or (dw, dh), and `shape` is (steps, *noise_shape)."""
        paired = type(increments) is tuple and len(increments) == 2
        paired = paired and np.ndim(increments[0]) > len(shape)
        if areas and not (paired and increments[1] is not None):
            raise ValueError("The integrator needs Lévy areas too. Pass increments=(dw, dh).")
        given = zip(("dw", "dh")[: 1 + areas], increments if paired else [increments], strict=False)
        arrays = {name: finite_array("increments", array) for name, array in given}
        for array in arrays.values():
            if array.shape[1:] != shape or not array.size or len(array) != len(arrays["dw"]):
                raise ValueError(
                    f"increments must be shaped (paths, {', '.join(map(str, shape))}), by path, "
                    f"step and, if there are several, Brownian motion; not {array.shape}."
                )
        return cls(State.wrapping(arrays, free_axes=2), areas)

    def new_state(self, shape: tuple[int, ...], lanes: int) -> State:
        return State(row=0)

    def begin(self, state: State, first: int) -> None:
        pass

    def advance(self, state: State) -> None:
        pass

    def ahead(self, state: State, at: Place) -> Any:
        return at

    def increments(self, at: Place, lane: int) -> tuple[Any, Any, tuple[Any, ...]]:
        dw = self.table.dw[at.first + lane, at.step]
        return dw, self.table.dh[at.first + lane, at.step] if self.areas else None, (dw,)
