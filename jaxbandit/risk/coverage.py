"""The bandits that a search over a parameter set can reach.

Each has one best arm, some rivals a gap below it, and any other arms as low as the set allows.
That covers every two-armed bandit. A position is (pattern, level, ln gap), where the level places
the best arm from its lowest possible mean (0) to its highest (1).
"""

import math

import jax
import numpy as np

from jaxbandit.bandits import Axes, Bandit, ParameterSet, check_set
from jaxbandit.model.policy import Policy, is_built_in
from jaxbandit.model.sweep import following


class Coverage:
    """The positions that a search of a set tries for one policy, and the bandit at each.

    Attributes:
        has_level: Whether the policy's regret can depend on the level.
        limits: The least and greatest level and ln gap.
        distinct_share: The share of the patterns that is left without mirror images.
    """

    def __init__(self, over: ParameterSet, policy: Policy, horizon: int) -> None:
        check_set(over)
        self.over = over
        self.has_level = (
            not over.distribution.shiftable
            or not policy.shift_invariant
            or bool(following(policy) and over.low is not None)
        )
        if self.has_level and over.low is None:
            raise ValueError(
                f"{type(policy).__name__} is not shift-invariant, "
                f"so {over.distribution.__name__}.within needs low and high"
            )
        noise = over.largest_sd.min()
        # Regret is at most gap x N, which below this gap is under half of any policy's worst.
        smallest = min(0.25 * noise * math.sqrt(over.arms / 2 / horizon), over.max_gap / 4)
        self.limits = np.array([[0, math.log(smallest)], [1, math.log(over.max_gap)]])
        # A policy may tell the arms apart by their order or by their sd.
        arms = over.arms
        bests = dict.fromkeys([0, arms - 1, int(over.sd.argmin()), int(over.sd.argmax())])
        fewer = sorted({1, (arms - 1) // 2} - {0, arms - 1})
        patterns = [(best, arms - 1) for best in bests] + [(0, n) for n in fewer]
        if _treats_arms_alike(policy) and np.ptp(over.sd) == 0:
            self._patterns = np.array([each for each in patterns if each[0] == 0])
        else:
            self._patterns = np.array(patterns)
        self.distinct_share = len(self._patterns) / len(patterns)

    def lattice(self, levels: int, gaps_per_octave: int) -> np.ndarray:
        """Positions [patterns, levels, gaps, 3]. Gaps are on a log scale, for peaks near N^-1/2."""
        low, high = self.limits[:, 1]
        axes = (
            np.arange(len(self._patterns)),
            np.linspace(0, 1, levels if self.has_level else 1),
            np.linspace(low, high, 1 + math.ceil(gaps_per_octave * (high - low) / math.log(2))),
        )
        return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)

    def gaps(self, positions: np.ndarray) -> np.ndarray:
        log_gap = positions[..., 2]
        return np.where(log_gap >= self.limits[1, 1], self.over.max_gap, np.exp(log_gap))

    def bandit(self, positions: np.ndarray, axes: Axes | None = None) -> Bandit:
        over = self.over
        pattern, level = positions[..., :1], positions[..., 1:2]
        gap = self.gaps(positions)[..., None]
        best, floor = gap, -np.inf
        if over.low is not None and over.high is not None:
            # Levels crowd towards the ends, where a rate's variance changes fastest.
            rise = np.sin(np.pi / 2 * level) ** 2 * (over.high - over.low - gap)
            best, floor = np.minimum(over.low + gap + rise, over.high), over.low
        leader, rivals = np.moveaxis(self._patterns[pattern.astype(int)], -1, 0)
        place = (np.arange(over.arms) - leader) % over.arms
        below = np.where(place == 0, 0, np.where(place <= rivals, gap, over.max_gap))
        return over.bandit(np.maximum(best - below, floor), axes)


def _treats_arms_alike(policy: Policy) -> bool:
    """The package's own rules do, unless a table, a prior or a function tells them otherwise."""
    is_plain = not following(policy) and not any(map(np.ndim, jax.tree.leaves(policy)))
    return is_built_in(policy) and is_plain
