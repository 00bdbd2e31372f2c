"""`bayes`: the strategy that loses least on average under a prior on two arms."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxbandit.bandits import Bandit, check_fixed
from jaxbandit.games import bernoulli_bayes
from jaxbandit.model.policy import Policy
from jaxbandit.model.regret import regret_unit
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Sweep
from jaxbandit.numerics.lattice import check_states
from jaxbandit.policies.batched import GapBayes
from jaxbandit.recursion.on_counts import rate_products
from jaxbandit.risk.evaluator import Exact
from jaxbandit.utils import checks
from jaxbandit.utils.placement import from_the_cpu

#: The recursion weighs every gap at every node of its mesh.
MOST_GAPS = 10_000


@dataclasses.dataclass(frozen=True)
class Bayes:
    """The Bayes risk, and the policy that attains it."""

    regret: float
    scaled_regret: float
    policy: Policy


@from_the_cpu
def bayes(
    bandit: Bandit, weights: ArrayLike | None = None, *, horizon: int, batch_size: ArrayLike = 1
) -> Bayes:
    """Solve the Bayes recursion for a prior on the points of a two-armed bandit's grid.

    For Gaussian arms the prior is on the points' gaps and flat in the common mean, as in
    Kolnogorov's paper, and the first two batches go to different arms. Bernoulli arms go one item
    at a time, up to a horizon of 150.

    Args:
        weights: One per point, equal by default. They are scaled to sum to one.
    """
    schedule = Schedule.of(horizon, batch_size)
    if not isinstance(bandit, Bandit) or bandit.arms != 2:
        raise ValueError(f"bayes needs a bandit with two arms, got {bandit!r}")
    check_fixed(bandit, "bayes, whose prior is the grid,")
    weights = _normalised(weights, bandit.means.shape[:-1])
    policy: Policy
    if bandit.family not in ("bernoulli", "gaussian"):
        raise ValueError(
            f"bayes needs Bernoulli or Gaussian arms, got {bandit.family.title()} arms"
        )
    if bandit.family == "bernoulli":
        bernoulli_bayes.check_horizon(schedule.horizon, schedule.single)
        loss = _final_loss(bandit.points, weights, schedule.horizon)
        regret, policy = bernoulli_bayes.bayes_strategy(schedule.horizon, loss, np.zeros_like(loss))
    else:
        gaps, index = np.unique(np.subtract(*bandit.points.T).round(12), return_inverse=True)
        if len(gaps) > MOST_GAPS:
            raise ValueError(f"a prior can have at most {MOST_GAPS:,} gaps, got {len(gaps):,}")
        policy = gap_strategy(gaps, np.bincount(index, weights), bandit.sd, schedule)
        regret = float(Exact().estimate(Sweep(policy, bandit, schedule)).regret.ravel() @ weights)
    return Bayes(regret, regret / regret_unit(bandit.sd, schedule.horizon), policy)


def gap_strategy(
    gaps: np.ndarray, weights: np.ndarray, sd: np.ndarray, schedule: Schedule
) -> GapBayes:
    check_states(schedule.steps**2)
    return GapBayes(
        gaps / gap_unit(sd, schedule.horizon), weights, tuple(schedule.sizes().tolist())
    )


def gap_unit(sd: np.ndarray, horizon: int) -> float:
    """The gap whose scaled gap is one."""
    return float(np.sqrt(np.mean(sd**2) / horizon))


def _normalised(weights: ArrayLike | None, shape: tuple[int, ...]) -> np.ndarray:
    weights = (
        np.ones(shape) if weights is None else checks.reals("weights", weights, checks.NOT_NEGATIVE)
    )
    if weights.shape != shape:
        raise ValueError(f"weights must have the grid's shape {shape}, got {weights.shape}")
    if not weights.any():
        raise ValueError("weights must not all be zero")
    return weights.ravel() / weights.sum()


def _final_loss(means: np.ndarray, weights: np.ndarray, horizon: int) -> np.ndarray:
    total: Any = 0
    for points, rates, index in rate_products(means):
        on_grid = np.zeros([len(each) for each in rates])
        np.add.at(on_grid, index, weights[points])
        total += bernoulli_bayes.RateGrid(horizon, *rates).loss(on_grid)
    return total
