"""`exact`: regret with no Monte Carlo noise, in the layout of `simulate`."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from jaxbandit.bandits import Bandit, check_fixed
from jaxbandit.model import results
from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Policies, Sweep, following
from jaxbandit.recursion.recursions import Expectations, NotExactError, Recursion, recursion_for
from jaxbandit.utils.placement import from_the_cpu
from jaxbandit.utils.progress import progress_bar

Recursions = Callable[[BoundPolicy], Recursion]
Passes = list[tuple[Recursion, int]]


@from_the_cpu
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
    summaries, plan = {}, vetted(sweep, recursions)
    for name, mean in _expectations(sweep, recursions, plan)._asdict().items():
        pairs = sweep.size, len(sweep.policies), *mean.shape[1:]
        paired = np.zeros(pairs) if sweep.has_room_for_pairs(mean.shape[2:]) else None
        dims = ("arm",) * (mean.ndim - 2)
        summaries[name] = results.Summary(dims, mean, np.zeros_like(mean), paired)
    largest = max((recursion for recursion, _ in plan), key=lambda recursion: recursion.work)
    attributes = {"method": "exact", "backend": largest.device.platform}
    return results.dataset(sweep, summaries, attributes)


def expectations(sweep: Sweep, recursions: Recursions) -> Expectations:
    """Arrays [points, policies, ...]."""
    return _expectations(sweep, recursions, vetted(sweep, recursions))


def _expectations(sweep: Sweep, recursions: Recursions, plan: Passes) -> Expectations:
    whole = Expectations(*(np.empty((sweep.size, len(plan), *last)) for last in ((), (2,), ())))
    with progress_bar("evaluating", sum(first.work * count for first, count in plan)) as meter:
        for index, (first, count) in enumerate(plan):
            own = sweep.own(index, np.arange(sweep.size))
            for points in np.unique(own).reshape(count, -1):
                recursion = recursions(sweep.bound(index, int(points[0]))) if points[0] else first
                with meter.timed_part(first.work, recursion.seconds):
                    parts = recursion.expectations(sweep.means(points))
                for array, part in zip(whole, parts, strict=True):
                    array[points, index] = part
            for array in whole:
                array[:, index] = array[own, index]
    return whole


def vetted(sweep: Sweep, recursions: Recursions) -> Passes:
    """Each policy's first recursion and its passes. Any that is refused is so before all work."""
    check_fixed(sweep.bandit, "exact evaluation", NotExactError)
    plan = [(recursions(sweep.bound(i, 0)), passes(sweep, i)) for i in range(len(sweep.policies))]
    for recursion, count in plan:
        recursion.check_work(count)
    return plan


def passes(sweep: Sweep, index: int) -> int:
    """One pass serves all the bandit's points, unless the policy's knowledge follows them."""
    each = 1 if following(sweep.policies[index]) else len(sweep.bandit.points)
    return sweep.own_size(index) // each
