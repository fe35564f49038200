"""Draws docs/benchmarks.png from the ratios in the tables of docs/benchmarks.md.

python tests/benchmarks/chart.py
"""

import re
from pathlib import Path

import matplotlib.pyplot as plt

PAGE = Path(__file__).parents[2] / "docs/benchmarks.md"
SECTIONS = "Many paths", "Chains", "NUTS"
MARKS = {"Library": ("o", "the fastest library"), "By hand": ("s", "a numba loop by hand")}


def rows_of(section):
    """Of its first table, as dicts by column."""
    table = re.search(
        rf"^## {section}\n.*?((?:^\|[^\n]*\n)+)", PAGE.read_text("utf-8"), re.M | re.S
    )
    head, _, *rows = ([c.strip() for c in line.split("|")] for line in table[1].splitlines())
    return [dict(zip(head, row, strict=True)) for row in rows]


def main():
    tables = [rows_of(section) for section in SECTIONS]
    layout = dict(sharex=True, height_ratios=list(map(len, tables)), layout="constrained")
    figure, axes = plt.subplots(len(tables), figsize=(8, 10), **layout)
    for ax, section, rows in zip(axes, SECTIONS, tables, strict=True):
        for column, (marker, label) in MARKS.items():
            found = [re.search(r"([\d.]+)×", row.get(column, "")) for row in rows]
            ratios = [float(match[1]) if match else float("nan") for match in found]
            ax.plot(ratios, range(len(rows)), marker, label=f"against {label}")
        ax.axvline(1, color="black", lw=1)
        ax.axvline(2, color="grey", lw=1, ls="--")
        ax.set(title=section, xscale="log", ylim=(len(rows) - 0.4, -0.6))
        ax.set_yticks(range(len(rows)), [row["Job"] for row in rows], fontsize=8)
        ax.grid(axis="y", alpha=0.3)
    ticks = [0.5, 1, 2, 5, 10, 20, 50]
    axes[-1].set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes[-1].set_xlabel("mcframe's speed, as a multiple")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.savefig(PAGE.with_suffix(".png"), dpi=90)


if __name__ == "__main__":
    main()
