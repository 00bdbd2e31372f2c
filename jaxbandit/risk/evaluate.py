"""The choice between the two evaluators."""

import functools
import inspect
from typing import Any

import numpy as np
import xarray as xr

from jaxbandit.model.bandit import Bandit
from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.policy import Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Policies, Sweep
from jaxbandit.recursion.exact import exact, points_per_pass
from jaxbandit.recursion.recursions import NotExactError, recursion_for
from jaxbandit.simulation.simulate import checked_replications, simulate
from jaxbandit.utils import checks

METHODS = ("auto", "exact", "simulate")

# An answer with no noise is worth a few seconds' wait.
_PATIENCE = 5e9
# The options of `simulate` that ask for outputs which only it has.
_SIMULATED_OUTPUTS = "times", "quantiles", "trajectories"


def run_work(bound: BoundPolicy) -> int:
    """One simulated run in the recursions' unit of work, in which a step of one arm costs one."""
    return int(bound.problem.schedule.steps) * bound.problem.arms


def exact_is_quicker(bound: BoundPolicy, passes: int, simulated_runs: float) -> bool:
    """Whether a recursion applies, and `passes` of it beat this many simulated runs."""
    try:
        work = recursion_for(bound, runs=passes).work * passes
    except NotExactError:
        return False
    return work < _PATIENCE + simulated_runs * run_work(bound)


def prefers_exact(
    policy: Policies, bandit: Bandit, replications: int | None, *, horizon: int, batch_size: Any
) -> bool:
    sweep = Sweep(policy, bandit, Schedule.of(horizon, batch_size))
    runs = sweep.size * checked_replications(replications)
    return all(
        exact_is_quicker(sweep.bound(index, 0), sweep.size // points_per_pass(each, bandit), runs)
        for index, each in enumerate(sweep.policies)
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


def method_for(method: str, options: dict[str, Any]) -> str:
    """Check `simulate`'s options, which `exact` would never look at, and narrow the method."""
    taken = inspect.signature(simulate).parameters
    for name in options.keys() - taken.keys():
        raise TypeError(f"there is no option {name}; simulate takes {', '.join(taken)}")
    checks.seed(options.get("seed", 0))
    if options.get("target_se") is not None:
        checks.real("target_se", options["target_se"], checks.POSITIVE)
    checks.one_of("method", method, METHODS)
    for name in _SIMULATED_OUTPUTS:
        if options.get(name) is not None and not np.array_equal(options[name], taken[name].default):
            if method == "exact":
                raise NotExactError(f"exact evaluation has no {name}")
            return "simulate"
    return method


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

    Options that ask for more outputs, such as `times`, choose `simulate`. The result's attribute
    `method` says which was used.
    """
    settings: dict[str, Any] = {"horizon": horizon, "batch_size": batch_size}
    checked_replications(replications)
    return by_method(
        method_for(method, options),
        lambda: prefers_exact(policy, bandit, replications, **settings),
        lambda: exact(policy, bandit, **settings),
        lambda: simulate(policy, bandit, replications=replications, **settings, **options),
    )


def with_exact_ends(
    policies: dict[str, Policy], bandit: Bandit, *, method: str, **options: Any
) -> xr.Dataset:
    """`simulate`, with the figures at the horizon replaced for each policy that `exact` suits.

    The variable `method` says which those are.
    """
    settings = {name: options[name] for name in ("horizon", "batch_size")}
    ends = {
        label: by_method(
            method,
            functools.partial(prefers_exact, policy, bandit, options["replications"], **settings),
            functools.partial(exact, policy, bandit, **settings),
            lambda: None,
        )
        for label, policy in policies.items()
    }
    ends = {label: end for label, end in ends.items() if end is not None}
    if len(ends) == len(policies):
        options["target_se"] = None  # It is met already, and the curves need no more.
    result = simulate(policies, bandit, **options)
    is_exact = result.policy.isin(list(ends))
    for label, end in ends.items():
        for name, values in end.data_vars.items():
            result[name] = result[name].where(result.policy != label, values)
    regret, error = result.regret, result.regret_se
    result["difference"] = regret - regret.rename(policy="versus")
    unpaired = np.hypot(error, error.rename(policy="versus"))
    either = is_exact | is_exact.rename(policy="versus")
    result["difference_se"] = result.difference_se.where(~either, unpaired)
    return result.assign(method=xr.where(is_exact, "exact", "simulate"))
