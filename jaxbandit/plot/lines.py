"""Curves, with their bands, bounds and legend."""

# The solvers and the planner are named through `jb`, so that plain plots need not import them.
from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike

import jaxbandit as jb
from jaxbandit.model.results import QUANTILE_NAMES
from jaxbandit.plot.style import (
    COLOURS,
    DASHES,
    finish_lines,
    label_of,
    line_style,
    new_axes,
    policy_name,
    scale_of,
)
from jaxbandit.utils import checks

# A legend with more lines, or longer labels, would hide the curves, and goes below the axes.
_FEW_LINES, _SHORT_LABEL, _LONGEST_LABEL, _MOST_LINES = 6, 32, 60, 20
Bound = ArrayLike | Callable[[np.ndarray], ArrayLike]


def curves(
    result: xr.Dataset,
    value: str | None = None,
    x: str | None = None,
    ax: Axes | None = None,
    *,
    band: str = "auto",
    bound: Bound | Mapping[str, Bound] | None = None,
) -> Axes:
    """Lines of `value` along `x`, each in a band; other dimensions give lines.

    By default it draws regret over time if the result has `times`, and otherwise regret along
    the result's last dimension. On a `risk_curve`, a dot marks each worst case.

    Args:
        band: "quantiles" spans the result's outermost quantiles, and "se" two standard errors each
            way; "auto" takes the first if it can. "none" draws no band.
        bound: Its values along `x`, or a function of those; or a dict of such, by their labels.
    """
    value = value or ("regret_curve" if "regret_curve" in result else "regret")
    data = result[value].squeeze()
    along = x or (data.dims[-1] if data.dims else "policy")
    if along == "policy" or along not in data.dims:
        raise ValueError("curves needs a numeric dimension; simulate with times=, or on a grid")
    low, high, meaning = _band(result, value, band)
    is_risk, is_own = f"worst_{value}" in result and along == "gap", ax is None
    ax = new_axes(ax, (6.0, 4.0))
    for at, label in _distinct_lines(data, along):
        line, style = data[at], line_style(len(ax.lines))
        ax.plot(line[along], line, linewidth=1.6, label=label or policy_name(result), **style)
        ax.fill_between(line[along], low[at], high[at], color=style["color"], alpha=0.2, lw=0)
        if meaning:  # Wide bands overlap, and in grey only their edges tell them apart.
            edges = [np.column_stack([line[along], each[at]]) for each in (low, high)]
            ax.add_collection(
                LineCollection(edges, color=style["color"], ls=style["linestyle"], lw=0.5)
            )
        if is_risk:
            worst = result[at]
            second, best = np.sort(worst.worst_means.values.ravel())[-2:]
            ax.scatter(best - second, worst[f"worst_{value}"], 24, color=style["color"], zorder=3)
    _draw_bounds(ax, data[along].values, bound)
    ax.set(xlabel=label_of(along), ylabel=label_of(value), xscale=scale_of(data[along].values))
    if is_risk:
        ax.set_ylabel(f"Worst-case {label_of(value)[0].lower()}{label_of(value)[1:]}")
        ax.set_ylim(bottom=0, auto=None)
    finish_lines(ax)
    _legend(ax, meaning, may_grow=is_own)
    return ax


def losses(plan: jb.Plan, ax: Axes | None = None) -> Axes:
    """A plan's expected loss against the gap, below its worst case and beside an even split."""
    experiment, curve = plan.experiment, jb.loss_curve(plan)
    ax = curves(curve, "regret", ax=ax)
    typical, worst = "This plan", "Its worst case"
    if experiment.binary:
        typical += f", at rates around {experiment.typical_rate:g}"
        worst += ", over rates from {:g} to {:g}".format(*experiment.rates)
    ax.lines[-1].set_label(typical)
    ax.axhline(plan.loss, color=COLOURS[1], linestyle="--", linewidth=1.2, label=worst)
    ax.plot(curve.gap, curve.gap * experiment.items / 2, ":", color="grey", label="An even split")
    ax.set(
        ylabel="Expected successes lost" if experiment.binary else "Expected loss",
        ylim=(0, 1.25 * plan.loss),
    )
    ax.set_xlabel("Gap between {} and {}".format(*experiment.arms), parse_math=False)
    ax.legend(frameon=False, loc="lower right")
    return ax


def _band(result: xr.Dataset, value: str, band: str) -> tuple[xr.DataArray, xr.DataArray, str]:
    """Its two edges, and what a legend should say of it."""
    checks.one_of("band", band, ("auto", "quantiles", "se", "none"))
    quantiles = result.get(QUANTILE_NAMES.get(value, ""))
    if quantiles is not None and band in ("auto", "quantiles") and quantiles["quantile"].size > 1:
        levels = quantiles["quantile"].values.min(), quantiles["quantile"].values.max()
        low, high = (quantiles.sel(quantile=level).squeeze() for level in levels)
        return low, high, "Bands: quantiles {:g} to {:g}".format(*levels)
    if band == "quantiles":
        raise ValueError(f"the result has no two quantiles of {value}; simulate with quantiles=")
    data = result[value].squeeze()
    width = 2 * result[f"{value}_se"].squeeze() if f"{value}_se" in result and band != "none" else 0
    return data - width, data + width, ""


def _distinct_lines(data: xr.DataArray, along: Any) -> Iterator[tuple[dict[Any, int], str]]:
    """Each line's place and label. A policy's figures repeat along the others' sweeps."""
    others = [dim for dim in data.dims if dim != along]
    for index in np.ndindex(*(data.sizes[dim] for dim in others)):
        at = dict(zip(others, index, strict=True))
        own = data.isel(policy=at["policy"]) if "policy" in at else data
        idle = [d for d in others if d != "policy" and (own == own.isel({d: 0})).all()]
        if not any(at[dim] for dim in idle):
            names = {dim: data[dim][at[dim]].item() for dim in others if dim not in idle}
            shown = (str(x) if dim == "policy" else f"{dim} = {x:.4g}" for dim, x in names.items())
            yield at, ", ".join(shown)


def _draw_bounds(ax: Axes, x: np.ndarray, bound: Bound | Mapping[str, Bound] | None) -> None:
    bounds = bound if isinstance(bound, Mapping) else {} if bound is None else {"Bound": bound}
    for number, (label, each) in enumerate(bounds.items()):
        values = np.squeeze(each(x) if callable(each) else each)
        if values.shape not in ((), x.shape):
            raise ValueError(f"a bound needs one value or {len(x)}, got shape {values.shape}")
        dash = DASHES[number % len(DASHES)]
        ax.plot(x, np.broadcast_to(values, x.shape), ls=dash, color="0.45", lw=0.9, label=label)


def _legend(ax: Axes, title: str, may_grow: bool) -> None:
    # Lines from earlier calls count too. Matplotlib names those with no label _child0 and so on.
    lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    if not (len(lines) > 1 or title) or len(lines) > _MOST_LINES:
        return
    labels = [textwrap.fill(str(line.get_label()), _LONGEST_LABEL) for line in lines]
    longest = max(map(len, "\n".join(labels).split("\n")))
    place: dict[str, Any] = {}
    if len(lines) > _FEW_LINES or longest > _SHORT_LABEL:
        columns = max(1, (_LONGEST_LABEL + 12) // (longest + 10))
        below = offset_copy(ax.transAxes, ax.figure.figure, y=-0.45, units="inches")
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
        place["ncols"] = columns
        if may_grow:
            rows = -(-sum(1 + label.count("\n") for label in labels) // columns) + bool(title)
            ax.figure.figure.set_figheight(ax.figure.figure.get_figheight() + 0.18 * rows)
    legend = ax.legend(
        lines,
        labels,
        title=title,
        frameon=False,
        fontsize="small",
        title_fontsize="small",
        handlelength=3.2,
        **place,
    )
    plt.setp(legend.get_texts(), parse_math=False)
