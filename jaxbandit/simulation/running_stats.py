"""Running means and variances in float64. Their size does not depend on the replications."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxbandit.simulation.outputs import Statistic

Points = slice | Int[np.ndarray, " points"]


class Moments(NamedTuple):
    """One statistic's mean, and the sum of its squared deviations from that.

    Attributes:
        pair_squares: The same sum for the difference between each two policies.
        kept: Every replication's value.
    """

    mean: Float[np.ndarray, "points policies *shape"]
    squares: Float[np.ndarray, "points policies *shape"]
    pair_squares: Float[np.ndarray, "points policies policies *shape"] | None
    kept: Float[np.ndarray, "points policies *shape replications"] | None

    @classmethod
    def empty(cls, statistic: Statistic, points: int, policies: int) -> "Moments":
        shape = points, policies, *statistic.shape
        pairs = np.zeros((points, policies, *shape[1:])) if statistic.is_paired else None
        kept = np.zeros((*shape, 0)) if statistic.is_kept else None
        return cls(np.zeros(shape), np.zeros(shape), pairs, kept)

    def add(self, other: "Moments", points: Points, share: np.ndarray, weight: np.ndarray) -> None:
        """Chan's update. `share` is the other's of the replications; `weight` is that x mine."""
        share, weight = (x.reshape(-1, *[1] * (self.mean.ndim - 1)) for x in (share, weight))
        shift = other.mean - self.mean[points]
        self.mean[points] += share * shift
        self.squares[points] += other.squares + weight * shift**2
        if self.pair_squares is not None:
            paired = weight[..., None] * (shift[:, :, None] - shift[:, None]) ** 2
            self.pair_squares[points] += other.pair_squares + paired


class RunningStats(NamedTuple):
    """The moments of every statistic of a job, and the replications so far at each point."""

    replications: Float[np.ndarray, " points"]
    moments: dict[str, Moments]

    @classmethod
    def empty(
        cls, statistics: Mapping[str, Statistic], points: int, policies: int
    ) -> "RunningStats":
        moments = {name: Moments.empty(each, points, policies) for name, each in statistics.items()}
        return cls(np.zeros(points), moments)

    def add(self, other: "RunningStats", points: Points = slice(None), first: int = 0) -> None:
        """Merge in other replications of `points`, numbered from `first`."""
        mine = self.replications[points]
        share = other.replications / np.maximum(mine + other.replications, 1)
        for name, moments in self.moments.items():
            with np.errstate(invalid="ignore"):
                moments.add(other.moments[name], points, share, mine * share)
            if moments.kept is not None and (kept := other.moments[name].kept) is not None:
                moments.kept[points, ..., first : first + kept.shape[-1]] += kept
        self.replications[points] += other.replications

    def make_room(self, replications: int) -> None:
        """Let the statistics that are kept hold this many."""
        for name, moments in self.moments.items():
            if (kept := moments.kept) is not None and kept.shape[-1] < replications:
                grown = np.zeros((*kept.shape[:-1], replications))
                grown[..., : kept.shape[-1]] = kept
                self.moments[name] = moments._replace(kept=grown)

    def by_name(self) -> dict[str, np.ndarray]:
        """Every array, named as `regret.mean`."""
        arrays = {"replications": self.replications}
        for name, moments in self.moments.items():
            arrays |= {
                f"{name}.{part}": x for part, x in moments._asdict().items() if x is not None
            }
        return arrays

    def with_arrays(self, arrays: Mapping[str, np.ndarray]) -> "RunningStats":
        """The reverse of `by_name`."""
        moments = {
            name: own._replace(
                **{
                    part: arrays[f"{name}.{part}"]
                    for part, x in own._asdict().items()
                    if x is not None
                }
            )
            for name, own in self.moments.items()
        }
        return RunningStats(arrays["replications"], moments)

    def standard_error(self, squares: np.ndarray) -> np.ndarray:
        """From summed squares with the points first; NaN for a single replication."""
        n = self.replications.reshape(-1, *[1] * (squares.ndim - 1))
        return np.sqrt(squares / np.where(n > 1, n * (n - 1), np.nan))
