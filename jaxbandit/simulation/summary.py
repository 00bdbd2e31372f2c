"""From a finished job's running statistics to its Dataset."""

import warnings
from typing import Any

import numpy as np
import xarray as xr

from jaxbandit.model import results
from jaxbandit.simulation.job import Job
from jaxbandit.simulation.rare_losses import StandardErrors
from jaxbandit.simulation.running_stats import RunningStats

_WHOLE = "counts", "pulls", "leader", "stopped_at"


def summarised(job: Job, stats: RunningStats, errors: StandardErrors, backend: str) -> xr.Dataset:
    sweep, request, count = job.sweep, job.request, int(stats.replications[0])
    averaged = [name for name, statistic in job.statistics.items() if statistic.is_averaged]
    summaries = {name: errors.summary(stats, name) for name in averaged}
    attributes = {"method": "simulate", "replications": count, "seed": request.seed}
    attributes |= _precision(job, summaries, count) | {"backend": backend}
    result = results.dataset(sweep, summaries, attributes)
    if request.times is not None:
        result.coords["time"] = request.times
    for name, statistic in job.statistics.items():
        if (kept := stats.moments[name].kept) is None:
            continue
        kept, dims = kept[..., :count], statistic.axes
        if name in request.keep:
            values = (
                kept.astype(np.int32) if name in _WHOLE and name not in request.statistics else kept
            )
            result[f"kept_{name}"] = results.labelled(sweep, values, *dims, "replication")
        if name in results.QUANTILE_NAMES and request.quantiles is not None:
            spare = name not in request.keep
            values = np.quantile(kept, request.quantiles, axis=-1, overwrite_input=spare)
            result.coords["quantile"] = request.quantiles
            values = np.moveaxis(values, 0, 2)
            result[results.QUANTILE_NAMES[name]] = results.labelled(
                sweep, values, "quantile", *dims
            )
    return result


def _precision(job: Job, summaries: dict[str, results.Summary], count: int) -> dict[str, Any]:
    """The attributes of a run to a precision. It warns of a target that was missed."""
    targets, missed = job.request.targets, False
    for name, target in targets.items():
        if not (reached := summaries[name].se.max()) <= target:
            missed = True
            warnings.warn(
                f"target_se={target:g} was not reached: after {count:,} replications, which is "
                f"the cap, {name}_se is {reached:.3g}",
                stacklevel=6,
            )
    if not targets:
        return {}
    shown = targets["regret"] if targets.keys() == {"regret"} else str(dict(targets))
    # A number, because netCDF has no booleans.
    return {"target_se": shown, "target_se_reached": int(not missed)}
