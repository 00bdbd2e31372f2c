"""`risk_surface`: a policy's regret on a grid that suits a parameter set."""

from typing import Any

import numpy as np
import xarray as xr

from jaxbandit.model.bandit import Bandit, of_family
from jaxbandit.model.parameter_set import ParameterSet, check_set
from jaxbandit.model.policy import Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Sweep, check_single
from jaxbandit.risk.coverage import Coverage
from jaxbandit.risk.evaluate import by_method, evaluate, method_for, prefers_exact, run_work
from jaxbandit.utils import checks

_REPLICATIONS = 512
_EXACT_POINTS, _MOST_POINTS, _FEWEST_POINTS = 201, 101, 21
# Steps times arms, over all of a default grid's replications: ten seconds for a quick policy.
_WORK = 2e10


def risk_surface(
    policy: Policy,
    over: ParameterSet,
    *,
    horizon: int,
    batch_size: Any = 1,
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
    check_set(over)
    schedule = Schedule.of(horizon, batch_size)
    coverage = Coverage(over, policy, schedule.horizon)
    if points is not None:
        points = checks.whole("points", points, low=2, high=2001)
    if replications is None and options.get("target_se") is None:
        replications = _REPLICATIONS
    settings: dict[str, Any] = {"horizon": horizon, "batch_size": batch_size}
    simulated = _grid(coverage, points or _affordable_points(policy, coverage, schedule))

    def on(bandit: Bandit, method: str) -> xr.Dataset:
        return evaluate(
            policy, bandit, method=method, replications=replications, **settings, **options
        )

    result = by_method(
        method_for(method, options),
        lambda: prefers_exact(policy, simulated, replications, **settings),
        lambda: on(_grid(coverage, points or _EXACT_POINTS), "exact"),
        lambda: on(simulated, "simulate"),
    )
    spread = result.means.max("arm") - result.means.min("arm")
    return result.where(spread <= over.max_gap * (1 + 1e-9))


def _affordable_points(policy: Policy, coverage: Coverage, schedule: Schedule) -> int:
    bound = Sweep(policy, _grid(coverage, 2), schedule).bound(0, 0)
    size = _WORK / (_REPLICATIONS * run_work(bound))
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
    bandit = of_family(over.family, means, over.sd)
    bandit.axes = axes
    return bandit
