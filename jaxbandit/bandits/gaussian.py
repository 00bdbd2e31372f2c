"""Arms with normal rewards of known sd."""

import dataclasses
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxbandit.bandits.bandit import Bandit
from jaxbandit.bandits.luck import Luck
from jaxbandit.bandits.parameter_set import ParameterSet
from jaxbandit.bandits.rewards import Demand, Drawn, Ledger, Rewards
from jaxbandit.bandits.summed import Summed
from jaxbandit.numerics import samplers
from jaxbandit.numerics.gammas import Gammas
from jaxbandit.numerics.precision import AnyArray
from jaxbandit.utils import checks


class Gaussian(Bandit):
    """Arms with normal rewards. `sd` is one number, or one per arm."""

    family = "gaussian"
    shiftable = True
    valid_prior = checks.FINITE, checks.POSITIVE

    @classmethod
    def gaps(cls, gaps: ArrayLike, sd: ArrayLike = 1.0) -> Self:
        """Two arms with means (gap, 0): the first is better by each gap."""
        gaps = checks.vector("gaps", gaps)
        return cls([0, 0], sd).with_means(np.stack([gaps, 0 * gaps], axis=-1), {"gap": gaps})

    @classmethod
    def within(  # type: ignore[override]
        cls,
        max_gap: float,
        sd: ArrayLike = 1.0,
        arms: int = 2,
        low: float | None = None,
        high: float | None = None,
    ) -> ParameterSet:
        """All bandits whose means differ by at most `max_gap`.

        `low` and `high` bound the means. A policy that is not shift-invariant needs them.
        """
        if (low is None) != (high is None):
            raise ValueError(f"low and high go together, got low={low} and high={high}")
        if low is not None:
            return super().within(low, high, arms, checks.real("max_gap", max_gap), sd=sd)
        example = cls(np.zeros(checks.whole("arms", arms, low=2)), sd)
        return ParameterSet.checked(example, max_gap, None, None)

    def rewards(self, means: np.ndarray, demand: Demand) -> Rewards:
        if demand.drifts or demand.squares:
            return _Normals.of(means, demand, self.sd)
        return _Noise(means, np.broadcast_to(self.sd, means.shape))

    @staticmethod
    def variance(mean: Array, sd: Array) -> Array:
        return sd**2

    @staticmethod
    def divergence(mean: Array, other: Array, sd: Array) -> Array:
        return (other - mean) ** 2 / (2 * sd**2)

    @staticmethod
    def upper_bound(mean: Array, radius: Array, sd: Array) -> Array:
        return mean + sd * jnp.sqrt(2 * radius)

    @staticmethod
    def posterior_scores(counts: Array, totals: Array, sd: Array, normals: Array) -> Array:
        """Draws from N(m, sd^2 / n), the posterior under a flat prior."""
        n = counts.astype(jnp.float32)
        return totals / n + sd * normals * lax.rsqrt(n)

    posterior_quantile = posterior_scores

    @staticmethod
    def conjugate_scores(
        prior: tuple[Array, Array], counts: Array, totals: Array, sd: Array, gammas: Gammas
    ) -> Array:
        """For a normal prior with this mean and sd."""
        worth = (sd / prior[1]) ** 2
        n = counts + worth
        return (totals + worth * prior[0]) / n + sd * gammas.normal * lax.rsqrt(n)


class _Normals(Summed):
    sd: Float[AnyArray, "*points arms"]

    def one(self, luck: Luck) -> Array:
        return self.means + self.sd * samplers.normal(luck.word)

    @property
    def loops_over_items(self) -> bool:
        return False

    def batch(self, luck: Luck, items: Array) -> Drawn:
        n = items.astype(jnp.float32)
        total = n * self.means + self.sd * jnp.sqrt(n) * samplers.normal(luck.word)
        if not self.squares:
            return (total,)
        # The squared deviations from the batch's mean are independent of it, and chi-square.
        spread = jnp.where(items > 1, Gammas.of(luck.keys[:, 0])((n - 1) / 2, rate=0.5), 0)
        return total, total * total / n + self.sd**2 * spread


class _Noise(Rewards):
    """For fixed means only the noise is summed, which float32 holds at any horizon."""

    means: Float[AnyArray, "*points arms"]
    sd: Float[AnyArray, "*points arms"]

    def at(self, means: AnyArray) -> Self:
        return dataclasses.replace(self, means=means)

    @property
    def draws_by_arm(self) -> bool:
        return False

    def draw(self, luck: Luck, items: Array) -> Array:
        return samplers.normal(luck.word) * jnp.sqrt(items.astype(jnp.float32))

    def nothing(self, lanes: int) -> Array:
        return jnp.zeros(lanes, jnp.float32)

    def empty(self, arms: int, lanes: int) -> Ledger:
        return jnp.zeros((arms, lanes), jnp.int32), jnp.zeros((arms, lanes), jnp.float32)

    def read(self, ledger: Ledger) -> tuple[Array, Array]:
        counts, noise = ledger
        return counts, counts.astype(jnp.float32) * self.means + self.sd * noise
