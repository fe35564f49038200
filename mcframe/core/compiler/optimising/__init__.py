"""Rewrites of a staged program that save work. They run while its builder is still open."""

from __future__ import annotations

from mcframe.core.compiler.ir import Builder, Statement, building
from mcframe.core.compiler.optimising.chains import with_short_chains
from mcframe.core.compiler.optimising.choices import with_shared_choices
from mcframe.core.compiler.optimising.dead_code import without_dead_code
from mcframe.core.compiler.optimising.fission import with_bare_recurrences
from mcframe.core.compiler.optimising.flattening import flattened
from mcframe.core.compiler.optimising.forwarding import forwarded
from mcframe.core.compiler.optimising.fusion import fused
from mcframe.core.compiler.optimising.identities import with_identities
from mcframe.core.compiler.optimising.once import without_repeats
from mcframe.core.compiler.optimising.tables import with_tables

__all__ = ["optimised", "whole_program", "without_dead_code"]


def optimised(body: list[Statement], repeated: bool = False) -> list[Statement]:
    """A faster body. `repeated` says that it is part of a loop. The prologue may grow."""
    body = without_dead_code(forwarded(without_repeats(body, repeated)))
    body = without_dead_code(with_identities(fused(body)))
    body = with_tables(flattened(body), repeated)
    return without_dead_code(with_bare_recurrences(body))


def whole_program(staged: Builder) -> list[Statement]:
    """Optimised, and with the rewrites that suit only code that won't be differentiated."""
    with building(staged):
        body = with_short_chains(with_shared_choices(optimised(staged.body)))
    return without_dead_code(staged.prologue + body)
