"""`simulate`: from a user's arguments to a labelled result."""

from typing import Any

import numpy as np
import xarray as xr

from jaxbandit.core import checks, results
from jaxbandit.core.bandits import Bandit
from jaxbandit.core.files import PathLike
from jaxbandit.core.grid import Grid, Policies
from jaxbandit.core.schedule import Schedule
from jaxbandit.engine import layout
from jaxbandit.engine import trajectories as replay
from jaxbandit.engine.checkpoints import Checkpoint, Progress
from jaxbandit.engine.driver import Driver
from jaxbandit.engine.job import Job
from jaxbandit.engine.tally import Tally

DEFAULT_REPLICATIONS = 10_000
DEFAULT_CAP = 100_000_000
MOST_REPLICATIONS = 2_000_000_000
MOST_TIMES = 10_000
#: The most numbers in a result, or kept for its quantiles.
MOST_VALUES = 50_000_000


def simulate(
    policy: Policies,
    bandit: Bandit,
    *,
    horizon: int,
    batch_size: Any = 1,
    replications: int | None = None,
    seed: int = 0,
    times: Any = None,
    quantiles: Any = None,
    trajectories: int = 0,
    target_se: float | None = None,
    checkpoint: PathLike | None = None,
) -> xr.Dataset:
    """Estimate regret by simulation, on all cores and devices.

    Args:
        policy: A policy, or a dict of them, which then share their random draws.
        bandit: One vector of means, or a grid.
        horizon: The number of items.
        batch_size: The items per step, or a list of sizes that sum to the horizon.
        replications: 10,000 by default. With `target_se` it is the cap, 1e8 by default.
        seed: The same seed gives the same replications.
        times: Item counts at which to record `regret_curve`, or how many, evenly spaced.
        quantiles: Levels from 0 to 1 at which to record `regret_quantile`.
        trajectories: How many replications to record step by step.
        target_se: Replicate until `regret_se` is at most this everywhere.
        checkpoint: A file that keeps the progress. The same call resumes from it.

    Returns:
        `regret` and `scaled_regret` with standard errors, `pulls` and `p_best`; for a dict of
        policies also their paired `difference` and `difference_se`.
    """
    grid = Grid(policy, bandit, Schedule.of(horizon, batch_size))
    seed = checks.seed(seed)
    default = DEFAULT_REPLICATIONS if target_se is None else DEFAULT_CAP
    most = first_round = checked_replications(replications, default)
    if target_se is not None:
        target_se = checks.real("target_se", target_se, checks.POSITIVE)
        first_round = min(most, DEFAULT_REPLICATIONS)
    if quantiles is not None:
        quantiles = checks.vector("quantiles", quantiles, checks.PROBABILITY)
    trajectories = checks.whole("trajectories", trajectories, low=0, high=first_round)
    curve_times = _times(times, grid.schedule.horizon)
    recorded = np.union1d(curve_times, [grid.schedule.horizon])
    tally = _empty_tally(grid, len(recorded), kept=0 if quantiles is None else most)
    job = Job(grid, recorded, seed)
    replay.check_size(job, trajectories)

    sizes = grid.group, first_round, bandit.arms, job.steps, len(recorded)
    progress = Progress(
        layout.Layout.of(layout.local_hardware(), *sizes), tally, range(first_round)
    )
    store = None
    if checkpoint is not None:
        store = Checkpoint(
            checkpoint, job, {"most": most, "se": target_se, "kept": tally.kept.size}
        )
        progress = store.open(progress)
    tally = Driver(job, progress, store).run(most, target_se)

    settings: dict[str, Any] = {
        "method": "simulate",
        "replications": progress.round.stop,
        "seed": seed,
    }
    if target_se is not None:
        settings["target_se"] = target_se
    result = _summary(grid, tally, settings, curve_times, quantiles)
    return result.assign(replay.trajectories(job, trajectories)) if trajectories else result


def checked_replications(replications: Any, default: int = DEFAULT_REPLICATIONS) -> int:
    chosen = default if replications is None else replications
    return checks.whole("replications", chosen, high=MOST_REPLICATIONS)


def _times(times: Any, horizon: int) -> np.ndarray:
    if times is None:
        return np.zeros(0, np.int64)
    if np.ndim(times) == 0:
        count = checks.whole("times", times, high=MOST_TIMES)
        return np.unique(-(-np.arange(1, count + 1) * horizon // count))
    if len(times) > MOST_TIMES:
        raise ValueError(f"times can list at most {MOST_TIMES:,} item counts, got {len(times):,}")
    return np.unique(checks.wholes("times", times, high=horizon))


def _empty_tally(grid: Grid, times: int, kept: int) -> Tally:
    policies, arms = len(grid.policies), grid.bandit.arms
    for size, subject, remedy in (
        (times + policies + arms, "the result", "use fewer points or times"),
        (kept, "quantiles", "use fewer points or replications"),
    ):
        if (values := grid.size * policies * size) > MOST_VALUES:
            raise ValueError(
                f"{subject} would need {values:,} numbers, and the limit is {MOST_VALUES:,}; "
                f"{remedy}"
            )
    return Tally.empty(grid.size, policies, times, arms, kept)


def _summary(
    grid: Grid,
    tally: Tally,
    settings: dict[str, Any],
    times: np.ndarray,
    quantiles: np.ndarray | None,
) -> xr.Dataset:
    regret, error, paired_error, pulls, p_best = (
        array.swapaxes(0, 1)
        for array in (
            tally.regret,
            tally.standard_error(tally.regret_squares),
            tally.standard_error(tally.difference_squares),
            tally.pulls,
            tally.p_best,
        )
    )
    result = results.dataset(
        grid, regret[..., -1], error[..., -1], pulls, p_best, paired_error, settings
    )
    if len(times):
        result.coords["time"] = times
        result["regret_curve"] = results.labelled(grid, regret[..., : len(times)], "time")
        result["regret_curve_se"] = results.labelled(grid, error[..., : len(times)], "time")
    if quantiles is not None:
        kept = tally.kept[..., : settings["replications"]]
        values = np.quantile(kept, quantiles, axis=-1, overwrite_input=True)
        result.coords["quantile"] = quantiles
        result["regret_quantile"] = results.labelled(grid, values.T, "quantile")
    return result
