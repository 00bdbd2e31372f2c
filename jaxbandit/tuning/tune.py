"""`tune`: the parameters that minimise a policy's worst case, or its mean regret."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from jaxbandit.bandits import Bandit, ParameterSet
from jaxbandit.model.policy import Policy
from jaxbandit.model.regret import regret_unit
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import check_single, following
from jaxbandit.risk.effort import default_replications
from jaxbandit.risk.evaluator import Evaluator, Exact, Simulation, with_evaluator
from jaxbandit.tuning.coordinates import Coordinates
from jaxbandit.tuning.descent import Iterate
from jaxbandit.tuning.objectives import objective_for
from jaxbandit.tuning.tuners import TUNERS
from jaxbandit.utils import checks, placement


@dataclasses.dataclass(frozen=True, eq=False)
class Tuned:
    """A tuned policy, with its regret measured afresh in whole sizes and on new replications.

    Attributes:
        history: The parameters and the tracked `regret` at each `step` of the descent.
        evaluations: How many gradients it took.
    """

    policy: Policy
    regret: float
    regret_se: float
    scaled_regret: float
    scaled_regret_se: float
    history: xr.Dataset = dataclasses.field(repr=False)
    method: str
    evaluations: int


@placement.from_the_cpu
def tune(
    policy: Policy,
    over: ParameterSet | Bandit,
    *,
    horizon: int,
    batch_size: ArrayLike = 1,
    params: Sequence[str] | str | None = None,
    method: str = "auto",
    replications: int | None = None,
    seed: int = 0,
) -> Tuned:
    """Minimise the worst case over a parameter set, or the mean regret over a bandit's grid.

    If the descent finds nothing better than the given policy, that policy is returned.

    Args:
        params: The parameters to tune; by default all but prior knowledge and static ones.
        replications: By simulation, those of the final measurement. The descent scales with it.
    """
    check_single(policy, "tune")
    schedule, seed = Schedule.of(horizon, batch_size), checks.seed(seed)
    return tuned(policy, over, schedule, params, method, replications, seed)


def tuned(
    policy: Policy,
    over: ParameterSet | Bandit,
    schedule: Schedule,
    params: Sequence[str] | str | None,
    method: str,
    replications: int | None,
    seed: int,
) -> Tuned:
    start, objective = objective_for(policy, over, schedule)
    simulation = Simulation.of(checks.replications(replications, default_replications(start)), seed)
    space = Coordinates(policy, params, schedule.horizon)

    def work(evaluator: Evaluator) -> float:
        if isinstance(evaluator, Exact) and following(policy):
            return math.inf  # The recursion has no gradient for knowledge that follows the means.
        one_point = start.on(start.bandit.with_means(start.bandit.points[0]))
        return TUNERS[evaluator.method].work * evaluator.work(one_point)

    def task(evaluator: Evaluator) -> Tuned:
        tuner = TUNERS[evaluator.method](policy, objective(evaluator), space, seed)
        with placement.planning(evaluator.replications and work(evaluator)):
            best, (_, regret, error) = tuner.run()
        unit, history = regret_unit(over.sd, schedule.horizon), _history(space, tuner.path)
        figures = regret, error, regret / unit, error / unit
        return Tuned(best, *figures, history, evaluator.method, tuner.evaluations)

    return with_evaluator(task, method, simulation, work)


def _history(space: Coordinates, path: list[Iterate]) -> xr.Dataset:
    steps = [space.values(iterate.point, np) for iterate in path]
    history = xr.Dataset({"regret": ("step", [iterate.regret for iterate in path])})
    for name in space.slices:
        values = np.array([step[name] for step in steps])
        later = (f"{name}_index_{axis}" for axis in range(2, values.ndim))
        history[name] = ("step", f"{name}_index", *later)[: values.ndim], values
    return history
