"""Parameter sets, the papers' Theta: the bandits over which a worst case is taken."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float

from jaxbandit.utils import checks

if TYPE_CHECKING:
    from jaxbandit.bandits.bandit import Axes, Bandit


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ParameterSet:
    """Arms like those of `example`, with means from `low` to `high` and at most `max_gap` apart.

    A family's `within` makes one.
    """

    example: "Bandit"
    max_gap: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def checked(
        cls, example: "Bandit", max_gap: float | None, low: float | None, high: float | None
    ) -> "ParameterSet":
        if low is None or high is None:
            return cls(example, checks.real("max_gap", max_gap, checks.POSITIVE))
        if low >= high:
            raise ValueError(f"low must be below high, got low={low:g} and high={high:g}")
        gap = checks.real("max_gap", high - low if max_gap is None else max_gap, checks.POSITIVE)
        return cls(example, min(gap, high - low), low, high)

    @property
    def family(self) -> str:
        return self.example.family

    @property
    def distribution(self) -> "type[Bandit]":
        return self.example.distribution

    @property
    def arms(self) -> int:
        return self.example.arms

    @property
    def delay(self) -> int:
        return self.example.delay

    @property
    def sd(self) -> Float[np.ndarray, " arms"]:
        return self.example.sd

    @property
    def largest_sd(self) -> Float[np.ndarray, " arms"]:
        """The most that each arm's true sd can be within the set."""
        return self.example.largest_sd(self.low, self.high)

    def bandit(self, means: Float[np.ndarray, "... arms"], axes: "Axes | None" = None) -> "Bandit":
        return self.example.with_means(means, axes)

    def __repr__(self) -> str:
        names = "family", "sd", "max_gap", "low", "high", *["delay"] * (self.delay > 0)
        return f"ParameterSet({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


def check_set(over: object) -> None:
    if not isinstance(over, ParameterSet):
        raise TypeError(f"over must be a set, such as Bernoulli.within(), got {over!r}")
