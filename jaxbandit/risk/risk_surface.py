"""`risk_surface`: a policy's regret on a grid that suits a parameter set."""

import functools
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from jaxbandit.bandits import Bandit, ParameterSet
from jaxbandit.model.policy import Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Sweep, check_single
from jaxbandit.risk.coverage import Coverage
from jaxbandit.risk.evaluator import Simulation, replication_work, with_evaluator
from jaxbandit.simulation.request import Request
from jaxbandit.utils import checks
from jaxbandit.utils.placement import from_the_cpu

# Points share their draws, so a surface is smooth with few replications.
_REPLICATIONS = 512
# Steps of 0.005, 0.01 and 0.05 on the unit square.
_EXACT_POINTS, _MOST_POINTS, _FEWEST_POINTS = 201, 101, 21
# Steps times arms, over all of a default grid's replications: ten seconds for a quick policy.
_WORK = 2e10


@from_the_cpu
def risk_surface(
    policy: Policy,
    over: ParameterSet,
    *,
    horizon: int,
    batch_size: ArrayLike = 1,
    points: int | None = None,
    method: str = "auto",
    replications: int | None = None,
    **options: Any,
) -> xr.Dataset:
    """`evaluate` over the first arm's mean and that of all the others, with NaN outside the set.

    Where only the gap matters, the result is a line along `gap` instead.

    Args:
        points: Per axis. By default 201; by simulation 101, or down to 21 for long runs.
        replications: Per point; by default 512, unless `options` hold a `target_se`.
    """
    check_single(policy, "risk_surface")
    schedule = Schedule.of(horizon, batch_size)
    coverage = Coverage(over, policy, schedule.horizon)
    if points is not None:
        points = checks.whole("points", points, low=2, high=2001)
    if replications is None and options.get("target_se") is None:
        replications = _REPLICATIONS
    request = Request.checked(schedule.horizon, options | {"replications": replications})
    corners = Sweep(policy, _grid(coverage, 2), schedule)
    sides = {"exact": _EXACT_POINTS, "simulate": _affordable_points(corners, coverage)}

    @functools.cache
    def sweep(method: str) -> Sweep:
        return corners.on(_grid(coverage, points or sides[method]))

    result = with_evaluator(
        lambda evaluator: evaluator.dataset(sweep(evaluator.method)),
        method,
        Simulation(request),
        lambda evaluator: evaluator.work(sweep("simulate")),
    )
    spread = result.means.max("arm") - result.means.min("arm")
    return result.where(spread <= over.max_gap * (1 + 1e-9))


def _affordable_points(sweep: Sweep, coverage: Coverage) -> int:
    size = _WORK / (_REPLICATIONS * replication_work(sweep))
    side = size**0.5 if coverage.has_level else size
    return int(np.clip(round(side, -1) + 1, _FEWEST_POINTS, _MOST_POINTS))


def _grid(coverage: Coverage, points: int) -> Bandit:
    over = coverage.over
    others = np.arange(over.arms) > 0
    if coverage.has_level:
        assert over.low is not None
        assert over.high is not None
        levels = np.linspace(over.low, over.high, points)
        axes = {"mean_1": levels, "mean_2": levels}
        means = np.where(others, levels[:, None], levels[:, None, None])
    else:
        axes = {"gap": np.geomspace(np.exp(coverage.limits[0, 1]), over.max_gap, points)}
        means = axes["gap"][:, None] * ~others
    return over.bandit(means, axes)
