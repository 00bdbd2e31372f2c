"""Running statistics of a job in float64. Their size does not depend on the replications."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class RunningStats(NamedTuple):
    """Means and summed squared deviations. Every array has the points first.

    Attributes:
        regret, regret_squares: [points, policies, times].
        difference_squares: [points, policies, policies], of paired differences at the horizon.
        pulls: [points, policies, arms].
        p_best: [points, policies].
        kept: [points, policies, replications]: final regrets, where quantiles need them.
    """

    replications: np.ndarray
    regret: np.ndarray
    regret_squares: np.ndarray
    difference_squares: np.ndarray
    pulls: np.ndarray
    p_best: np.ndarray
    kept: np.ndarray

    @classmethod
    def empty(cls, points: int, policies: int, times: int, arms: int, kept: int) -> "RunningStats":
        trailing = (times,), (times,), (policies,), (arms,), (), (kept,)
        return cls(np.zeros(points), *(np.zeros((points, policies, *last)) for last in trailing))

    @classmethod
    def of(
        cls, gaps: np.ndarray, counts: Sequence[np.ndarray], on_best: Sequence[np.ndarray]
    ) -> "RunningStats":
        """From each policy's [points, times, arms, replications] and [points, replications]."""
        regret = np.stack([np.einsum("pk,ptkr->ptr", gaps, each) for each in counts], axis=1)
        mean = regret.mean(axis=-1)
        deviation = regret - mean[..., None]
        final = deviation[:, :, -1]
        differences = np.zeros((*final.shape[:2], len(counts)))
        for policy in range(1, len(counts)):
            differences[:, policy, :policy] = _squares(final[:, policy, None] - final[:, :policy])
        return cls(
            np.full(len(gaps), float(regret.shape[-1])),
            mean,
            _squares(deviation),
            differences + differences.swapaxes(1, 2),
            np.stack([each[:, -1].mean(axis=-1) for each in counts], axis=1),
            np.stack([each.mean(axis=-1) for each in on_best], axis=1),
            regret[:, :, -1],
        )

    def add(self, other: "RunningStats", points: slice = slice(None), first: int = 0) -> None:
        """Merge in other replications of `points`, numbered from `first` (Chan's update)."""
        mine = RunningStats(*(array[points] for array in self))
        share = other.replications / np.maximum(mine.replications + other.replications, 1)
        weight = (mine.replications * share)[:, None, None]
        shift = other.regret - mine.regret
        paired_shift = shift[:, :, None, -1] - shift[:, None, :, -1]
        mine.regret_squares[...] += other.regret_squares + weight * shift**2
        mine.difference_squares[...] += other.difference_squares + weight * paired_shift**2
        mine.regret[...] += share[:, None, None] * shift
        mine.pulls[...] += share[:, None, None] * (other.pulls - mine.pulls)
        mine.p_best[...] += share[:, None] * (other.p_best - mine.p_best)
        mine.replications[...] += other.replications
        if self.kept.size:
            mine.kept[..., first : first + other.kept.shape[-1]] += other.kept

    def with_room_for(self, replications: int) -> "RunningStats":
        """This stats, able to keep so many replications if it keeps any."""
        more = max(0, replications - self.kept.shape[-1]) if self.kept.size else 0
        return self._replace(kept=np.pad(self.kept, ((0, 0), (0, 0), (0, more)))) if more else self

    def standard_error(self, squares: np.ndarray) -> np.ndarray:
        """NaN for a single replication."""
        n = self.replications[:, None, None]
        return np.sqrt(squares / np.where(n > 1, n * (n - 1), np.nan))


def _squares(values: np.ndarray) -> np.ndarray:
    return np.einsum("...r,...r->...", values, values)
