"""Figures over two dimensions: surfaces, boundaries, priors and descents."""

# The solvers and the planner are named through `jb`, so that plain plots need not import them.
from __future__ import annotations

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

import jaxbandit as jb
from jaxbandit.model.policy import Policy
from jaxbandit.plot.style import (
    COLOURS,
    finish_lines,
    label_of,
    new_axes,
    plain_log_ticks,
    scale_of,
    title,
)
from jaxbandit.risk.decision_map import decision_map


def surface(result: xr.Dataset, value: str = "scaled_regret", ax: Axes | None = None) -> Axes:
    """A heat map of `value` over a result's two dimensions."""
    data = result[value].squeeze()
    if data.ndim != 2 or "policy" in data.dims:
        raise ValueError(f"surface needs two numeric dimensions, got {data.dims}; use result.sel")
    x, y = data.dims
    square = {x, y} == {"mean_1", "mean_2"}
    ax = new_axes(ax, (5.6, 4.5))
    _heat_map(ax, data, label_of(value), cmap="viridis")
    ax.set(xlabel=label_of(x), ylabel=label_of(y), box_aspect=1 if square else None)
    if square and result.sizes["arm"] > 2:
        ax.set_ylabel("Mean of the other arms")
    ax.set_title(title(result), fontsize="medium", parse_math=False, wrap=True)
    return ax


def boundary(policy: Policy, *, horizon: int, ax: Axes | None = None, **problem: Any) -> Axes:
    """Where a two-armed policy switches arms, for every split of the items so far.

    The colour is the lead that the first arm needs in order to be played, in standard errors.
    `problem` may give `batch_size`, `family` and `sd`.
    """
    lead = decision_map(policy, horizon=horizon, **problem)
    ax, most = new_axes(ax, (5.6, 4.5)), max(float(abs(lead).quantile(0.99)), 0.01)
    label = "Lead that the first arm needs, in standard errors"
    _heat_map(ax, lead, label, cmap="RdBu_r", vmin=-most, vmax=most)
    ax.set(xlabel="Items on the first arm", ylabel="Items on the second arm", box_aspect=1)
    return ax


def prior(solution: jb.Minimax, ax: Axes | None = None) -> Axes:
    """The least favourable prior: stems by gap, or a map over the two rates."""
    weights = solution.prior
    if weights.ndim == 2:
        ax = new_axes(ax, (5.6, 4.5))
        _heat_map(ax, weights, "Prior weight", cmap="Blues", vmin=0)
        ax.set(xlabel=label_of("mean_1"), ylabel=label_of("mean_2"), box_aspect=1)
        return ax
    ax = new_axes(ax, (5.0, 3.4))
    ax.vlines(weights.gap, 0, weights, color=COLOURS[0], linewidth=1.6)
    ax.plot(weights.gap, weights, "o", color=COLOURS[0])
    ax.set(
        xlabel="First mean minus second",
        ylabel="Prior weight",
        ylim=(0, 1.15 * float(weights.max())),
    )
    finish_lines(ax)
    return ax


def descent(tuned: jb.Tuned, landscape: xr.DataArray | None = None, ax: Axes | None = None) -> Axes:
    """The path of a tuning over a landscape of two of its parameters, or its regret by step."""
    history = tuned.history
    if landscape is None:
        ax = new_axes(ax, (6.0, 4.0))
        ax.plot(history.regret, color=COLOURS[0])
        ax.set(xlabel="Step", ylabel="Regret")
        finish_lines(ax)
        return ax
    if landscape.ndim != 2 or not all(dim in history for dim in landscape.dims):
        raise ValueError(
            f"landscape needs two tuned parameters as dimensions, got {landscape.dims}"
        )
    x, y = landscape.dims
    ax = new_axes(ax, (6.0, 4.5))
    if not ax.collections:  # Several descents can share a landscape.
        least = float(landscape.min())
        levels = least * (1 + np.r_[0, np.geomspace(0.02, float(landscape.max()) / least - 1, 14)])
        filled = ax.contourf(
            landscape[x],
            landscape[y],
            landscape.T,
            levels,
            colors=plt.get_cmap("viridis")(np.linspace(0, 1, 14)),
        )
        ax.figure.colorbar(filled, ax=ax, label=label_of(landscape.name or "regret"), format="%.3g")
        ax.set(
            xlabel=x,
            ylabel=y,
            xscale=scale_of(landscape[x].values),
            yscale=scale_of(landscape[y].values),
        )
        ax.set_autoscale_on(False)
        plain_log_ticks(ax)
    ax.plot(history[x], history[y], ".-", color="white", linewidth=1, markersize=3)
    ax.plot(history[x][0], history[y][0], "o", color="white", markeredgecolor="black")
    ax.plot(
        history[x][-1],
        history[y][-1],
        "*",
        color=COLOURS[1],
        markeredgecolor="white",
        markersize=14,
    )
    return ax


def _heat_map(ax: Axes, data: xr.DataArray, label: str, **colours: Any) -> None:
    x, y = (data[dim].values for dim in data.dims)
    # Rasterised, or a PDF would hold every cell as a shape of its own.
    cells = ax.pcolormesh(x, y, data.T, shading="nearest", rasterized=True, **colours)
    ax.figure.colorbar(cells, ax=ax, label=label)
    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()), xscale=scale_of(x), yscale=scale_of(y))
    plain_log_ticks(ax)
