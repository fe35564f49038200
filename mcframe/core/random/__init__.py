"""Random streams. Each chain and each path has its own, fixed by the seed and its index."""

from mcframe.core.random.bits import fill_normals, seed_words, stream_key
from mcframe.core.random.stream import Stream

__all__ = ["Stream", "fill_normals", "seed_words", "stream_key"]
