"""The statistics of a job: regret and the other default ones, their curves, and a user's own."""

import math
import warnings
from typing import NamedTuple

import numpy as np
from jaxtyping import Shaped

from jaxbandit.model.results import difference_name
from jaxbandit.model.sweep import RESERVED, Sweep
from jaxbandit.simulation.ends import FIELDS, PER_ARM, OwnStatistics
from jaxbandit.simulation.request import Request
from jaxbandit.utils import checks

Limit = float | Shaped[np.ndarray, "..."]


class Statistic(NamedTuple):
    """A number or an array that each replication gives.

    Attributes:
        source: The array of `Ends` that holds it; None for a user's own.
        axes: The name and length of each axis of one value.
        largest: If it is known to lie from zero up to this, its errors allow for rare values. It
            broadcasts against [points, policies, *shape].
        span: The items over which it builds up evenly, if it does.
        is_averaged, is_paired, is_kept: Whether the result has its mean, its differences between
            policies, and every replication's value.
    """

    source: str | None
    axes: dict[str, int]
    largest: Limit | None = None
    span: Limit | None = None
    is_averaged: bool = True
    is_paired: bool = False
    is_kept: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.axes.values())

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def statistics_of(
    sweep: Sweep, request: Request, own: OwnStatistics | None
) -> dict[str, Statistic]:
    """Everything that a request needs gathered, by name. Past a limit, it raises an error."""
    at_the_end = _defaults(sweep) | (_users_own(sweep, own) if own else {})
    statistics = {
        name: each._replace(is_paired=sweep.has_room_for_pairs(each.shape))
        for name, each in at_the_end.items()
    }
    if request.times is not None:
        statistics |= _curves(sweep, request)
    for name in request.targets:
        checks.one_of("a key of target_se", name, list(statistics))
    for name in request.keep:
        checks.one_of("keep", name, list(dict.fromkeys([*FIELDS, *statistics])))
    for name in (*request.keep, *["regret"] * (request.quantiles is not None)):
        statistics[name] = (statistics.get(name) or _field(sweep, name))._replace(is_kept=True)
    return statistics


def _defaults(sweep: Sweep) -> dict[str, Statistic]:
    horizon, arms = sweep.schedule.horizon, {"arm": sweep.bandit.arms}
    return {
        "regret": Statistic("regret", {}, _largest_gap(sweep) * horizon, horizon),
        "pulls": Statistic("counts", arms, horizon, horizon),
        "p_best": Statistic("on_best", {}, largest=1),
    }


def _curves(sweep: Sweep, request: Request) -> dict[str, Statistic]:
    times, arms = request.times, sweep.bandit.arms
    assert times is not None
    sweep.check_room("the result", len(times), "use fewer points or times")

    def curve(
        source: str, axes: dict[str, int], largest: Limit, span: Limit | None = None
    ) -> Statistic:
        return Statistic(source, {"time": len(times)} | axes, largest, span)

    curves = {
        "regret_curve": curve(
            "regret_over_time", {}, _largest_gap(sweep)[..., None] * times, times
        ),
        "p_playing_best": curve("playing_best", {}, largest=1),
    }
    if _fits(sweep, "pulls_curve", len(times) * arms):
        curves["pulls_curve"] = curve("counts_over_time", {"arm": arms}, *[times[:, None]] * 2)
    wants_quantiles = request.quantiles is not None
    if wants_quantiles and _fits(sweep, "regret_quantile_curve", (len(times) + 1) * request.most):
        curves["regret_curve"] = curves["regret_curve"]._replace(is_kept=True)
    return curves


def _fits(sweep: Sweep, variable: str, values: int) -> bool:
    if not (fits := sweep.has_room(values)):
        warnings.warn(
            f"{variable} is left out: it would need over {checks.MOST_VALUES:,} numbers",
            stacklevel=1,
        )
    return fits


def _users_own(sweep: Sweep, own: OwnStatistics) -> dict[str, Statistic]:
    statistics, taken = {}, {*RESERVED, *sweep.axes}
    for name, value in own.shapes.items():
        names = {name, f"{name}_se", difference_name(name), f"{difference_name(name)}_se"}
        if names & taken or name.startswith(("kept_", "trajectory_")):
            raise ValueError(
                f"the result has its own {min(names & taken or names, key=len)}; rename {name}"
            )
        taken |= names
        axes = {f"{name}_{axis + 1}": length for axis, length in enumerate(value.shape)}
        if value.shape == (sweep.bandit.arms,):
            axes = {"arm": sweep.bandit.arms}
        statistics[name] = Statistic(None, axes, largest=1 if value.dtype == bool else None)
        sweep.check_room(name, statistics[name].size, "use fewer points")
    return statistics


def _field(sweep: Sweep, name: str) -> Statistic:
    axes = {"arm": sweep.bandit.arms} if name in PER_ARM else {}
    return Statistic(name, axes, is_averaged=False)


def _largest_gap(sweep: Sweep) -> np.ndarray:
    largest = np.ptp(sweep.bandit.possible_means, axis=-1).max(axis=-1, keepdims=True)
    return largest[sweep.places(np.arange(sweep.size))]
