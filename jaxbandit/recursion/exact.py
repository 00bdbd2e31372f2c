"""`exact`: regret with no Monte Carlo noise, in the layout of `simulate`."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from jaxbandit.bandits import Bandit
from jaxbandit.model import results
from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Policies, Sweep, following
from jaxbandit.recursion.recursions import Expectations, Recursion, recursion_for
from jaxbandit.utils.progress import progress_bar

Recursions = Callable[[BoundPolicy], Recursion]


def exact(
    policy: Policies, bandit: Bandit, *, horizon: int, batch_size: ArrayLike = 1
) -> xr.Dataset:
    """Regret on two arms by recursion, with standard errors of zero.

    On Bernoulli arms it takes any policy with no noise or state of its own. On Gaussian arms the
    policy must also be shift-invariant, with one switch between the arms. Anything else, and any
    job too large, raises a ValueError that points to `simulate`.
    """
    return dataset(Sweep(policy, bandit, Schedule.of(horizon, batch_size)), recursion_for)


def dataset(sweep: Sweep, recursions: Recursions) -> xr.Dataset:
    summaries = {}
    for name, mean in expectations(sweep, recursions)._asdict().items():
        pairs = sweep.size, len(sweep.policies), *mean.shape[1:]
        paired = np.zeros(pairs) if sweep.has_room_for_pairs(mean.shape[2:]) else None
        dims = ("arm",) * (mean.ndim - 2)
        summaries[name] = results.Summary(dims, mean, np.zeros_like(mean), paired)
    return results.dataset(sweep, summaries, {"method": "exact"})


def expectations(sweep: Sweep, recursions: Recursions) -> Expectations:
    """Arrays [points, policies, ...]."""
    plan = vetted(sweep, recursions)
    whole = Expectations(*(np.empty((sweep.size, len(plan), *last)) for last in ((), (2,), ())))
    total = sum(count for _, count in plan)
    with progress_bar("evaluating", total if total > 1 else None) as meter:
        for index, (first, count) in enumerate(plan):
            for points in np.arange(sweep.size).reshape(count, -1):
                recursion = recursions(sweep.bound(index, int(points[0]))) if points[0] else first
                parts = recursion.expectations(sweep.means(points))
                for array, part in zip(whole, parts, strict=True):
                    array[points, index] = part
                meter.advance()
    return whole


def vetted(sweep: Sweep, recursions: Recursions) -> list[tuple[Recursion, int]]:
    """Each policy's first recursion and its passes. Any that is refused is so before all work."""
    plan = [(recursions(sweep.bound(i, 0)), passes(sweep, i)) for i in range(len(sweep.policies))]
    for recursion, count in plan:
        recursion.check_work(count)
    return plan


def passes(sweep: Sweep, index: int) -> int:
    """One pass serves all the bandit's points, unless the policy's knowledge follows them."""
    return sweep.size // (1 if following(sweep.policies[index]) else len(sweep.bandit.points))
