"""`minimax`: the game against nature, solved between a lower and an upper bound."""

import dataclasses
import warnings

import xarray as xr
from numpy.typing import ArrayLike

from jaxbandit.bandits import ParameterSet, check_fixed, check_set
from jaxbandit.games import on_gaps, on_rates
from jaxbandit.model.policy import Policy
from jaxbandit.model.regret import regret_unit
from jaxbandit.model.schedule import Schedule
from jaxbandit.risk.evaluator import Exact
from jaxbandit.risk.search import Search, SearchProblem
from jaxbandit.utils import checks
from jaxbandit.utils.placement import from_the_cpu
from jaxbandit.utils.progress import progress_bar

# The solvers see regret on a grid, and the true worst case is higher by up to about this share.
_BETWEEN_POINTS = 1.2e-4

_SOLVERS = {"bernoulli": on_rates.solve, "gaussian": on_gaps.solve}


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


@from_the_cpu
def minimax(
    over: ParameterSet, *, horizon: int, batch_size: ArrayLike = 1, tolerance: float | None = None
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
    check_fixed(over.example, "minimax")
    schedule = Schedule.of(horizon, batch_size)
    if over.family not in _SOLVERS:
        raise ValueError(
            f"minimax needs Bernoulli or Gaussian arms, got {over.family.title()} arms"
        )
    if over.arms != 2:
        raise ValueError(f"minimax needs two arms, got {over.arms}")
    if over.family == "gaussian" and over.low is not None:
        raise ValueError("minimax on Gaussian arms bounds only the gap; leave out low and high")
    if tolerance is None:
        # The recursions are good to 3e-4. The game on rates has N^4 states, so it must stop sooner.
        growth = max(1, schedule.horizon / 25) ** 2 if over.family == "bernoulli" else 1
        tolerance = 3e-4 * growth
    return solved(over, schedule, checks.real("tolerance", tolerance, checks.POSITIVE))


def solved(over: ParameterSet, schedule: Schedule, tolerance: float) -> Minimax:
    solve = _SOLVERS[over.family]
    on_grid = max(tolerance - _BETWEEN_POINTS, tolerance / 2)
    with progress_bar("solving") as meter:
        with meter.part(0.85):
            lower, policy, prior = solve(over, schedule, on_grid)
        with meter.part(0.15):
            upper = Search(SearchProblem(policy, over, schedule), Exact()).peak().regret
    # Where the bounds meet, rounding could put them the wrong way round.
    lower = min(lower, upper) if lower < upper * (1 + 1e-4) else lower
    unit = regret_unit(over.sd, schedule.horizon)
    if not (converged := bool(upper <= lower * (1 + tolerance))):
        warnings.warn(
            f"minimax stopped with its bounds {upper / lower - 1:.2g} apart, relatively, which is "
            f"over the tolerance of {tolerance:.2g}; both bounds still hold",
            stacklevel=4,
        )
    scaled = lower / unit, upper / unit
    return Minimax(lower, upper, *scaled, policy, prior.rename("weight"), converged)
