"""A Monte Carlo answer with its error bar: how it is bounded and how it prints."""

import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from mcframe.core.arguments import interval_level
from mcframe.core.printing import Table

# A float, or an array for a vector quantity. A union would make every caller narrow it.
Numbers = Any

# With fewer hits (or misses) than this, an event's frequency is too skewed for a t interval.
SKEWED_HITS = 50
MOST_ROWS = 20


def _plain(numbers: Numbers) -> Numbers:
    if isinstance(numbers, float):
        return float(numbers)
    array = np.asarray(numbers, dtype=float)
    return array if array.ndim else float(array)


def _bits(numbers: Numbers) -> tuple[tuple[int, ...], bytes]:
    return np.shape(numbers), np.asarray(numbers).tobytes()


@attrs.frozen(repr=False)
class Estimate:
    """A Monte Carlo answer, or an array of them.

    Attributes:
        value: The estimate.
        stderr: Its standard error; NaN where the draws say nothing about it.
        ess: How many independent draws would be as precise.
        dof: The degrees of freedom of `stderr`, which is itself an estimate.
        event: Whether `value` is the frequency of an event.
        reliable: False if the error bar of any component can't be trusted.
        dt: The time step of the simulation behind it, whose bias `stderr` leaves out.
    """

    value: Numbers = attrs.field(converter=_plain, eq=_bits)
    stderr: Numbers = attrs.field(converter=_plain, eq=_bits)
    ess: Numbers = attrs.field(converter=_plain, eq=_bits)
    dof: Numbers = attrs.field(default=math.inf, converter=_plain, eq=_bits, kw_only=True)
    event: bool | np.ndarray = attrs.field(default=False, eq=_bits, kw_only=True)
    reliable: bool = attrs.field(default=True, kw_only=True)
    dt: float | None = attrs.field(default=None, kw_only=True)

    def interval(self, level: float = 0.95) -> tuple[Numbers, Numbers]:
        """A confidence interval (low, high): Student's t, or a binomial one for rare events.

        The latter is Clopper and Pearson's (1934), on the effective counts of Korn and
        Graubard (1998). For an event that was never seen it is a bound.
        """
        from scipy.special import betaincinv, ndtri, stdtrit

        tail = (1 - interval_level(level)) / 2
        t = -stdtrit(self.dof, tail)
        low, high = self.value - t * self.stderr, self.value + t * self.stderr

        rare = self.event & (np.minimum(self.value, 1 - self.value) * self.ess < SKEWED_HITS)
        if np.any(rare):
            trials = self.ess * (ndtri(tail) / t) ** 2
            hits, misses = self.value * trials, (1 - self.value) * trials
            low = np.where(rare, np.where(hits == 0, 0, betaincinv(hits, misses + 1, tail)), low)
            high = np.where(
                rare, np.where(misses == 0, 1, betaincinv(hits + 1, misses, 1 - tail)), high
            )
        return _plain(low), _plain(high)

    def __float__(self) -> float:
        if np.size(self.value) != 1:
            raise TypeError(
                f"This estimate has shape {self.value.shape}. Index it, or use its .value."
            )
        return np.asarray(self.value).item()

    def __getitem__(self, index: Any) -> "Estimate":
        """The estimate of some components of a vector quantity."""
        shape = np.shape(self.value)
        if not shape:
            raise TypeError("This estimate is a single number. Use its .value and .stderr.")
        fields = ("value", "stderr", "ess", "dof", "event")
        parts = {name: np.broadcast_to(getattr(self, name), shape)[index] for name in fields}
        return attrs.evolve(self, **parts)

    def __format__(self, spec: str) -> str:
        """A number's format, like `.3f`, goes to the value and its error; a width pads the text."""
        if "." in spec or spec[-1:].isalpha():
            return self._text(spec)
        return format(self._text(""), spec)

    def __str__(self) -> str:
        return self._text("")

    def __repr__(self) -> str:
        return "Estimate(" + str(self).replace("\n", "\n" + " " * len("Estimate(")) + ")"

    def _repr_html_(self) -> str:
        if not np.ndim(self.value):
            return Table(str(self)).html()
        rows = [[str(list(i)), self[i]._line("", [])] for i in self._shown()]
        return Table("Estimate", [["", "value ± stderr"], *rows], self._footnotes()).html()

    def _text(self, spec: str) -> str:
        if not np.ndim(self.value):
            return self._line(spec, self._notes())
        rows = [f"{list(index)} {self[index]._line(spec, [])}" for index in self._shown()]
        return "\n".join(rows + self._footnotes())

    def _shown(self) -> Iterator[tuple[int, ...]]:
        for flat in range(min(self.value.size, MOST_ROWS)):
            yield tuple(int(i) for i in np.unravel_index(flat, self.value.shape))

    def _notes(self) -> list[str]:
        notes = [] if self.reliable else ["unreliable"]
        if self.dt is not None:
            notes.append(f"dt = {self.dt:g}, whose bias is not in the error")
        return notes

    def _footnotes(self) -> list[str]:
        hidden = self.value.size - MOST_ROWS
        return [f"... and {hidden:,} more"] * (hidden > 0) + [f"({n})" for n in self._notes()]

    def _line(self, spec: str, notes: list[str]) -> str:
        if self.event and self.value in (0, 1) and self.ess > 0:
            bound = -math.expm1(math.log(0.025) / self.ess)  # as interval() gives, without SciPy
            head = f"> 1 - {bound:.2g}" if self.value else f"< {bound:.2g}"
            basis = f"95% bound: no {'misses' if self.value else 'hits'} in {self.ess:,.0f}"
        else:
            pair = f"{self.value:{spec}} ± {self.stderr:{spec}}"
            head = pair if spec else _rounded(self.value, self.stderr)
            basis = f"ESS {self.ess:,.0f}"
        return f"{head} ({'; '.join([basis, *notes])})"


def _rounded(value: float, stderr: float) -> str:
    value_text, error_text, power = _digits(value, stderr)
    return f"({value_text} ± {error_text}){power}" if power else f"{value_text} ± {error_text}"


def to_the_error(value: float, stderr: float) -> tuple[str, str]:
    """A value and its error, for the columns of a table."""
    value_text, error_text, power = _digits(value, stderr)
    return value_text + power, error_text + power


def _digits(value: float, stderr: float) -> tuple[str, str, str]:
    """Both numbers, ending at the error's second digit, and any power of ten that they share."""
    if not (math.isfinite(value) and 1e-300 < stderr < math.inf):
        return f"{value:.6g}", f"{stderr:.2g}", ""
    last = _exponent(stderr) - 1
    first = _exponent(max(abs(value), stderr))
    if first >= -4 and last <= 3:
        decimals = max(-last, 0)
        return f"{round(value, -last):z.{decimals}f}", f"{round(stderr, -last):.{decimals}f}", ""
    unit, decimals = 10.0**first, first - last
    return f"{value / unit:z.{decimals}f}", f"{stderr / unit:.{decimals}f}", f"e{first:+03d}"


def _exponent(number: float) -> int:
    """The power of ten of a number rounded to two digits, so that 0.0999 counts as 0.10."""
    return int(f"{number:.1e}".partition("e")[2])
