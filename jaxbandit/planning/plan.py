"""`plan`: design a staged experiment, and measure what it can lose."""

import math
from collections.abc import Sequence

import numpy as np
import xarray as xr

from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Sweep
from jaxbandit.planning.alternatives import alternative_losses
from jaxbandit.planning.experiment import Experiment
from jaxbandit.planning.plan_file import Plan
from jaxbandit.policies.batched import Adaptive
from jaxbandit.risk.evaluate import evaluated
from jaxbandit.risk.evaluator import Simulation
from jaxbandit.risk.search import SearchProblem
from jaxbandit.risk.worst_case import worst_in
from jaxbandit.tuning import tune
from jaxbandit.utils import checks
from jaxbandit.utils.placement import from_the_cpu
from jaxbandit.utils.progress import progress_bar
from jaxbandit.utils.threads import threads

# Tuning takes time with the square of the batches, and more of them barely move the screening.
_BATCHES_TUNED = 8
# These give a loss to about 0.5%, which a plan prints to three digits.
_CURVE_REPLICATIONS = 100_000


@from_the_cpu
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
    with progress_bar("planning") as meter, threads() as pool:
        comparing = pool.submit(alternative_losses, experiment, seed)
        with meter.part(0.8):
            policy = designed(experiment, usual_looks(experiment), seed)
        problem = SearchProblem(policy, experiment.possible, Schedule.of(items))
        with meter.part(0.15):
            worst = worst_in(problem, "auto", problem.simulation(None, seed))
        with meter.part(0.05):
            examples = _losses(
                problem.sweep.on(experiment.typical(_example_gaps(experiment))), seed
            )
        alternatives = comparing.result()

    bound = problem.sweep.bound(0, 0)
    starts, screening = np.asarray(bound.problem.schedule.starts), 2 * bound.problem.schedule.looks
    batches = [size for size in np.diff(starts[screening:]).tolist() if size]
    limits = np.asarray(bound.prepared.limit, np.float64).round(4) + 0.0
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


@from_the_cpu
def loss_curve(plan: Plan, seed: int = 0) -> xr.Dataset:
    """A plan's regret and `p_best` along `gap`, for rates around the baseline."""
    largest = plan.experiment.max_gap
    smallest = min(largest / plan.experiment.scaled_gap / 4, largest / 20)
    bandit = plan.experiment.typical(np.geomspace(smallest, largest, 64))
    return _losses(
        Sweep(plan.policy, bandit, Schedule.of(plan.experiment.items)), checks.seed(seed)
    )


def _losses(sweep: Sweep, seed: int) -> xr.Dataset:
    return evaluated(sweep, "auto", Simulation.of(_CURVE_REPLICATIONS, seed))


def usual_looks(experiment: Experiment) -> int:
    """How many stages screen: about one for each fivefold range of gaps, if there are enough.

    It is a rule of thumb. In the cases of tools/check_defaults.py, no neighbouring number of looks
    loses 0.3% less.
    """
    stages = _usable_stages(experiment)
    looks = 0.6 * math.log(experiment.scaled_gap) + 1 / stages
    return int(np.clip(round(min(looks, (looks + 0.6 * stages) / 2)), 1, stages - 1))


def designed(experiment: Experiment, looks: int, seed: int) -> Adaptive:
    """The design with this many looks, tuned on Gaussian arms."""
    items, gap, stages = experiment.items, experiment.scaled_gap, _usable_stages(experiment)
    batches = min(stages - looks, _BATCHES_TUNED)
    # These are only the tuning's start. A look is about half the size of a batch.
    split = 0.45 * looks / (looks + batches)
    # At the largest gap, the first look alone then costs about as much as the worst case.
    first = min(1.5 / gap, split / 2) * items
    start = Adaptive(
        alpha=0.75, split=split, first=first if looks > 1 else None, looks=looks, batches=batches
    )
    names = ["alpha", "split", "first"][: 3 if looks > 1 else 2]
    tuned = tune.tuned(
        start, experiment.approximation, Schedule.of(items), names, "exact", None, seed
    ).policy
    assert isinstance(tuned, Adaptive)
    # Every batch must hold an item.
    screened = max(2, 2 * round(min(tuned.split * items, items - 2) / 2))
    first = min(tuned.first or 2, screened) if looks > 1 else screened
    return tuned.replace(
        split=screened / items, first=first, batches=min(stages - looks, items - screened)
    )


def _usable_stages(experiment: Experiment) -> int:
    """A look needs two items, so very small experiments get fewer stages."""
    return min(experiment.stages, experiment.items // 3)


def _example_gaps(experiment: Experiment) -> np.ndarray:
    """Round gaps near where the choice is hard, and the largest."""
    largest = experiment.max_gap
    unit = min(largest / experiment.scaled_gap, largest / 10)
    gaps = [float(f"{scaled * unit:.1g}") for scaled in (1, 2, 4, 8)]
    return np.unique(np.minimum([*gaps, largest], largest))
