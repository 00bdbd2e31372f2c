"""The labelled result that every evaluator returns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import xarray as xr
from jaxtyping import Float, Shaped

import jaxbandit
from jaxbandit.bandits import Bandit
from jaxbandit.model.regret import regret_unit
from jaxbandit.model.sweep import Sweep
from jaxbandit.utils import checks

#: The statistics that have quantiles, and the variable that holds each one's.
QUANTILE_NAMES = {"regret": "regret_quantile", "regret_curve": "regret_quantile_curve"}


class Summary(NamedTuple):
    """A statistic's mean and standard error; `dims` names the axes of one value of it.

    Attributes:
        difference_se: That of its paired difference between policies, if those are reported.
    """

    dims: tuple[str, ...]
    mean: Float[np.ndarray, "points policies *dims"]
    se: Float[np.ndarray, "points policies *dims"]
    difference_se: Float[np.ndarray, "points policies policies *dims"] | None


def difference_name(statistic: str) -> str:
    return "difference" if statistic == "regret" else f"{statistic}_difference"


def labelled(
    sweep: Sweep, values: Shaped[np.ndarray, "points policies *dims"], *dims: str
) -> xr.Variable:
    """An array with the sweep's dimensions, and `policy` if there is a dict of them."""
    shaped = values.swapaxes(0, 1).reshape(values.shape[1], *sweep.shape, *values.shape[2:])
    variable = xr.Variable(("policy", *sweep.axes, *dims), shaped)
    return variable if sweep.labels else variable[0]


def dataset(
    sweep: Sweep, summaries: Mapping[str, Summary], attributes: Mapping[str, Any]
) -> xr.Dataset:
    bandit, schedule = sweep.bandit, sweep.schedule
    unit, regret = regret_unit(bandit.sd, schedule.horizon), summaries["regret"]
    scaled = Summary((), regret.mean / unit, regret.se / unit, None)
    variables: dict[str, xr.Variable] = {}
    for name, summary in {"regret": regret, "scaled_regret": scaled, **summaries}.items():
        variables |= _variables(sweep, name, summary)
    labels = {"policy": sweep.labels, "versus": sweep.labels} if sweep.labels else {}
    means = (*bandit.axes, "arm"), bandit.means
    return xr.Dataset(
        variables,
        coords={**sweep.axes, "arm": np.arange(bandit.arms), "means": means, **labels},
        attrs={
            "policies": "; ".join(map(repr, sweep.policies)),
            "family": bandit.family,
            **_described(bandit),
            "horizon": schedule.horizon,
            "batch_size": sweep.batch_size_run(),
            **{name: _for_netcdf(value) for name, value in attributes.items()},
            "jaxbandit_version": jaxbandit.__version__,
            "jax_version": jax.__version__,
        },
    )


def _described(bandit: Bandit) -> dict[str, Any]:
    """The attributes that only some bandits have."""
    variation = bandit.variation
    attributes = {
        "sd": None if bandit.binary else bandit.sd,
        "prior": variation.source if variation and variation.is_prior else None,
        "periods": bandit.periods if bandit.periods > 1 else None,
        "delay": bandit.delay or None,
    }
    return {name: value for name, value in attributes.items() if value is not None}


def _variables(sweep: Sweep, name: str, summary: Summary) -> dict[str, xr.Variable]:
    dims, mean, se, difference_se = summary
    variables = {name: labelled(sweep, mean, *dims), f"{name}_se": labelled(sweep, se, *dims)}
    if difference_se is not None:
        name, difference = difference_name(name), mean[:, :, None] - mean[:, None]
        variables[name] = labelled(sweep, difference, "versus", *dims)
        variables[f"{name}_se"] = labelled(sweep, difference_se, "versus", *dims)
    return variables


def _for_netcdf(value: Any) -> Any:
    """Classic netCDF has no 64-bit integers."""
    return str(value) if isinstance(value, int) and value > checks.LARGEST_COUNT else value
