"""Standard errors that allow for a loss too rare to have shown in the replications.

A policy that commits, or locks in, may lose the whole horizon once in a million runs. Until that
has happened several times the sample variance is far too small, and often zero. So imagined
replications are added to the variance, though not to the mean: each stays on the worst arm for as
long as the policy can. Their part of the error falls as 1 / n, and the sample's as 1 / sqrt(n).
"""

import numpy as np

from jaxbandit.model.policy import defines
from jaxbandit.simulation.job import Job
from jaxbandit.simulation.running_stats import RunningStats

# The worst case is a loss that should have shown 4 sqrt(k) times and never did. It puts the truth
# over four errors away: with k = 1 imagined replication in 1.8% of runs, and with two in 0.4%.
_IMAGINED = 2


class StandardErrors:
    """The errors of a job's statistics; NaN for a single replication."""

    def __init__(self, job: Job) -> None:
        points = np.arange(job.sweep.size)
        largest_gap = job.sweep.gaps(points).max(axis=-1)[:, None, None]
        lapses = np.stack([_longest_lapse(job, policy, points) for policy in job.policies], axis=1)
        self._most_regret = largest_gap * job.times
        self._lapse_regret = largest_gap * lapses[..., None]

    def of_regret(self, stats: RunningStats) -> np.ndarray:
        """[points, policies, times]."""
        return stats.standard_error(stats.regret_squares + self._imagined_squares(stats))

    def of_differences(self, stats: RunningStats) -> np.ndarray:
        """[points, policies, policies]. Either policy of a pair may be the unlucky one."""
        each = self._imagined_squares(stats)[..., -1]
        either = (each[:, :, None] + each[:, None, :]) * (1 - np.eye(each.shape[1]))
        return stats.standard_error(stats.difference_squares + either)

    def replications_for(self, stats: RunningStats, target: float) -> float:
        """How many it should take for every error at the horizon to fall to `target`."""
        variance = stats.regret_squares[..., -1] / stats.replications[:, None]
        imagined = self._imagined_squares(stats)[..., -1]
        # The root of variance / n + imagined / n^2 = target^2.
        half = variance / 2
        return float((half + np.hypot(half, np.sqrt(imagined) * target)).max()) / target / target

    def _imagined_squares(self, stats: RunningStats) -> np.ndarray:
        # A policy that nearly always locks in on the wrong arm has a rare gain instead.
        room = np.maximum(self._most_regret - stats.regret, stats.regret)
        return _IMAGINED * np.minimum(self._lapse_regret, room) ** 2


def _longest_lapse(job: Job, index: int, points: np.ndarray) -> np.ndarray:
    """By point, the items that a policy may spend on a wrong arm: it cannot leave within a step."""
    policy, problem = job.sweep.policy_at(index, points), job.bound(index, 0).problem
    horizon = job.sweep.schedule.horizon
    step = horizon if defines(policy, "schedule") else np.max(job.sweep.schedule.batch_size)
    with np.errstate(divide="ignore"):
        recovery = policy.recovery_time(problem, job.sweep.means(points))
    return np.broadcast_to(np.minimum(step + recovery, horizon), len(points))
