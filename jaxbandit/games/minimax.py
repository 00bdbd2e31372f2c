"""`minimax`: the game against nature, solved between a lower and an upper bound."""

import dataclasses
import warnings
from typing import Any

import xarray as xr

from jaxbandit.games import on_gaps, on_rates
from jaxbandit.model.parameter_set import ParameterSet, check_set, regret_unit
from jaxbandit.model.policy import Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.risk.worst_case import worst_case
from jaxbandit.utils import checks

# The solvers see regret on a grid, and the true worst case is higher by up to about this share.
_BETWEEN_POINTS = 1.2e-4


@dataclasses.dataclass(frozen=True, eq=False)
class Minimax:
    """The minimax regret lies from `lower` to `upper`.

    Attributes:
        lower: The Bayes risk of `prior`, which no strategy's worst case can beat.
        upper: The worst case of `policy`.
        prior: The least favourable prior found: weights by `gap`, or by `mean_1` and `mean_2`.
        converged: Whether the bounds came within the tolerance. They hold either way.
    """

    lower: float
    upper: float
    scaled_lower: float
    scaled_upper: float
    policy: Policy
    prior: xr.DataArray = dataclasses.field(repr=False)
    converged: bool = True


def minimax(
    over: ParameterSet, *, horizon: int, batch_size: Any = 1, tolerance: float | None = None
) -> Minimax:
    """Find the two-armed strategy whose worst case over the set is least.

    On Gaussian arms the common mean is unbounded and the first two batches go to different arms.
    With unequal sizes, a strategy that opens otherwise may beat the lower bound. There can be up
    to 200 batches. Bernoulli arms go one item at a time, up to a horizon of 150.

    Args:
        tolerance: Stop when the bounds are this close, relatively. By default 3e-4; on Bernoulli
            arms it grows with the square of the horizon past 25, to 0.5% at 100.
    """
    check_set(over)
    schedule = Schedule.of(horizon, batch_size)
    if over.arms != 2:
        raise ValueError(f"minimax needs two arms, got {over.arms}")
    if over.family == "gaussian" and over.low is not None:
        raise ValueError("minimax on Gaussian arms bounds only the gap; leave out low and high")
    if tolerance is None:
        tolerance = 3e-4 * (max(1, schedule.horizon / 25) ** 2 if over.family == "bernoulli" else 1)
    tolerance = checks.real("tolerance", tolerance, checks.POSITIVE)
    solve = on_rates.solve if over.family == "bernoulli" else on_gaps.solve
    lower, policy, prior = solve(over, schedule, max(tolerance - _BETWEEN_POINTS, tolerance / 2))
    upper = worst_case(policy, over, horizon=horizon, method="exact").regret
    # Where the bounds meet, rounding could put them the wrong way round.
    lower = min(lower, upper) if lower < upper * (1 + 1e-4) else lower
    unit = regret_unit(over.sd, schedule.horizon)
    if not (converged := bool(upper <= lower * (1 + tolerance))):
        warnings.warn(
            f"minimax stopped with its bounds {upper / lower - 1:.2g} apart, relatively, which is "
            f"over the tolerance of {tolerance:.2g}; both bounds still hold",
            stacklevel=2,
        )
    scaled = lower / unit, upper / unit
    return Minimax(lower, upper, *scaled, policy, prior.rename("weight"), converged)
