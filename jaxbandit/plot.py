"""Figures. Each function draws on `ax`, or on a new figure, and returns the Axes."""

# The solvers and the planner are named through `jb`, so that plain plots need not import them.
from __future__ import annotations

import itertools
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib import ticker
from matplotlib.axes import Axes

import jaxbandit as jb
from jaxbandit.model.policy import Policy
from jaxbandit.risk.decision_map import decision_map

__all__ = ["boundary", "curves", "descent", "losses", "prior", "surface"]

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"
_DASHES = "-", "--", ":", "-."
_LABELS = {
    "regret": "Regret",
    "regret_curve": "Regret",
    "scaled_regret": r"Scaled regret, regret / $\sqrt{DN}$",
    "p_best": "Chance of ending on a best arm",
    "mean_1": "Mean of the first arm",
    "mean_2": "Mean of the second arm",
    "time": "Items",
    "gap": "Gap between the means",
}


def surface(result: xr.Dataset, value: str = "scaled_regret", ax: Axes | None = None) -> Axes:
    """A heat map of `value` over a result's two dimensions."""
    data = result[value].squeeze()
    if data.ndim != 2 or "policy" in data.dims:
        raise ValueError(f"surface needs two numeric dimensions, got {data.dims}; use result.sel")
    x, y = data.dims
    square = {x, y} == {"mean_1", "mean_2"}
    ax = _axes(ax, (5.6, 4.5))
    _heat_map(ax, data, _label(value), cmap="viridis")
    ax.set(xlabel=_label(x), ylabel=_label(y), box_aspect=1 if square else None)
    if square and result.sizes["arm"] > 2:
        ax.set_ylabel("Mean of the other arms")
    ax.set_title(title(result), fontsize="medium", parse_math=False, wrap=True)
    return ax


def curves(
    result: xr.Dataset, value: str | None = None, x: str | None = None, ax: Axes | None = None
) -> Axes:
    """Lines of `value` along `x`, in bands of two standard errors; other dimensions give lines.

    By default it draws regret over time if the result has `times`, and otherwise regret along
    the result's last dimension. On a `risk_curve`, a dot marks each worst case.
    """
    value = value or ("regret_curve" if "regret_curve" in result else "regret")
    data = result[value].squeeze()
    along = x or (data.dims[-1] if data.dims else "policy")
    if along == "policy" or along not in data.dims:
        raise ValueError("curves needs a numeric dimension; simulate with times=, or on a grid")
    errors = result[f"{value}_se"].squeeze() if f"{value}_se" in result else 0 * data
    is_risk = f"worst_{value}" in result and along == "gap"
    others = [dim for dim in data.dims if dim != along]
    ax = _axes(ax, (6.0, 4.0))
    styles = itertools.cycle(itertools.product(_DASHES, _COLOURS))
    for _ in ax.lines:
        next(styles)
    for index in np.ndindex(*(data.sizes[dim] for dim in others)):
        at = dict(zip(others, index, strict=True))
        line, band, (dash, colour) = data[at], 2 * errors[at], next(styles)
        names = [
            str(line[d].item()) if d == "policy" else f"{d} = {line[d].item():.4g}" for d in others
        ]
        label = ", ".join(names) or _policy_name(result)
        ax.plot(line[along], line, dash, color=colour, linewidth=1.6, label=label)
        ax.fill_between(line[along], line - band, line + band, color=colour, alpha=0.2, linewidth=0)
        if is_risk:
            worst = result[at]
            second, best = np.sort(worst.worst_means.values.ravel())[-2:]
            ax.scatter(best - second, worst[f"worst_{value}"], 24, color=colour, zorder=3)
    ax.set(xlabel=_label(along), ylabel=_label(value), xscale=_scale(data[along].values))
    if is_risk:
        ax.set_ylabel(f"Worst-case {_label(value)[0].lower()}{_label(value)[1:]}")
        ax.set_ylim(bottom=0, auto=None)
    _finish_lines(ax)
    # Lines from earlier calls count too. Matplotlib names those with no label _child0 and so on.
    lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    if 1 < len(lines) <= 20:
        labels = [str(line.get_label()) for line in lines]
        columns = 1 + len(lines) // 9
        legend = ax.legend(lines, labels, frameon=False, fontsize="small", ncols=columns)
        plt.setp(legend.get_texts(), parse_math=False)
    return ax


def boundary(policy: Policy, *, horizon: int, ax: Axes | None = None, **problem: Any) -> Axes:
    """Where a two-armed policy switches arms, for every split of the items so far.

    The colour is the lead that the first arm needs in order to be played, in standard errors.
    `problem` may give `batch_size`, `family` and `sd`.
    """
    lead = decision_map(policy, horizon=horizon, **problem)
    ax, most = _axes(ax, (5.6, 4.5)), max(float(abs(lead).quantile(0.99)), 0.01)
    label = "Lead that the first arm needs, in standard errors"
    _heat_map(ax, lead, label, cmap="RdBu_r", vmin=-most, vmax=most)
    ax.set(xlabel="Items on the first arm", ylabel="Items on the second arm", box_aspect=1)
    return ax


def prior(solution: jb.Minimax, ax: Axes | None = None) -> Axes:
    """The least favourable prior: stems by gap, or a map over the two rates."""
    weights = solution.prior
    if weights.ndim == 2:
        ax = _axes(ax, (5.6, 4.5))
        _heat_map(ax, weights, "Prior weight", cmap="Blues", vmin=0)
        ax.set(xlabel=_label("mean_1"), ylabel=_label("mean_2"), box_aspect=1)
        return ax
    ax = _axes(ax, (5.0, 3.4))
    ax.vlines(weights.gap, 0, weights, color=_COLOURS[0], linewidth=1.6)
    ax.plot(weights.gap, weights, "o", color=_COLOURS[0])
    ax.set(
        xlabel="First mean minus second",
        ylabel="Prior weight",
        ylim=(0, 1.15 * float(weights.max())),
    )
    _finish_lines(ax)
    return ax


def descent(tuned: jb.Tuned, landscape: xr.DataArray | None = None, ax: Axes | None = None) -> Axes:
    """The path of a tuning over a landscape of two of its parameters, or its regret by step."""
    history = tuned.history
    if landscape is None:
        ax = _axes(ax, (6.0, 4.0))
        ax.plot(history.regret, color=_COLOURS[0])
        ax.set(xlabel="Step", ylabel="Regret")
        _finish_lines(ax)
        return ax
    if landscape.ndim != 2 or not all(dim in history for dim in landscape.dims):
        raise ValueError(
            f"landscape needs two tuned parameters as dimensions, got {landscape.dims}"
        )
    x, y = landscape.dims
    ax = _axes(ax, (6.0, 4.5))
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
        ax.figure.colorbar(filled, ax=ax, label=_label(landscape.name or "regret"), format="%.3g")
        ax.set(
            xlabel=x,
            ylabel=y,
            xscale=_scale(landscape[x].values),
            yscale=_scale(landscape[y].values),
        )
        ax.set_autoscale_on(False)
        _plain_log_ticks(ax)
    ax.plot(history[x], history[y], ".-", color="white", linewidth=1, markersize=3)
    ax.plot(history[x][0], history[y][0], "o", color="white", markeredgecolor="black")
    ax.plot(
        history[x][-1],
        history[y][-1],
        "*",
        color=_COLOURS[1],
        markeredgecolor="white",
        markersize=14,
    )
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
    ax.axhline(plan.loss, color=_COLOURS[1], linestyle="--", linewidth=1.2, label=worst)
    ax.plot(curve.gap, curve.gap * experiment.items / 2, ":", color="grey", label="An even split")
    ax.set(
        ylabel="Expected successes lost" if experiment.binary else "Expected loss",
        ylim=(0, 1.25 * plan.loss),
    )
    ax.set_xlabel("Gap between {} and {}".format(*experiment.arms), parse_math=False)
    ax.legend(frameon=False, loc="lower right")
    return ax


def _axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    return ax or plt.figure(figsize=size, layout="constrained").add_subplot()


def _heat_map(ax: Axes, data: xr.DataArray, label: str, **colours: Any) -> None:
    x, y = (data[dim].values for dim in data.dims)
    # Rasterised, or a PDF would hold every cell as a shape of its own.
    cells = ax.pcolormesh(x, y, data.T, shading="nearest", rasterized=True, **colours)
    ax.figure.colorbar(cells, ax=ax, label=label)
    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()), xscale=_scale(x), yscale=_scale(y))
    _plain_log_ticks(ax)


def _plain_log_ticks(ax: Axes) -> None:
    """Over a decade or two, Matplotlib's own labels run into each other."""
    for axis in ax.xaxis, ax.yaxis:
        low, high = axis.get_view_interval()
        if axis.get_scale() == "log" and high < 150 * low:
            axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter("{x:,g}")
            axis.set_minor_formatter(ticker.NullFormatter())


def _finish_lines(ax: Axes) -> None:
    _plain_log_ticks(ax)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25, linewidth=0.6)


def _scale(values: np.ndarray) -> str:
    """Logarithmic for values that are spaced that way."""
    if len(values) < 4 or values.min() <= 0 or values.max() < 8 * values.min():
        return "linear"
    return "log" if np.median(values) < 0.35 * (values.min() + values.max()) else "linear"


def _label(name: Any) -> str:
    return _LABELS.get(name, str(name))


def _policy_name(result: xr.Dataset) -> str:
    chosen = "policy" in result.coords and result.policy.size == 1
    return str(result.policy.item()) if chosen else result.attrs.get("policies", "")


def title(result: xr.Dataset) -> str:
    """The policy and the horizon."""
    return f"{_policy_name(result)}, N = {result.attrs['horizon']:,}"
