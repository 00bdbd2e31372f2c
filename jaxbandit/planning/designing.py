"""`plan`: design a staged experiment, and measure what it and the usual designs can lose."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtr

from jaxbandit.core import checks
from jaxbandit.core.bandits import Gaussian
from jaxbandit.core.policy import Policy
from jaxbandit.core.schedule import Schedule
from jaxbandit.core.sets import ParameterSet, regret_unit
from jaxbandit.core.setup import bind
from jaxbandit.engine.cluster import threads
from jaxbandit.planning.experiment import Experiment
from jaxbandit.planning.plans import Plan
from jaxbandit.policies.batched import Adaptive
from jaxbandit.policies.committing import ExploreThenCommit
from jaxbandit.search.game import Minimax, minimax
from jaxbandit.search.methods import evaluate
from jaxbandit.search.supremum import worst_case
from jaxbandit.search.tuning import tune

# One item at a time, the scaled minimax regret tends to this for scaled gaps past the second
# figure (Kolnogorov; experiments/minimax_limit.py).
_LIMIT, _LIMIT_GAP = 0.637, 3.15
# Tuning takes time with the square of the batches, and more of them barely move the screening.
_BATCHES_TUNED = 8
_COMPARISON_REPLICATIONS = 400_000


def plan(
    *,
    items: int,
    stages: int,
    max_gap: float,
    outcome: str = "binary",
    sd: float | None = None,
    baseline: float | None = None,
    arms: Sequence[str] = ("A", "B"),
    seed: int = 0,
) -> Plan:
    """Plan the use of two arms on `items` items, in at most `stages` stages, to lose least.

    The design is tuned on Gaussian arms. For a binary outcome, the losses that it states are then
    measured on Bernoulli arms.

    Args:
        max_gap: The most by which the arms' rates or means could differ.
        outcome: "binary", or "normal" with the `sd` of one item.
        baseline: For a binary outcome, a rate that both arms are within `max_gap` of.
    """
    experiment = Experiment(items, stages, outcome, max_gap, arms, sd, baseline)  # type: ignore[arg-type]
    seed, items = checks.seed(seed), experiment.items
    # Much of the time goes on compiling, which leaves a core free for the comparisons.
    with threads() as pool:
        comparing = pool.submit(_alternatives, experiment, seed)
        policy = _tuned(experiment, seed)
        worst = worst_case(policy, experiment.possible, horizon=items, seed=seed)
        alternatives = comparing.result()

    approximation = _approximation(experiment)
    setup = bind(policy, "gaussian", approximation.sd, Schedule.of(items))
    starts, screening = np.asarray(setup.problem.schedule.starts), 2 * setup.problem.schedule.looks
    batches = [size for size in np.diff(starts[screening:]).tolist() if size]
    limits = np.asarray(setup.prepared.limit, np.float64).round(4) + 0.0
    examples = _losses(experiment, policy, _example_gaps(experiment), seed)
    return Plan(
        experiment=experiment,
        policy=policy,
        looks=np.unique(starts[2 : screening + 1 : 2]).tolist(),
        batches=batches,
        boundary=[limits[row, : row + 1].tolist() for row in range(len(batches))],
        loss=worst.regret,
        loss_se=worst.regret_se,
        scaled_loss=worst.scaled_regret,
        worst_means=worst.means.tolist(),
        alternatives=alternatives,
        by_gap=[
            {
                "gap": row.gap.item(),
                "loss": float(f"{row.regret.item():.5g}"),
                "p_best": round(row.p_best.item(), 5),
            }
            for row in (examples.isel(gap=index) for index in range(examples.sizes["gap"]))
        ],
    )


def loss_curve(plan: Plan, seed: int = 0) -> xr.Dataset:
    """A plan's regret and `p_best` along `gap`, for rates around the baseline."""
    largest = plan.experiment.max_gap
    smallest = min(largest / _scaled_gap(plan.experiment) / 4, largest / 20)
    return _losses(plan.experiment, plan.policy, np.geomspace(smallest, largest, 64), seed)


def _losses(experiment: Experiment, policy: Adaptive, gaps: np.ndarray, seed: int) -> xr.Dataset:
    bandit = experiment.typical(gaps)
    return evaluate(policy, bandit, horizon=experiment.items, replications=100_000, seed=seed)


def _approximation(experiment: Experiment) -> ParameterSet:
    return Gaussian.within(experiment.max_gap, experiment.largest_sd)


def _scaled_gap(experiment: Experiment) -> float:
    return experiment.max_gap * math.sqrt(experiment.items) / experiment.largest_sd


def _tuned(experiment: Experiment, seed: int) -> Adaptive:
    items, gap = experiment.items, _scaled_gap(experiment)
    stages = min(experiment.stages, items // 3)
    # Fitted to designs tuned with every number of looks, for 3 to 10 stages.
    looks = 0.6 * math.log(gap) + 1 / stages
    looks = int(np.clip(round(min(looks, (looks + 0.6 * stages) / 2)), 1, stages - 1))
    batches = min(stages - looks, _BATCHES_TUNED)
    split = 0.45 * looks / (looks + batches)
    # At the largest gap, the first look alone then costs about as much as the worst case.
    first = min(1.5 / gap, split / 2) * items
    start = Adaptive(
        alpha=0.75, split=split, first=first if looks > 1 else None, looks=looks, batches=batches
    )
    names = ["alpha", "split", "first"][: 3 if looks > 1 else 2]
    tuned = tune(
        start, _approximation(experiment), horizon=items, params=names, method="exact", seed=seed
    ).policy
    assert isinstance(tuned, Adaptive)
    # Every batch must hold an item.
    screened = max(2, 2 * round(min(tuned.split * items, items - 2) / 2))
    first = min(tuned.first or 2, screened) if looks > 1 else screened
    return tuned.replace(
        split=screened / items, first=first, batches=min(stages - looks, items - screened)
    )


def _alternatives(experiment: Experiment, seed: int) -> dict[str, float]:
    items, approximation = experiment.items, _approximation(experiment)

    def loss(policy: Policy, batch_size: Any = 1) -> float:
        settings: dict[str, Any] = {"replications": _COMPARISON_REPLICATIONS, "seed": seed}
        return worst_case(
            policy, experiment.possible, horizon=items, batch_size=batch_size, **settings
        ).regret

    def in_equal_batches(count: int, tolerance: float) -> Minimax:
        ends = np.unique(np.minimum(np.arange(count + 1) * math.ceil(items / count), items))
        return minimax(approximation, horizon=items, batch_size=np.diff(ends), tolerance=tolerance)

    each = _best_test_size(experiment)
    batched = in_equal_batches(experiment.stages, tolerance=0.01)
    limit = _LIMIT * regret_unit(approximation.sd, items)
    if _scaled_gap(experiment) < _LIMIT_GAP:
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


def _example_gaps(experiment: Experiment) -> np.ndarray:
    """Round gaps near where the choice is hard, and the largest."""
    largest = experiment.max_gap
    unit = min(largest / _scaled_gap(experiment), largest / 10)
    gaps = [float(f"{scaled * unit:.1g}") for scaled in (1, 2, 4, 8)]
    return np.unique(np.minimum([*gaps, largest], largest))
