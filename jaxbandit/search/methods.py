"""The choice between the two evaluators."""

from typing import Any

import xarray as xr

from jaxbandit.core import checks
from jaxbandit.core.bandits import Bandit
from jaxbandit.core.grid import Grid, Policies, following
from jaxbandit.core.schedule import Schedule
from jaxbandit.core.setup import Setup
from jaxbandit.engine.simulation import DEFAULT_REPLICATIONS, simulate
from jaxbandit.recursion.evaluators import NotExactError, recursion_for
from jaxbandit.recursion.exact_regret import exact

METHODS = ("auto", "exact", "simulate")

# An answer with no noise is worth a few seconds' wait.
_PATIENCE = 5e9


def exact_is_quicker(setup: Setup, passes: int, simulated_runs: float) -> bool:
    """Whether a recursion applies, and `passes` of it beat this many simulated runs."""
    try:
        work = recursion_for(setup, runs=passes).work * passes
    except NotExactError:
        return False
    # In the recursions' unit of work, a step of one arm costs about one.
    return work < _PATIENCE + simulated_runs * int(setup.problem.schedule.steps) * setup.problem.arms


def by_method(method: str, prefers_exact: Any, exactly: Any, by_simulation: Any) -> Any:
    """Call one of two functions. "auto" also falls back on a rule that no recursion fits."""
    checks.one_of("method", method, METHODS)
    if method == "exact" or (method == "auto" and prefers_exact()):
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
    grid = Grid(policy, bandit, Schedule.of(horizon, batch_size))
    runs = grid.size * checks.whole("replications", replications or DEFAULT_REPLICATIONS)

    def prefers_exact() -> bool:
        return all(
            exact_is_quicker(grid.setup(i, 0), grid.size // (1 if following(p) else len(bandit.points)), runs)
            for i, p in enumerate(grid.policies)
        )

    return by_method(
        method,
        prefers_exact,
        lambda: exact(policy, bandit, **settings),
        lambda: simulate(policy, bandit, replications=replications, **settings, **options),
    )
