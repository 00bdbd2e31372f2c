"""`simulate`: from a user's arguments to a labelled result."""

import warnings
from typing import Any

import jax
import numpy as np
import xarray as xr

from jaxbandit.model import results
from jaxbandit.model.bandit import Bandit
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Policies, Sweep
from jaxbandit.simulation import cluster, identity
from jaxbandit.simulation import trajectories as replay
from jaxbandit.simulation.checkpoints import Checkpoint, JobProgress
from jaxbandit.simulation.job import Job
from jaxbandit.simulation.layout import Layout
from jaxbandit.simulation.rare_losses import StandardErrors
from jaxbandit.simulation.runner import Runner
from jaxbandit.simulation.running_stats import RunningStats
from jaxbandit.utils import checks
from jaxbandit.utils.files import PathLike

DEFAULT_REPLICATIONS = 10_000
DEFAULT_CAP = 100_000_000
MOST_REPLICATIONS = 2_000_000_000
MOST_TIMES = 10_000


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
        times: Item counts at which to record `regret_curve`, or how many, evenly spaced.
        quantiles: Levels from 0 to 1 at which to record `regret_quantile`.
        trajectories: How many replications to record step by step.
        target_se: Replicate until `regret_se` is at most this everywhere. If the cap comes
            first, there is a warning and the attribute `target_se_reached` is 0.
        checkpoint: A file that keeps the progress. The same call resumes from it.
        trust_checkpoint: Resume even if your own policy's code cannot be matched with the file's.

    Returns:
        `regret` and `scaled_regret` with standard errors, `pulls` and `p_best`; for a dict of
        policies also their paired `difference` and `difference_se`.
    """
    sweep = Sweep(policy, bandit, Schedule.of(horizon, batch_size))
    seed = checks.seed(seed)
    request = _request(sweep, replications, target_se, keeps=quantiles is not None)
    first_round = request.most if target_se is None else min(request.most, DEFAULT_REPLICATIONS)
    if quantiles is not None:
        quantiles = checks.vector("quantiles", quantiles, checks.PROBABILITY)
    trajectories = checks.whole("trajectories", trajectories, low=0, high=first_round)
    curve_times = _times(times, sweep.schedule.horizon)
    recorded = np.union1d(curve_times, [sweep.schedule.horizon])
    sweep.check_result_size(len(recorded))
    job = Job(sweep, recorded, seed)
    replay.check_size(job, trajectories)

    errors = StandardErrors(job)
    store = None if checkpoint is None else Checkpoint(checkpoint, job, request, trust_checkpoint)
    progress = _start(job, request, first_round, store)
    stats = Runner(job, progress, store).run(request, errors)

    settings = {"method": "simulate", "replications": progress.round.stop, "seed": seed}
    result = _summary(job, stats, errors, settings, curve_times, quantiles)
    if request.target_se is not None:
        _report_precision(result, request.target_se)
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


def _request(sweep: Sweep, replications: Any, target_se: Any, keeps: bool) -> identity.Request:
    each = keeps * sweep.size * len(sweep.policies)
    if target_se is None:
        most = checked_replications(replications)
    else:
        target_se = checks.real("target_se", target_se, checks.POSITIVE)
        room = max(DEFAULT_REPLICATIONS, checks.MOST_VALUES // each) if keeps else MOST_REPLICATIONS
        most = min(checked_replications(replications, DEFAULT_CAP), room)
    checks.values_fit("quantiles", each * most, "use fewer points or replications")
    return identity.Request(most, target_se, keeps)


def _start(
    job: Job, request: identity.Request, first_round: int, store: Checkpoint | None
) -> JobProgress:
    """The progress to go on from, in a layout that all processes share."""
    sweep, times, arms = job.sweep, len(job.times), job.sweep.bandit.arms
    if shared := jax.process_count() > 1:
        cluster.end_on_sigterm()
        cluster.check_same(identity.arguments_of(job, request))
    layout = Layout.of(cluster.common_hardware(), sweep.group, first_round, arms, job.steps, times)
    stats = RunningStats.empty(
        sweep.size, len(sweep.policies), times, arms, request.keeps * first_round
    )
    progress = JobProgress(layout, stats, range(first_round))
    if store:
        progress = store.open(progress)
        if shared:
            cluster.check_same({"checkpoints' layouts": str(progress.layout)})
    return progress


def _report_precision(result: xr.Dataset, target_se: float) -> None:
    reached = float(result.regret_se.max())
    # A number, because netCDF has no booleans.
    result.attrs |= {"target_se": target_se, "target_se_reached": int(reached <= target_se)}
    if not reached <= target_se:
        warnings.warn(
            f"target_se={target_se:g} was not reached: at the cap of "
            f"{result.attrs['replications']:,} replications, regret_se is {reached:.3g}",
            stacklevel=3,
        )


def _summary(
    job: Job,
    stats: RunningStats,
    errors: StandardErrors,
    settings: dict[str, Any],
    times: np.ndarray,
    quantiles: np.ndarray | None,
) -> xr.Dataset:
    sweep = job.sweep
    regret, error, paired_error, pulls, p_best = (
        array.swapaxes(0, 1)
        for array in (
            stats.regret,
            errors.of_regret(stats),
            errors.of_differences(stats),
            stats.pulls,
            stats.p_best,
        )
    )
    result = results.dataset(
        sweep, regret[..., -1], error[..., -1], pulls, p_best, paired_error, settings
    )
    if len(times):
        result.coords["time"] = times
        result["regret_curve"] = results.labelled(sweep, regret[..., : len(times)], "time")
        result["regret_curve_se"] = results.labelled(sweep, error[..., : len(times)], "time")
    if quantiles is not None:
        kept = stats.kept[..., : settings["replications"]]
        values = np.quantile(kept, quantiles, axis=-1, overwrite_input=True)
        result.coords["quantile"] = quantiles
        result["regret_quantile"] = results.labelled(sweep, values.T, "quantile")
    return result
