"""The worst-case loss of the usual designs, to set beside a plan's."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from jaxbandit.games.minimax import Minimax, solved
from jaxbandit.model.policy import Policy
from jaxbandit.model.regret import regret_unit
from jaxbandit.model.schedule import Schedule
from jaxbandit.planning.experiment import Experiment
from jaxbandit.policies.committing import ExploreThenCommit
from jaxbandit.risk.evaluator import Simulation
from jaxbandit.risk.search import SearchProblem
from jaxbandit.risk.worst_case import worst_in

# One item at a time, the scaled minimax regret tends to this for scaled gaps past the second
# figure (Kolnogorov; experiments/minimax_limit.py).
_LIMIT, _LIMIT_GAP = 0.637, 3.15
# Enough for the three digits that a plan prints.
_COMPARISON_REPLICATIONS = 400_000


def alternative_losses(experiment: Experiment, seed: int) -> dict[str, float]:
    items, approximation = experiment.items, experiment.approximation

    def loss(policy: Policy, batch_size: ArrayLike = 1) -> float:
        problem = SearchProblem(policy, experiment.possible, Schedule.of(items, batch_size))
        return worst_in(problem, "auto", Simulation.of(_COMPARISON_REPLICATIONS, seed)).regret

    def in_equal_batches(count: int, tolerance: float) -> Minimax:
        ends = np.unique(np.minimum(np.arange(count + 1) * math.ceil(items / count), items))
        return solved(approximation, Schedule.of(items, np.diff(ends)), tolerance)

    each = _best_test_size(experiment)
    batched = in_equal_batches(experiment.stages, tolerance=0.01)
    limit = _LIMIT * regret_unit(approximation.sd, items)
    if experiment.scaled_gap < _LIMIT_GAP:
        limit = in_equal_batches(50, tolerance=0.01).lower
    return {
        "even_split": items * experiment.max_gap / 2,
        "test_then_roll_out": loss(
            ExploreThenCommit(2 * each / items), [each, each, items - 2 * each]
        ),
        "equal_batches": loss(batched.policy) if experiment.binary else batched.upper,
        "one_at_a_time": limit,
    }


def _best_test_size(experiment: Experiment) -> int:
    """The items per arm of the best two-stage trial, from its closed form on Gaussian arms."""
    items = experiment.items
    each = np.unique(np.geomspace(1, (items - 1) // 2, 4000).round())[:, None]
    gaps = np.geomspace(1e-5, 1, 600) * experiment.max_gap
    wrong = ndtr(-gaps / experiment.largest_sd * np.sqrt(each / 2))
    return int(each[(gaps * (each + (items - 2 * each) * wrong)).max(axis=1).argmin(), 0])
