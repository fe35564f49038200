"""Small tables, for a terminal and for a notebook."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import NamedTuple


class Table(NamedTuple):
    """The first row is the heading, and the first column holds names."""

    title: str
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
            for name, *cells in self.rows
        ]
        return "\n".join([self.title, *lines, *self.notes])

    def html(self) -> str:
        rows = [
            "".join(_element("td" if position else "th", cell) for cell in row)
            for position, row in enumerate(self.rows)
        ]
        table = "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>" if rows else ""
        notes = "".join(_element("div", note) for note in self.notes)
        return f"<div>{_element('b', self.title)}{table}{notes}</div>"


class Tabulated:
    """A result that prints as its `_table`, in a terminal and in a notebook."""

    __slots__ = ()

    def _table(self) -> Table:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{html.escape(text)}</{tag}>"
