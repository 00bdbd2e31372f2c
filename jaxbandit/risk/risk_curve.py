"""`risk_curve`: policies side by side, each at its own worst means for every gap."""

import dataclasses

import xarray as xr
from numpy.typing import ArrayLike

from jaxbandit.bandits import ParameterSet
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Policies, check_single, labelled_policies
from jaxbandit.risk.search import Search, SearchProblem
from jaxbandit.risk.worst_case import worst_found
from jaxbandit.utils.placement import from_the_cpu
from jaxbandit.utils.progress import progress_bar


@from_the_cpu
def risk_curve(
    policy: Policies,
    over: ParameterSet,
    *,
    horizon: int,
    batch_size: ArrayLike = 1,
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
    problems = [SearchProblem(each, over, Schedule.of(horizon, batch_size)) for each in policies]
    simulations = [each.simulation(replications, seed) for each in problems]
    curves = []
    with progress_bar("searching", len(problems)) as meter:
        for problem, simulation in zip(problems, simulations, strict=True):
            with meter.part():
                curves.append(problem.searched(_curve, method, simulation))
    if labels is None:
        return curves[0]
    result = xr.concat(
        curves, "policy", data_vars="all", coords=["means"], combine_attrs="drop_conflicts"
    )
    result.attrs["policies"] = "; ".join(map(repr, policies))
    return result.assign_coords(policy=labels)


def _curve(search: Search) -> xr.Dataset:
    with progress_bar("searching") as meter:
        with meter.part(0.7):
            worst = worst_found(search)
        with meter.part(0.3):
            curve = search.along_gaps()
    figures = {f"worst_{name}": value for name, value in dataclasses.asdict(worst).items()}
    return curve.assign(figures | {"worst_means": ("arm", worst.means)})
