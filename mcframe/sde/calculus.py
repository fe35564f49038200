"""One process, written in Itô's sense or in Stratonovich's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.autodiff import directional
from mcframe.core.arguments import instance_of
from mcframe.core.compiler.dependence import ANYTHING, NOTHING, OWN_ENTRY, dependence
from mcframe.sde.equation import SDE
from mcframe.sde.motions import mixed, only, shape_of_motions


def as_ito(sde: SDE) -> SDE:
    """The Itô equation that has the same solution."""
    return in_sense_of(sde, stratonovich=False)


def as_stratonovich(sde: SDE) -> SDE:
    """The Stratonovich equation that has the same solution."""
    return in_sense_of(sde, stratonovich=True)


def in_sense_of(sde: SDE, stratonovich: bool) -> SDE:
    instance_of("sde", sde, SDE)
    if bool(sde.stratonovich) == bool(stratonovich):
        return sde
    return sde.original if isinstance(sde, Converted) else Converted(sde)


def as_written(sde: SDE) -> Any:
    """The user's own equation, whether or not it has been converted."""
    return sde.original if isinstance(sde, Converted) else sde


@attrs.frozen
class Converted(SDE):
    """`original`, in the other sense."""

    original: SDE

    @property
    def stratonovich(self) -> bool:  # type: ignore[override]
        return not self.original.stratonovich

    @property
    def noise_structure(self) -> Any:
        return self.original.noise_structure

    @property
    def exact_step(self) -> Any:
        return self.original.exact_step

    @property
    def log_transition(self) -> Any:
        return self.original.log_transition

    def check(self, x: Any) -> None:
        self.original.check(x)

    def drift(self, t: float, x: Any) -> Any:
        drift = np.asarray(self.original.drift(t, _copied(x)), float)
        return drift + self.added_drift(lambda y: self.diffusion(t, y), x)

    def diffusion(self, t: float, x: Any) -> Any:
        g = np.asarray(self.original.diffusion(t, _copied(x)), float)
        return g if np.ndim(x) or np.ndim(g) == 2 else np.sum(g)

    def added_drift(self, diffusion: Callable[[Any], Any], x: Any) -> Any:
        if self.noise_structure == "additive":
            return 0.0
        correction = ito_correction(diffusion, x, self.noise_structure == "commutative")
        return -correction if self.stratonovich else correction


def _copied(x: Any) -> Any:
    return np.array(x, float) if np.ndim(x) else x


def ito_correction(diffusion: Callable[[Any], Any], x: Any, commutative: bool) -> Any:
    """Itô's drift less Stratonovich's: ½ Σₖ (gₖ·∇) gₖ, over the diffusion's columns gₖ."""
    g = diffusion(x)
    ones = np.ones(shape_of_motions(g, x))
    if np.ndim(g) < 2 and (commutative or not np.ndim(x)):  # no column acts on another
        return 0.5 * along_itself(diffusion, x, ones)
    total = 0.0 * x
    reach = dependence(lambda y: mixed(diffusion(y), ones, y), x) if np.ndim(x) else ANYTHING
    if reach == NOTHING:
        return total
    if reach == OWN_ENTRY:  # one derivative serves all the rows
        terms = g * directional(diffusion, x, np.ones(len(x)))[1]
        return 0.5 * (np.sum(terms, axis=1) if np.ndim(g) == 2 else terms)
    for k in range(len(ones)):
        total = total + along_itself(diffusion, x, only(k, ones))
    return 0.5 * total


def along_itself(diffusion: Callable[[Any], Any], x: Any, dw: Any) -> Any:
    """(v·∇) v, for the field v that is the diffusion times `dw`."""

    def field(y: Any) -> Any:
        return mixed(diffusion(y), dw, y)

    return directional(field, x, field(x))[1]
