"""Parameter sets, the papers' Theta: the bandits over which a worst case is taken."""

import dataclasses
from typing import Any

import numpy as np

from jaxbandit.model.seen import FAMILIES
from jaxbandit.utils import checks


@dataclasses.dataclass(frozen=True, eq=False)
class ParameterSet:
    """Means from `low` to `high` that differ by at most `max_gap`.

    `Bernoulli.within` and `Gaussian.within` make one.
    """

    family: str
    sd: np.ndarray
    max_gap: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def checked(
        cls,
        family: str,
        sd: np.ndarray,
        max_gap: Any,
        low: float | None = None,
        high: float | None = None,
    ) -> "ParameterSet":
        max_gap = checks.real("max_gap", max_gap, checks.POSITIVE)
        if low is not None and high is not None:
            if low >= high:
                raise ValueError(f"low must be below high, got low={low:g} and high={high:g}")
            max_gap = min(max_gap, high - low)
        return cls(family, sd, max_gap, low, high)

    @property
    def arms(self) -> int:
        return len(self.sd)


def check_set(over: Any) -> None:
    if not isinstance(over, ParameterSet):
        raise TypeError(
            f"over must be a set from Bernoulli.within or Gaussian.within, got {over!r}"
        )
    checks.one_of("the set's family", over.family, FAMILIES)


def regret_unit(sd: np.ndarray, horizon: int) -> float:
    """sqrt(D N) with D the largest variance: regret divided by this is the scaled regret."""
    return float(sd.max() * np.sqrt(horizon))
