"""Figures. Each function draws on `ax`, or on a new figure, and returns the Axes."""

# The solvers and the planner are named through `jb`, so that plain plots need not import them.
from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike

import jaxbandit as jb
from jaxbandit.model.policy import Policy
from jaxbandit.risk.decision_map import decision_map
from jaxbandit.utils import checks

__all__ = ["boundary", "curves", "descent", "losses", "prior", "surface"]

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"
# Each of the first six lines has a dash of its own, for print in grey. Later ones add a marker.
_DASHES = (
    "-",
    (0, (4, 1.5)),
    (0, (1, 1.2)),
    (0, (6, 1.5, 1, 1.5)),
    (0, (9, 2)),
    (0, (3, 1, 1, 1, 1, 1)),
)
_MARKERS = "", "o", "s", "^", "D", "v", "P"
_QUANTILES = {"regret": "regret_quantile", "regret_curve": "regret_quantile_curve"}
# A legend with more lines, or longer labels, would hide the curves, and goes below the axes.
_FEW_LINES, _SHORT_LABEL, _LONGEST_LABEL, _MOST_LINES = 6, 32, 60, 20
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

Bound = ArrayLike | Callable[[np.ndarray], ArrayLike]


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
    ax = _axes(ax, (6.0, 4.0))
    for at, label in _distinct_lines(data, along):
        line, style = data[at], _style(len(ax.lines))
        ax.plot(line[along], line, linewidth=1.6, label=label or _policy_name(result), **style)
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
    ax.set(xlabel=_label(along), ylabel=_label(value), xscale=_scale(data[along].values))
    if is_risk:
        ax.set_ylabel(f"Worst-case {_label(value)[0].lower()}{_label(value)[1:]}")
        ax.set_ylim(bottom=0, auto=None)
    _finish_lines(ax)
    _legend(ax, meaning, may_grow=is_own)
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


def _band(result: xr.Dataset, value: str, band: str) -> tuple[xr.DataArray, xr.DataArray, str]:
    """Its two edges, and what a legend should say of it."""
    checks.one_of("band", band, ("auto", "quantiles", "se", "none"))
    quantiles = result.get(_QUANTILES.get(value, ""))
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


def _style(number: int) -> dict[str, Any]:
    round_, dash = divmod(number, len(_DASHES))
    return {
        "color": _COLOURS[number % len(_COLOURS)],
        "linestyle": _DASHES[dash],
        "marker": _MARKERS[round_ % len(_MARKERS)],
        "markersize": 4,
        "markevery": (0.02 * dash, 0.15),
    }


def _draw_bounds(ax: Axes, x: np.ndarray, bound: Bound | Mapping[str, Bound] | None) -> None:
    bounds = bound if isinstance(bound, Mapping) else {} if bound is None else {"Bound": bound}
    for number, (label, each) in enumerate(bounds.items()):
        values = np.squeeze(each(x) if callable(each) else each)
        if values.shape not in ((), x.shape):
            raise ValueError(f"a bound needs one value or {len(x)}, got shape {values.shape}")
        dash = _DASHES[number % len(_DASHES)]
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
