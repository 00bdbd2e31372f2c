"""Arms whose rewards are resampled from data."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from jax import Array
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from jaxbandit.bandits.bandit import LARGEST, Bandit
from jaxbandit.bandits.gaussian import Gaussian
from jaxbandit.bandits.luck import Luck
from jaxbandit.bandits.rewards import Demand, Rewards
from jaxbandit.bandits.summed import Summed
from jaxbandit.numerics import samplers
from jaxbandit.numerics.precision import AnyArray
from jaxbandit.utils import checks

_VALID_REWARD = checks.Range(-LARGEST, LARGEST)


class Empirical(Bandit):
    """Arms whose rewards are drawn with replacement from a sample of each, such as revenues.

    Policies are told each sample's sd. At other means, as from `Empirical(samples).prior(source)`,
    each sample is shifted to its arm's mean.

    Args:
        samples: A list or a dict with one sample for each arm; their lengths may differ.
        normal: Let policies that need a model of the rewards, such as `Thompson`, take them for
            normal. Otherwise those are refused.
    """

    family = "empirical"
    takes_sd = False
    reward_range: Any = 0, 1  # Bounded; each instance has the range of its own data.

    def __init__(self, samples: Iterable[ArrayLike], normal: bool = False) -> None:
        arms = _checked(samples)
        sd = np.array([each.std() * (np.ptp(each) > 0) for each in arms])
        super().__init__([each.mean() for each in arms], np.where(sd > 0, sd, sd.max() or 1))
        values, self.normal = np.concatenate(arms), bool(normal)
        self.reward_range = values.min(), values.max() + (np.ptp(values) == 0)
        # A model of normal rewards lets their common level stay out of float32.
        level = self.means.max() * self.normal
        self._own_means, self.lengths = self.means - level, np.array(list(map(len, arms)))
        self.pool = (values - level).astype(np.float32)

    @property
    def distribution(self) -> Any:
        return Gaussian if self.normal else type(self)

    def rewards(self, means: np.ndarray, demand: Demand) -> Rewards:
        starts = self.lengths.cumsum() - self.lengths
        return _Resampled.of(means, demand, self._own_means, starts, self.lengths)

    @staticmethod
    def variance(mean: Array, sd: Array) -> Array:
        return sd**2

    def advice(self, lacking: list[str]) -> str:
        helps = lacking and all(getattr(Gaussian, name) for name in lacking)
        return "; normal=True (--family gaussian) lets it take them for normal" if helps else ""

    @classmethod
    def example(cls, arms: int, sd: ArrayLike = 1.0) -> Self:
        return cls(0.5 + np.outer(Gaussian.example(arms, sd).sd, [-1, 1]))

    @classmethod
    def _at(cls, means: np.ndarray, options: dict[str, Any]) -> Self:
        raise ValueError(
            "Empirical needs its samples first, so it has no grid or set of its own; "
            "write Empirical(samples).prior(...), .over_time(...) or .with_means(...)"
        )

    def __repr__(self) -> str:
        return f"Empirical(<{' + '.join(map(str, self.lengths))} values>){self._variation_shown()}"


class _Resampled(Summed):
    """An arm's sample lies at `start` in the pool, and has the mean `own_mean`."""

    own_mean: Float[AnyArray, "*points arms"]
    start: Int[AnyArray, "*points arms"]
    length: Int[AnyArray, "*points arms"]

    _error_growth = 1.5

    def one(self, luck: Luck) -> Array:
        assert luck.pool is not None
        place = self.start + samplers.below(luck.word, self.length)
        return luck.pool.at[place].get(mode="clip") + (self.means - self.own_mean)


def _checked(samples: Any) -> list[np.ndarray]:
    if isinstance(samples, Mapping) or hasattr(samples, "columns"):  # A DataFrame's are its arms.
        samples = [samples[name] for name in samples]
    if not isinstance(samples, Iterable) or isinstance(samples, str):
        raise TypeError(f"samples must be a list with one sample for each arm, got {samples!r}")
    arms = [
        checks.reals(f"the sample of arm {arm}", each, _VALID_REWARD)
        for arm, each in enumerate(samples)
    ]
    if len(arms) < 2 or any(each.ndim != 1 for each in arms):
        shapes = ", ".join(str(each.shape) for each in arms[:3])
        raise ValueError(
            f"samples must hold a 1-D sample for each of two or more arms, got shapes {shapes}"
        )
    checks.values_fit("the samples", sum(map(len, arms)), "use a random part of them")
    return arms
