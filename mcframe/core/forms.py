"""The tree of a State, apart from its arrays. States of one form share all work on the tree."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import attrs

Member = Any  # None for an array, a Form for a State, or a tuple of Forms


@attrs.frozen(eq=False, slots=False)
class Form:
    """Make one with `form_of`, so that equal forms are the same object."""

    cls: Any
    free_axes: int  # leading axes whose lengths never decide which program runs
    members: tuple[tuple[str, Member], ...]

    @functools.cached_property
    def leaves(self) -> dict[str, int]:
        """The free axes of each array, under a name such as "kernel.parts.0.scale"."""
        return dict(self._leaves())

    def _leaves(self) -> Iterator[tuple[str, int]]:
        for name, member in self.members:
            if member is None:
                yield name, self.free_axes
            elif isinstance(member, Form):
                yield from ((f"{name}.{key}", axes) for key, axes in member.leaves.items())
            else:
                for i, part in enumerate(member):
                    yield from ((f"{name}.{i}.{key}", axes) for key, axes in part.leaves.items())


form_of: Callable[..., Form] = functools.cache(Form)


@functools.cache
def without_axes(member: Member, count: int) -> Member:
    """With fewer free axes, or with more if `count` is negative."""
    if not isinstance(member, Form):
        return member and tuple(without_axes(part, count) for part in member)
    members = tuple((name, without_axes(part, count)) for name, part in member.members)
    return form_of(member.cls, max(member.free_axes - count, 0), members)
