"""What a person knows before a staged experiment."""

import dataclasses
import math

import numpy as np

from jaxbandit.bandits import Bandit, Bernoulli, Gaussian, ParameterSet
from jaxbandit.planning.names import plain
from jaxbandit.utils import checks

# Results may hold twice the planned items, which must fit an int32.
MOST_ITEMS = 1_000_000_000
# A plan for this many takes about a minute.
MOST_STAGES = 50


@dataclasses.dataclass(frozen=True)
class Experiment:
    """See `plan` for the fields."""

    items: int
    stages: int
    outcome: str
    max_gap: float
    arms: tuple[str, str]
    sd: float | None = None
    baseline: float | None = None

    def __post_init__(self) -> None:
        checks.one_of("outcome", self.outcome, ("binary", "normal"))
        if self.binary and self.sd is not None:
            raise ValueError(f"sd={self.sd} is for normal outcomes; a binary one has no sd to give")
        if not self.binary and self.baseline is not None:
            raise ValueError(f"baseline={self.baseline} is for binary outcomes")
        if not self.binary and self.sd is None:
            raise ValueError("a normal outcome needs sd, the standard deviation of one item")
        arms = tuple(str(name).strip() for name in self.arms)
        if isinstance(self.arms, str) or len(arms) != 2 or len({*map(plain, arms)} - {""}) != 2:
            raise ValueError(f"arms must be two different names, got {self.arms!r}")
        gaps = checks.Range(0, 1 if self.binary else math.inf, includes_low=False)
        vars(self).update(
            items=checks.whole("items", self.items, 10, MOST_ITEMS),
            stages=checks.whole("stages", self.stages, 2, MOST_STAGES),
            max_gap=checks.real("max_gap", self.max_gap, gaps),
            arms=arms,
            sd=None if self.sd is None else checks.real("sd", self.sd, checks.POSITIVE),
            baseline=self.baseline and checks.real("baseline", self.baseline, checks.PROBABILITY),
        )

    @property
    def binary(self) -> bool:
        return self.outcome == "binary"

    @property
    def possible(self) -> ParameterSet:
        """The bandits that the plan must cope with."""
        if self.sd is not None:
            return Gaussian.within(self.max_gap, self.sd)
        return Bernoulli.within(*self.rates, max_gap=self.max_gap)

    @property
    def largest_sd(self) -> float:
        return float(self.possible.largest_sd[0])

    @property
    def approximation(self) -> ParameterSet:
        """The Gaussian arms on which designs are tuned."""
        return Gaussian.within(self.max_gap, self.largest_sd)

    @property
    def scaled_gap(self) -> float:
        return self.max_gap * math.sqrt(self.items) / self.largest_sd

    @property
    def typical_rate(self) -> float:
        return 0.5 if self.baseline is None else self.baseline

    def typical(self, gaps: np.ndarray) -> Bandit:
        """The first arm better by each gap; rates lie around the typical one."""
        worse = 0 * gaps
        if self.binary:
            worse = np.clip(self.typical_rate - gaps / 2, 0, 1 - gaps)
        return self.possible.bandit(np.stack([worse + gaps, worse], axis=1), {"gap": gaps})

    @property
    def rates(self) -> tuple[float, float]:
        """The lowest and highest possible."""
        if self.baseline is None:
            return 0, 1
        return max(self.baseline - self.max_gap, 0), min(self.baseline + self.max_gap, 1)
