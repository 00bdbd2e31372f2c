"""The labelled result that every evaluator returns."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import xarray as xr

import jaxbandit
from jaxbandit.model.parameter_set import regret_unit
from jaxbandit.model.sweep import Sweep
from jaxbandit.utils import checks


def labelled(sweep: Sweep, values: np.ndarray, *trailing: str) -> xr.Variable:
    """An array [policies, points, *trailing] with the grid's dimensions."""
    shaped = values.reshape(len(values), *sweep.shape, *values.shape[2:])
    variable = xr.Variable(("policy", *sweep.axes, *trailing), shaped)
    return variable if sweep.labels else variable[0]


def dataset(
    sweep: Sweep,
    regret: np.ndarray,
    regret_se: np.ndarray,
    pulls: np.ndarray,
    p_best: np.ndarray,
    difference_se: np.ndarray,
    settings: Mapping[str, Any],
) -> xr.Dataset:
    """Label arrays of shape [policies, points], with arms or policies last where they apply."""
    bandit, schedule = sweep.bandit, sweep.schedule
    unit = regret_unit(bandit.sd, schedule.horizon)
    result = xr.Dataset(
        {
            "regret": labelled(sweep, regret),
            "regret_se": labelled(sweep, regret_se),
            "scaled_regret": labelled(sweep, regret / unit),
            "scaled_regret_se": labelled(sweep, regret_se / unit),
            "pulls": labelled(sweep, pulls, "arm"),
            "p_best": labelled(sweep, p_best),
        },
        coords={
            **sweep.axes,
            "arm": np.arange(bandit.arms),
            "means": ((*bandit.axes, "arm"), bandit.means),
        },
        attrs={
            "policies": "; ".join(map(repr, sweep.policies)),
            "family": bandit.family,
            **({"sd": bandit.sd} if bandit.family == "gaussian" else {}),
            "horizon": schedule.horizon,
            "batch_size": sweep.batch_size_run(),
            # Classic netCDF has no 64-bit integers.
            **{
                name: str(value)
                if isinstance(value, int) and value > checks.LARGEST_COUNT
                else value
                for name, value in settings.items()
            },
            "backend": jax.default_backend(),
            "jaxbandit_version": jaxbandit.__version__,
            "jax_version": jax.__version__,
        },
    )
    if sweep.labels:
        result["difference"] = labelled(sweep, regret[..., None] - regret.T, "versus")
        result["difference_se"] = labelled(sweep, difference_se, "versus")
        result = result.assign_coords(policy=sweep.labels, versus=sweep.labels)
    return result
