"""`simulate`: from a user's arguments to a labelled result."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from jaxbandit.bandits import Bandit
from jaxbandit.model.end import End
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Policies, Sweep
from jaxbandit.simulation import trajectories as replay
from jaxbandit.simulation.job import Job
from jaxbandit.simulation.request import Request
from jaxbandit.simulation.runner import Runner
from jaxbandit.simulation.summary import summarised
from jaxbandit.utils.files import PathLike
from jaxbandit.utils.placement import from_the_cpu


@from_the_cpu
def simulate(
    policy: Policies,
    bandit: Bandit,
    *,
    horizon: int,
    batch_size: ArrayLike = 1,
    replications: int | None = None,
    seed: int = 0,
    times: ArrayLike | None = None,
    quantiles: ArrayLike | None = None,
    trajectories: int = 0,
    statistics: Mapping[str, Callable[[End], Any]] | None = None,
    keep: Sequence[str] | str = (),
    target_se: float | Mapping[str, float] | None = None,
    checkpoint: PathLike | None = None,
    trust_checkpoint: bool = False,
) -> xr.Dataset:
    """Estimate regret by simulation, on all cores and devices.

    Args:
        policy: A policy, or a dict of them, which then share their random draws.
        bandit: One vector of means, or a grid.
        horizon: The number of items.
        batch_size: The items per step, or a list of sizes that sum to the horizon.
        replications: 10,000 by default. With `target_se` it is the cap, 1e8 by default.
        seed: The same seed gives the same replications.
        times: Item counts at which to record the curves, or how many, evenly spaced.
        quantiles: Levels from 0 to 1 at which to record `regret_quantile`.
        trajectories: How many replications to record step by step.
        statistics: Functions of one replication's `End`, by name. The result gets the mean of
            each, and its standard error as `<name>_se`.
        keep: Fields of `End`, or statistics, to keep for every replication as `kept_<name>`.
        target_se: Replicate until `regret_se` is at most this everywhere; or a dict of targets by
            statistic. If the cap comes first, there is a warning and the attribute
            `target_se_reached` is 0.
        checkpoint: A file that keeps the progress. The same call resumes from it.
        trust_checkpoint: Resume even if your own code cannot be matched with the file's.

    Returns:
        `regret`, `scaled_regret`, `pulls` and `p_best`, with standard errors. For a dict of
        policies it also has paired differences: `difference` for regret, and `<name>_difference`.
    """
    sweep = Sweep(policy, bandit, Schedule.of(horizon, batch_size))
    options = {
        "replications": replications,
        "seed": seed,
        "times": times,
        "quantiles": quantiles,
        "trajectories": trajectories,
        "statistics": statistics,
        "keep": keep,
        "target_se": target_se,
        "checkpoint": checkpoint,
        "trust_checkpoint": trust_checkpoint,
    }
    return dataset(sweep, Request.checked(sweep.schedule.horizon, options))


def dataset(sweep: Sweep, request: Request) -> xr.Dataset:
    job = Job(sweep, request)
    replay.check_size(job)
    runner = Runner(job)
    result = summarised(job, runner.run(), runner.errors, runner.devices[0].platform)
    return result.assign(replay.trajectories(job)) if request.trajectories else result


def regret(sweep: Sweep, request: Request) -> tuple[np.ndarray, np.ndarray]:
    """Only the regret and its standard error, as [points, policies]."""
    runner = Runner(Job(sweep, request))
    summary = runner.errors.summary(runner.run(), "regret")
    return summary.mean, summary.se
