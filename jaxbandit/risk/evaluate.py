"""`evaluate`: regret by whichever evaluator suits the job."""

import dataclasses
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from jaxbandit.bandits import Bandit
from jaxbandit.model.results import difference_name
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Policies, Sweep
from jaxbandit.risk.evaluator import Evaluator, Exact, Simulation, with_evaluator
from jaxbandit.simulation.request import Request
from jaxbandit.utils.placement import from_the_cpu


@from_the_cpu
def evaluate(
    policy: Policies,
    bandit: Bandit,
    *,
    horizon: int,
    batch_size: ArrayLike = 1,
    method: str = "auto",
    **options: Any,
) -> xr.Dataset:
    """`exact` where it applies and is the quicker, and otherwise `simulate` with `options`.

    Options that ask for more outputs, such as `times`, choose `simulate`. The result's attribute
    `method` says which was used.
    """
    sweep = Sweep(policy, bandit, Schedule.of(horizon, batch_size))
    return evaluated(sweep, method, Simulation(Request.checked(sweep.schedule.horizon, options)))


def evaluated(sweep: Sweep, method: str, simulation: Simulation) -> xr.Dataset:
    return with_evaluator(
        lambda evaluator: evaluator.dataset(sweep),
        method,
        simulation,
        lambda evaluator: evaluator.work(sweep),
    )


@from_the_cpu
def with_exact_ends(sweep: Sweep, method: str, request: Request) -> xr.Dataset:
    """A simulation, with the figures at the horizon replaced for each policy that `exact` suits.

    The variable `method` says which those are.
    """
    plain = Simulation.of(request.first_round, request.seed)

    def exact_end(alone: Sweep) -> xr.Dataset | None:
        def task(evaluator: Evaluator) -> xr.Dataset | None:
            return evaluator.dataset(alone) if isinstance(evaluator, Exact) else None

        return with_evaluator(task, method, plain, lambda evaluator: evaluator.work(alone))

    tried = {label: exact_end(sweep.only(i)) for i, label in enumerate(sweep.labels or [])}
    ends = {label: end for label, end in tried.items() if end is not None}
    if len(ends) == len(tried) and request.targets:  # They are met, and the curves need no more.
        request = dataclasses.replace(request, most=request.first_round, targets={})
    result = Simulation(request).dataset(sweep)
    for label, end in ends.items():
        for name, values in end.data_vars.items():
            result[name] = result[name].where(result.policy != label, values)
    is_exact = result.policy.isin(list(ends))
    both_simulated = ~(is_exact | is_exact.rename(policy="versus"))
    for statistic in "regret", "pulls", "p_best":
        if (name := difference_name(statistic)) in result:
            mean, error = result[statistic], result[f"{statistic}_se"]
            result[name] = (mean - mean.rename(policy="versus")).transpose(*result[name].dims)
            unpaired = np.hypot(error, error.rename(policy="versus"))
            result[f"{name}_se"] = result[f"{name}_se"].where(both_simulated, unpaired)
    return result.assign(method=xr.where(is_exact, "exact", "simulate"))
