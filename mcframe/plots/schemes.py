"""Pictures of a scheme's convergence and stability. Each draws on `ax`, and returns it."""

from __future__ import annotations

from typing import Any

import numpy as np

from mcframe.plots.canvas import axes_or_new
from mcframe.sde.studies import MeanSquare, OrderStudy, StabilityRegion


def convergence(study: OrderStudy, ax: Any = None, label: str | None = None) -> Any:
    """Errors against dt with their 95% intervals, and the fitted slope."""
    ax, order, size = axes_or_new(ax), study.order, abs(study.error.value)
    slope = (
        f"slope {order.value:.2f} ± {max(order.stderr, 0.01):.2f}" if order.reliable else "no slope"
    )
    half_width = study.error.interval()[1] - study.error.value
    points = ax.errorbar(
        study.dt, size, half_width, fmt="o", capsize=3, label=f"{label or study.scheme}: {slope}"
    )
    if order.reliable:
        dt = study.dt[study.used]
        height = np.exp(np.mean(np.log(size[study.used]) - order.value * np.log(dt)))
        ax.plot(dt, height * dt**order.value, color=points[0].get_color(), linewidth=1)
    ax.set_xscale("log", base=2)
    ax.set(yscale="log", xlabel="dt", ylabel=f"{study.kind} error")
    ax.legend()
    return ax


def stability_region(region: StabilityRegion, ax: Any = None) -> Any:
    """Where the scheme is mean-square stable, beside where the equation is."""
    ax, axes = axes_or_new(ax), (region.rate, region.variance)
    growth = np.where(np.isfinite(region.growth), region.growth, 2.0)
    ax.contourf(*axes, growth, levels=[-1, 1], colors="C0", alpha=0.35)
    ax.fill([], [], color="C0", alpha=0.35, label="stable")
    ax.plot(-region.variance / 2, region.variance, "k--", label="exact limit")
    ax.set(xlim=(region.rate.min(), region.rate.max()), xlabel="μ dt", ylabel="σ² dt")
    ax.set_title(region.scheme)
    ax.legend(loc="upper right")
    return ax


def mean_square(study: MeanSquare, ax: Any = None, label: str | None = None) -> Any:
    """The mean square against time: with a 95% band where it is trusted, and dotted after."""
    ax, value, trusted = axes_or_new(ax), study.mean_square.value, study.trusted
    failed = f" ({study.failed[-1]:,} paths failed)" if study.failed[-1] else ""
    (line,) = ax.plot(study.t[trusted], value[trusted], label=f"{label or study.scheme}{failed}")
    low, high = study.mean_square[trusted].interval()
    ax.fill_between(study.t[trusted], low, high, color=line.get_color(), alpha=0.25, linewidth=0)
    ax.set(yscale="log", xlabel="t", ylabel="mean square")
    # An explosion leaves through the top, so that it doesn't flatten all else.
    ceiling = 1e3 * value[trusted].max(initial=0.0)
    ax.plot(study.t, np.fmin(value, 1e3 * ceiling), ":", color=line.get_color())
    if ceiling and not value.max() <= ceiling:
        ax.set_ylim(top=ceiling)
    if not ax.get_autoscaley_on():
        ax.set_ylim(bottom=ax.dataLim.minposy / 2)
    ax.legend()
    return ax
