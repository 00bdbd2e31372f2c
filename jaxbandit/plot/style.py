"""What all figures share: colours, dashes, labels and axes."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib import ticker
from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"
# Each of the first six lines has a dash of its own, for print in grey. Later ones add a marker.
DASHES = (
    "-",
    (0, (4, 1.5)),
    (0, (1, 1.2)),
    (0, (6, 1.5, 1, 1.5)),
    (0, (9, 2)),
    (0, (3, 1, 1, 1, 1, 1)),
)
_MARKERS = "", "o", "s", "^", "D", "v", "P"
_LABELS = {
    "regret": "Regret",
    "regret_curve": "Regret",
    "scaled_regret": r"Scaled regret, regret / $\sqrt{DN}$",
    "p_best": "Chance of ending on a best arm",
    "mean_1": "Mean of the first arm",
    "mean_2": "Mean of the second arm",
    "time": "Items",
    "gap": "Gap between the means",
    "p_playing_best": "Chance of playing a best arm",
    "pulls_curve": "Items on the arm",
}


def new_axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    return ax or plt.figure(figsize=size, layout="constrained").add_subplot()


def line_style(number: int) -> dict[str, Any]:
    round_, dash = divmod(number, len(DASHES))
    return {
        "color": COLOURS[number % len(COLOURS)],
        "linestyle": DASHES[dash],
        "marker": _MARKERS[round_ % len(_MARKERS)],
        "markersize": 4,
        "markevery": (0.02 * dash, 0.15),
    }


def plain_log_ticks(ax: Axes) -> None:
    """Over a decade or two, Matplotlib's own labels run into each other."""
    for axis in ax.xaxis, ax.yaxis:
        low, high = axis.get_view_interval()
        if axis.get_scale() == "log" and high < 150 * low:
            axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter("{x:,g}")
            axis.set_minor_formatter(ticker.NullFormatter())


def finish_lines(ax: Axes) -> None:
    plain_log_ticks(ax)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25, linewidth=0.6)


def scale_of(values: np.ndarray) -> str:
    """Logarithmic for values that are spaced that way."""
    if len(values) < 4 or values.min() <= 0 or values.max() < 8 * values.min():
        return "linear"
    return "log" if np.median(values) < 0.35 * (values.min() + values.max()) else "linear"


def label_of(name: Any) -> str:
    return _LABELS.get(name, str(name))


def policy_name(result: xr.Dataset) -> str:
    chosen = "policy" in result.coords and result.policy.size == 1
    return str(result.policy.item()) if chosen else result.attrs.get("policies", "")


def title(result: xr.Dataset) -> str:
    """The policy and the horizon."""
    return f"{policy_name(result)}, N = {result.attrs['horizon']:,}"
