"""Arms with normal rewards of known sd."""

from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxbandit.bandits.bandit import Bandit
from jaxbandit.bandits.parameter_set import ParameterSet
from jaxbandit.bandits.rewards import Ledger, Rewards, Words
from jaxbandit.numerics import samplers
from jaxbandit.numerics.precision import AnyArray
from jaxbandit.utils import checks


class Gaussian(Bandit):
    """Arms with normal rewards. `sd` is one number, or one per arm."""

    family = "gaussian"
    shiftable = True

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

    def rewards(self, means: np.ndarray, horizon: int, single: bool) -> Rewards:
        sd = np.broadcast_to(self.sd.astype(np.float32), means.shape)
        return _Normals(means.astype(np.float32), sd)

    @staticmethod
    def variance(mean: Array, sd: Array) -> Array:
        return sd**2

    @staticmethod
    def divergence(mean: Array, larger: Array, sd: Array) -> Array:
        return (larger - mean) ** 2 / (2 * sd**2)

    @staticmethod
    def upper_bound(mean: Array, radius: Array, sd: Array) -> Array:
        return mean + sd * jnp.sqrt(2 * radius)

    @staticmethod
    def posterior_scores(counts: Array, totals: Array, sd: Array, normals: Array) -> Array:
        """Draws from N(m, sd^2 / n), the posterior under a flat prior."""
        n = counts.astype(jnp.float32)
        return totals / n + sd * normals * lax.rsqrt(n)


class _Normals(Rewards):
    """Only the noise is summed, because a float32 total would stop growing at 2^24."""

    means: Float[AnyArray, "*points arms"]
    sd: Float[AnyArray, "*points arms"]

    def draw(self, words: Words, items: Array) -> Array:
        return samplers.normal(words(0)[0]) * jnp.sqrt(items.astype(jnp.float32))

    def nothing(self, lanes: int) -> Array:
        return jnp.zeros(lanes, jnp.float32)

    def empty(self, arms: int, lanes: int) -> Ledger:
        return jnp.zeros((arms, lanes), jnp.int32), jnp.zeros((arms, lanes), jnp.float32)

    def read(self, ledger: Ledger) -> tuple[Array, Array]:
        counts, noise = ledger
        return counts, counts.astype(jnp.float32) * self.means + self.sd * noise
