"""Arms that pay waiting times."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxbandit.bandits.bandit import LARGEST, Bandit
from jaxbandit.bandits.luck import Luck
from jaxbandit.bandits.rewards import Demand, Drawn, Rewards
from jaxbandit.bandits.summed import Summed
from jaxbandit.numerics import samplers
from jaxbandit.numerics.gammas import Gammas
from jaxbandit.numerics.precision import TINY, AnyArray
from jaxbandit.utils import checks


class Exponential(Bandit):
    """Arms with exponential rewards of these `means`, which are one over the rates.

    Policies are told the sd at the mean of all rewards so far, since the true sd would give the
    means away.
    """

    family = "exponential"
    valid_means = checks.Range(0, LARGEST, includes_low=False)
    takes_sd = False
    valid_prior = checks.POSITIVE, checks.POSITIVE

    def __init__(self, means: ArrayLike) -> None:
        super().__init__(means)
        self.sd = np.full(self.arms, self.means.max())

    def rewards(self, means: np.ndarray, demand: Demand) -> Rewards:
        return _Waits.of(means, demand)

    @staticmethod
    def told_sd(totals: Array, outcomes: Array, sd: Array) -> Array:
        return jnp.full_like(sd, totals.sum() / jnp.maximum(outcomes, 1) + TINY)

    @staticmethod
    def variance(mean: Array, sd: AnyArray) -> Array:
        return mean**2

    @staticmethod
    def divergence(mean: Array, other: Array, sd: Array) -> Array:
        rise = other - mean
        return jnp.log1p(rise / (mean + TINY)) - rise / other

    @staticmethod
    def upper_bound(mean: Array, radius: Array, sd: Array) -> Array:
        """One step of Halley's method in y = ln(q / m), to within 1e-4 of its value.

        The divergence is y + exp(-y) - 1.
        """
        root = jnp.sqrt(2 * radius)
        y = radius + root / jnp.sqrt(1 + root * (2 / 3 + 0.6 * root))
        slope = -jnp.expm1(-y)
        excess = y - slope - radius
        return mean * jnp.exp(y - excess * slope / (slope * slope - excess * (1 - slope) / 2))

    @staticmethod
    def posterior_scores(counts: Array, totals: Array, sd: Array, normals: Array) -> Array:
        """Draws from s / Gamma(n), the mean's posterior under Jeffreys's prior."""
        n = counts.astype(jnp.float32)
        return totals / n * jnp.exp(-samplers.log_gamma_ratio(n, -normals))

    posterior_quantile = posterior_scores

    @staticmethod
    def conjugate_scores(
        prior: tuple[Array, Array], counts: Array, totals: Array, sd: Array, gammas: Gammas
    ) -> Array:
        """For a Gamma prior on one over the mean, with this shape and rate."""
        return -gammas.log(prior[0] + counts, prior[1] + totals)


class _Waits(Summed):
    def one(self, luck: Luck) -> Array:
        return self.means * samplers.exponential(luck.word)

    def batch(self, luck: Luck, items: Array) -> Drawn:
        n = items.astype(jnp.float32)
        return (n * self.means * jnp.exp(samplers.log_gamma_ratio(n, samplers.normal(luck.word))),)
