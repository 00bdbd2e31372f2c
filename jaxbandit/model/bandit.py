"""Bandits: a reward family with one vector of means, or a labelled grid of them."""

from typing import Any, ClassVar, Self

import numpy as np

from jaxbandit.model.parameter_set import ParameterSet
from jaxbandit.model.seen import FAMILIES
from jaxbandit.utils import checks


class Bandit:
    """Arms whose `means` have shape [..., arms]; the leading axes are a grid.

    Attributes:
        sd: One per arm; 1/2 for Bernoulli arms.
        axes: The name and labels of each leading axis.
    """

    family: ClassVar[str]
    valid_means: ClassVar[checks.Range]

    def __init__(self, means: Any, sd: Any) -> None:
        checks.one_of(f"{type(self).__name__}'s family", getattr(self, "family", None), FAMILIES)
        self.means = checks.reals("means", means, self.valid_means)
        if self.means.ndim == 0 or self.means.shape[-1] < 2:
            raise ValueError(f"means must have at least two arms on its last axis, got {means!r}")
        self.sd = _sd_per_arm(sd, self.arms)
        sizes = self.means.shape[:-1]
        names = ["point"] if len(sizes) == 1 else [f"point_{i + 1}" for i in range(len(sizes))]
        self.axes = {name: np.arange(size) for name, size in zip(names, sizes, strict=True)}

    @property
    def arms(self) -> int:
        return self.means.shape[-1]

    @property
    def points(self) -> np.ndarray:
        """The means as [points, arms]."""
        return self.means.reshape(-1, self.arms)

    @classmethod
    def grid(cls, mean_1: Any, mean_2: Any, **options: Any) -> Self:
        """Two arms at every pair of these means; `Gaussian.grid` also takes `sd`."""
        first = checks.vector("mean_1", mean_1, cls.valid_means)
        second = checks.vector("mean_2", mean_2, cls.valid_means)
        checks.values_fit("the grid", 2 * len(first) * len(second), "use fewer means")
        bandit = cls(np.stack(np.meshgrid(first, second, indexing="ij"), axis=-1), **options)
        bandit.axes = {"mean_1": first, "mean_2": second}
        return bandit

    def __repr__(self) -> str:
        shown = f"<{len(self.points)} points>" if self.axes else self.means.tolist()
        sd = f", sd={self.sd.tolist()}" if self.family == "gaussian" else ""
        return f"{type(self).__name__}({shown}{sd})"


class Bernoulli(Bandit):
    """Arms that pay 1 with probability `means`, and otherwise 0."""

    family = "bernoulli"
    valid_means = checks.PROBABILITY

    def __init__(self, means: Any) -> None:
        super().__init__(means, sd=0.5)

    @staticmethod
    def within(
        low: float = 0.0, high: float = 1.0, arms: int = 2, max_gap: float | None = None
    ) -> ParameterSet:
        """All bandits with rates from `low` to `high` that differ by at most `max_gap`."""
        return ParameterSet.checked(
            "bernoulli",
            _sd_per_arm(0.5, arms),
            1.0 if max_gap is None else max_gap,
            checks.real("low", low, checks.PROBABILITY),
            checks.real("high", high, checks.PROBABILITY),
        )


class Gaussian(Bandit):
    """Arms with normal rewards. `sd` is one number, or one per arm."""

    family = "gaussian"
    valid_means = checks.FINITE

    def __init__(self, means: Any, sd: Any = 1.0) -> None:
        super().__init__(means, sd)

    @classmethod
    def gaps(cls, gaps: Any, sd: Any = 1.0) -> Self:
        """Two arms with means (gap, 0): the first is better by each gap."""
        gaps = checks.vector("gaps", gaps)
        bandit = cls(np.stack([gaps, np.zeros_like(gaps)], axis=-1), sd)
        bandit.axes = {"gap": gaps}
        return bandit

    @staticmethod
    def within(
        max_gap: float,
        sd: Any = 1.0,
        arms: int = 2,
        low: float | None = None,
        high: float | None = None,
    ) -> ParameterSet:
        """All bandits whose means differ by at most `max_gap`.

        `low` and `high` bound the means. A policy that is not shift-invariant needs them.
        """
        if (low is None) != (high is None):
            raise ValueError(f"low and high go together, got low={low} and high={high}")
        limits = () if low is None else (checks.real("low", low), checks.real("high", high))
        return ParameterSet.checked("gaussian", _sd_per_arm(sd, arms), max_gap, *limits)


def check_bandit(bandit: Any) -> None:
    if isinstance(bandit, ParameterSet):
        raise TypeError("bandit must be given means; for a set, use worst_case or risk_curve")
    if not isinstance(bandit, Bandit):
        raise TypeError(f"bandit must be Bernoulli(means) or Gaussian(means), got {bandit!r}")
    checks.one_of(f"{type(bandit).__name__}'s family", bandit.family, FAMILIES)


def of_family(family: str, means: Any, sd: Any) -> Bandit:
    checks.one_of("family", family, FAMILIES)
    return Bernoulli(means) if family == "bernoulli" else Gaussian(means, sd)


def sd_of(family: str, sd: Any, arms: int) -> np.ndarray:
    """Each arm's sd, from a user's `family` and `sd`, whose default is 1."""
    if family == "bernoulli" and not np.isin(sd, [0.5, 1]).all():
        raise ValueError(f'sd={sd!r} needs family="gaussian"')
    return of_family(family, np.zeros(arms), sd).sd


def _sd_per_arm(sd: Any, arms: int) -> np.ndarray:
    arms = checks.whole("arms", arms, low=2)
    values = checks.vector("sd", sd, checks.POSITIVE)
    if len(values) not in (1, arms):
        raise ValueError(f"sd must be one number or one for each of {arms} arms, got {sd!r}")
    # Variances and their products with the horizon must stay within float32.
    return checks.reals("sd", np.broadcast_to(values, arms), checks.Range(1e-12, 1e12))
