"""The choice between the two evaluators."""

from typing import Any

import xarray as xr

from jaxbandit.core import checks
from jaxbandit.core.bandits import Bandit
from jaxbandit.core.grid import Grid, Policies
from jaxbandit.core.schedule import Schedule
from jaxbandit.core.setup import Setup
from jaxbandit.engine.simulation import checked_replications, simulate
from jaxbandit.recursion.evaluators import NotExactError, recursion_for
from jaxbandit.recursion.exact_regret import exact, points_per_pass

METHODS = ("auto", "exact", "simulate")

# An answer with no noise is worth a few seconds' wait.
_PATIENCE = 5e9


def run_work(setup: Setup) -> int:
    """One simulated run in the recursions' unit of work, in which a step of one arm costs one."""
    return int(setup.problem.schedule.steps) * setup.problem.arms


def exact_is_quicker(setup: Setup, passes: int, simulated_runs: float) -> bool:
    """Whether a recursion applies, and `passes` of it beat this many simulated runs."""
    try:
        work = recursion_for(setup, runs=passes).work * passes
    except NotExactError:
        return False
    return work < _PATIENCE + simulated_runs * run_work(setup)


def prefers_exact(
    policy: Policies, bandit: Bandit, replications: int | None, *, horizon: int, batch_size: Any
) -> bool:
    grid = Grid(policy, bandit, Schedule.of(horizon, batch_size))
    runs = grid.size * checked_replications(replications)
    return all(
        exact_is_quicker(grid.setup(index, 0), grid.size // points_per_pass(each, bandit), runs)
        for index, each in enumerate(grid.policies)
    )


def by_method(method: str, is_preferred: Any, exactly: Any, by_simulation: Any) -> Any:
    """Call one of two functions. "auto" also falls back on a rule that no recursion fits."""
    checks.one_of("method", method, METHODS)
    if method == "exact" or (method == "auto" and is_preferred()):
        try:
            return exactly()
        except NotExactError:
            if method == "exact":
                raise
    return by_simulation()


def evaluate(
    policy: Policies,
    bandit: Bandit,
    *,
    horizon: int,
    batch_size: Any = 1,
    method: str = "auto",
    replications: int | None = None,
    **options: Any,
) -> xr.Dataset:
    """`exact` where it applies and is the quicker, and otherwise `simulate` with `options`.

    The result's attribute `method` says which was used.
    """
    settings: dict[str, Any] = {"horizon": horizon, "batch_size": batch_size}
    checks.seed(options.get("seed", 0))
    return by_method(
        method,
        lambda: prefers_exact(policy, bandit, replications, **settings),
        lambda: exact(policy, bandit, **settings),
        lambda: simulate(policy, bandit, replications=replications, **settings, **options),
    )
