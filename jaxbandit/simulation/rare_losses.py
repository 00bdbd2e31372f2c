"""Standard errors that allow for a loss too rare to have shown in the replications.

A policy that commits, or locks in, may lose the whole horizon once in a million runs. Until that
has happened several times the sample variance is far too small, and often zero. So imagined
replications are added to the variance, though not to the mean: each stays on the worst arm for as
long as the policy can. Their part of the error falls as 1 / n, and the sample's as 1 / sqrt(n).
"""

import numpy as np

from jaxbandit.model.policy import defines
from jaxbandit.model.results import Summary
from jaxbandit.simulation.job import Job
from jaxbandit.simulation.running_stats import RunningStats

# The worst case is a loss that should have shown 4 sqrt(k) times and never did. It puts the truth
# over four errors away: with k = 1 imagined replication in 1.8% of runs, and with two in 0.4%.
_IMAGINED = 2


class StandardErrors:
    """The errors of a job's statistics; NaN for a single replication."""

    def __init__(self, job: Job) -> None:
        self._statistics, points = job.statistics, np.arange(job.sweep.size)
        self._lapses = np.stack(
            [_longest_lapse(job, each, points) for each in job.policies], axis=1
        )

    def summary(self, stats: RunningStats, name: str) -> Summary:
        moments, imagined = stats.moments[name], self._imagined_squares(stats, name)
        paired = moments.pair_squares
        if paired is not None:  # Either policy of a pair may be the unlucky one.
            paired = stats.standard_error(paired + imagined[:, :, None] + imagined[:, None])
            same = np.arange(paired.shape[1])
            paired[:, same, same] *= 0
        error = stats.standard_error(moments.squares + imagined)
        return Summary(tuple(self._statistics[name].axes), moments.mean, error, paired)

    def replications_for(self, stats: RunningStats, name: str, target: float) -> float:
        """How many it should take for every error of a statistic to fall to `target`."""
        squares, imagined = stats.moments[name].squares, self._imagined_squares(stats, name)
        # The root of variance / n + imagined / n^2 = target^2.
        half = squares / stats.replications[0] / 2
        roots = (half + np.hypot(half, np.sqrt(imagined) * target)) / target / target
        return float(np.fmax.reduce(roots, axis=None))

    def _imagined_squares(self, stats: RunningStats, name: str) -> np.ndarray:
        statistic, mean = self._statistics[name], stats.moments[name].mean
        if statistic.largest is None:
            return np.zeros_like(mean)
        # A policy that nearly always locks in on the wrong arm has a rare gain instead.
        deviation = np.maximum(statistic.largest - mean, mean)
        if statistic.span is not None:
            lapses = self._lapses.reshape(*self._lapses.shape, *[1] * len(statistic.shape))
            deviation = np.minimum(deviation, statistic.largest * lapses / statistic.span)
        return _IMAGINED * deviation**2


def _longest_lapse(job: Job, index: int, points: np.ndarray) -> np.ndarray:
    """By point, the items that a policy may spend on a wrong arm.

    It cannot leave within a step, nor before that step's outcome has shown.
    """
    policy, problem = job.sweep.policy_at(index, points), job.bound(index, 0).problem
    horizon = job.sweep.schedule.horizon
    step = horizon if defines(policy, "schedule") else np.max(job.sweep.schedule.batch_size)
    with np.errstate(divide="ignore"):
        recovery = policy.recovery_time(problem, job.sweep.means(points))
    return np.broadcast_to(
        np.minimum(np.add(int(step) + job.sweep.bandit.delay, recovery), horizon), len(points)
    )
