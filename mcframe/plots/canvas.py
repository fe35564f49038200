"""Where a picture goes."""

from typing import Any


def axes_or_new(ax: Any) -> Any:
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1] if ax is None else ax
