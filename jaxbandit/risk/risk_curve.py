"""`risk_curve`: policies side by side, each at its own worst means for every gap."""

import dataclasses
from typing import Any

import xarray as xr

from jaxbandit.model.parameter_set import ParameterSet
from jaxbandit.model.sweep import Policies, check_single, labelled_policies
from jaxbandit.risk.evaluate import by_method
from jaxbandit.risk.worst_case import Search, WorstCase
from jaxbandit.utils.progress import progress_bar


def risk_curve(
    policy: Policies,
    over: ParameterSet,
    *,
    horizon: int,
    batch_size: Any = 1,
    method: str = "auto",
    replications: int | None = None,
    seed: int = 0,
) -> xr.Dataset:
    """The largest regret in the set at each `gap` between the two best means, and over all gaps.

    It takes a policy or a dict of them, and the other arguments of `worst_case`.

    Returns:
        The variables of `simulate` along `gap`, at the `means` found for each policy; and the
        fields of `worst_case`, as `worst_regret`, `worst_means` and so on.
    """
    labels, policies = labelled_policies(policy)
    for each in policies:
        check_single(each, "risk_curve")
    # Every policy is vetted before any is run.
    searches = [Search(each, over, horizon, batch_size, replications, seed) for each in policies]
    with progress_bar("searching"):
        curves = [_curve(search, method) for search in searches]
    if labels is None:
        return curves[0]
    result = xr.concat(
        curves, "policy", data_vars="all", coords=["means"], combine_attrs="drop_conflicts"
    )
    result.attrs["policies"] = "; ".join(map(repr, policies))
    return result.assign_coords(policy=labels)


def _curve(search: Search, method: str) -> xr.Dataset:
    def combined(worst: WorstCase) -> xr.Dataset:
        figures = {f"worst_{name}": value for name, value in dataclasses.asdict(worst).items()}
        curve = search.along_gaps(exactly=worst.method == "exact")
        return curve.assign(figures | {"worst_means": ("arm", worst.means)})

    return by_method(
        method,
        search.prefers_exact,
        lambda: combined(search.exactly()),
        lambda: combined(search.by_simulation()),
    )
