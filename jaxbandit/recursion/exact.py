"""`exact`: regret with no Monte Carlo noise, in the layout of `simulate`."""

from typing import Any

import numpy as np
import xarray as xr

from jaxbandit.model import results
from jaxbandit.model.bandit import Bandit
from jaxbandit.model.policy import Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Policies, Sweep, following
from jaxbandit.recursion.recursions import Recursion, recursion_for
from jaxbandit.utils.progress import progress_bar


def exact(policy: Policies, bandit: Bandit, *, horizon: int, batch_size: Any = 1) -> xr.Dataset:
    """Regret on two arms by recursion, with standard errors of zero.

    On Bernoulli arms it takes any policy with no noise or state of its own. On Gaussian arms the
    policy must also be shift-invariant, with one switch between the arms. Anything else, and any
    job too large, raises a ValueError that points to `simulate`.
    """
    sweep = Sweep(policy, bandit, Schedule.of(horizon, batch_size))
    spans = [points_per_pass(each, bandit) for each in sweep.policies]
    # Every policy is vetted before any is run.
    vetted = [
        recursion_for(sweep.bound(i, 0), runs=sweep.size // span) for i, span in enumerate(spans)
    ]
    passes = [
        (i, start, span) for i, span in enumerate(spans) for start in range(0, sweep.size, span)
    ]
    share, lead = np.empty((2, len(spans), sweep.size))
    with progress_bar("evaluating", len(passes) if len(passes) > 1 else None) as meter:
        for index, start, span in passes:
            points = np.arange(start, start + span)
            recursion = recursion_for(sweep.bound(index, start)) if start else vetted[index]
            share[index, points], lead[index, points] = checked_worse_arm(
                recursion, sweep.means(points)
            )
            meter.advance()

    means = sweep.means(np.arange(sweep.size))
    gap = means[:, 0] - means[:, 1]
    horizon = sweep.schedule.horizon
    first = horizon * np.where(gap < 0, share, 1 - share)
    return results.dataset(
        sweep,
        regret=np.abs(gap) * share * horizon,
        regret_se=np.zeros_like(share),
        pulls=np.stack([first, horizon - first], axis=-1),
        p_best=np.where(gap == 0, 1, 1 - lead),
        difference_se=np.zeros((*share.shape, len(spans))),
        settings={"method": "exact"},
    )


def points_per_pass(policy: Policy, bandit: Bandit) -> int:
    """A pass serves all the bandit's points, unless the policy's knowledge follows them."""
    return 1 if following(policy) else len(bandit.points)


def checked_worse_arm(recursion: Recursion, means: np.ndarray) -> np.ndarray:
    values = np.array(recursion.worse_arm(means), np.float64)
    if np.isnan(values).any():
        raise recursion.failure()
    return values.clip(0, 1)
