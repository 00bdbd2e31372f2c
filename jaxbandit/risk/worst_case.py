"""`worst_case`: the largest regret over a parameter set, and where it lies."""

import dataclasses
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from jaxbandit.bandits import ParameterSet
from jaxbandit.model.policy import Policy
from jaxbandit.model.regret import regret_unit
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import check_single
from jaxbandit.risk.evaluator import Simulation
from jaxbandit.risk.search import Search, SearchProblem
from jaxbandit.utils.placement import from_the_cpu


@dataclasses.dataclass(frozen=True, eq=False)
class WorstCase:
    """`method` is "exact" or "simulate"; `replications` is zero for the first."""

    regret: float
    regret_se: float
    scaled_regret: float
    scaled_regret_se: float
    means: np.ndarray
    method: str
    replications: int


@from_the_cpu
def worst_case(
    policy: Policy,
    over: ParameterSet,
    *,
    horizon: int,
    batch_size: ArrayLike = 1,
    method: str = "auto",
    replications: int | None = None,
    seed: int = 0,
) -> WorstCase:
    """Search the set from coarse to fine, following several peaks.

    By simulation, the figure comes from `replications` new ones at the means found, because the
    largest of many noisy estimates is too high. The search costs a few times as much again. By
    default there are as many as take a second or so.

    With more than two arms the search covers one best arm with all, half or one of the others a
    gap below it, and the rest as low as the set allows.
    """
    if isinstance(policy, Mapping):
        raise TypeError("worst_case takes one policy; risk_curve compares a dict of them")
    check_single(policy, "worst_case")
    problem = SearchProblem(policy, over, Schedule.of(horizon, batch_size))
    return worst_in(problem, method, problem.simulation(replications, seed))


def worst_in(problem: SearchProblem, method: str, simulation: Simulation) -> WorstCase:
    return problem.searched(worst_found, method, simulation)


def worst_found(search: Search) -> WorstCase:
    bandit, regret, error = search.peak()
    unit, evaluator = regret_unit(bandit.sd, search.sweep.schedule.horizon), search.evaluator
    scaled = regret / unit, error / unit
    return WorstCase(regret, error, *scaled, bandit.means, evaluator.method, evaluator.replications)
