"""Arms that pay counts."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxbandit.bandits.bandit import LARGEST, Bandit
from jaxbandit.bandits.luck import Luck
from jaxbandit.bandits.rewards import Demand, Drawn, Rewards, static
from jaxbandit.bandits.summed import Summed
from jaxbandit.numerics import samplers
from jaxbandit.numerics.gammas import Gammas
from jaxbandit.numerics.precision import TINY, AnyArray
from jaxbandit.utils import checks


class Poisson(Bandit):
    """Arms that pay Poisson counts with these `means`.

    Policies are told the sd at the mean of all rewards so far, since the true sd would give the
    means away.
    """

    family = "poisson"
    valid_means = checks.Range(0, LARGEST)
    takes_sd = False
    prior_sample = 0, 1
    valid_prior = checks.POSITIVE, checks.POSITIVE

    def __init__(self, means: ArrayLike) -> None:
        super().__init__(means)
        self.sd = np.full(self.arms, self.means.max() ** 0.5 or 1.0)

    def rewards(self, means: np.ndarray, demand: Demand) -> Rewards:
        # Each way of drawing is left out if no mean can need it.
        low, high = (
            (0, np.inf) if self.variation and self.variation.function else self.extreme_means
        )
        is_one_item = demand.single or demand.squares
        small, large = low < samplers.SMALL_POISSON, high >= samplers.SMALL_POISSON
        return _Counts.of(means, demand, bool(small), bool(large or not is_one_item))

    @staticmethod
    def told_sd(totals: Array, outcomes: Array, sd: Array) -> Array:
        # With half an event added, it is never zero.
        return jnp.full_like(sd, jnp.sqrt((totals.sum() + 0.5) / jnp.maximum(outcomes, 1)))

    @staticmethod
    def variance(mean: Array, sd: AnyArray) -> Array:
        return mean

    @staticmethod
    def divergence(mean: Array, other: Array, sd: Array) -> Array:
        rise = other - mean
        return rise - mean * jnp.log1p(rise / (mean + TINY))

    @staticmethod
    def upper_bound(mean: Array, radius: Array, sd: Array) -> Array:
        """One step of Halley's method, which leaves the rise within 1e-4 of its value."""
        rise = jnp.sqrt(radius * (2 * mean + radius / 9)) + 2 / 3 * radius
        excess = rise - mean * jnp.log1p(rise / (mean + TINY)) - radius
        return mean + (rise - excess * (mean + rise) / (rise - excess * mean / (2 * rise)))

    @staticmethod
    def posterior_scores(counts: Array, totals: Array, sd: Array, normals: Array) -> Array:
        """Draws from Gamma(1 + s) / n, the posterior under a flat prior."""
        return (totals + 1) / counts * jnp.exp(samplers.log_gamma_ratio(totals + 1, normals))

    posterior_quantile = posterior_scores

    @staticmethod
    def conjugate_scores(
        prior: tuple[Array, Array], counts: Array, totals: Array, sd: Array, gammas: Gammas
    ) -> Array:
        """For a Gamma prior on the mean, with this shape and rate."""
        return gammas.log(prior[0] + totals, prior[1] + counts)


class _Counts(Summed):
    small: bool = static()
    large: bool = static()

    def one(self, luck: Luck) -> Array:
        return samplers.poisson(luck.word, self.means, self.small, self.large)

    def batch(self, luck: Luck, items: Array) -> Drawn:
        return (samplers.poisson(luck.word, items * self.means, self.small, self.large),)
