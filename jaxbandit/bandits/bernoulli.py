"""Arms that pay 0 or 1."""

import dataclasses
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import UInt32
from numpy.typing import ArrayLike

from jaxbandit.bandits.bandit import Bandit
from jaxbandit.bandits.luck import Luck
from jaxbandit.bandits.rewards import Demand, Ledger, Rewards, static
from jaxbandit.numerics import samplers
from jaxbandit.numerics.beta_quantiles import quantile_odds
from jaxbandit.numerics.gammas import Betas, Gammas
from jaxbandit.numerics.precision import TINY, AnyArray
from jaxbandit.utils import checks

_TOP = np.uint32(2**32 - 1)
# From the start below, two steps reach float32's precision.
_NEWTON_STEPS = 2


class Bernoulli(Bandit):
    """Arms that pay 1 with probability `means`, and otherwise 0.

    Policies are told an sd of 1/2, the largest possible.
    """

    family = "bernoulli"
    valid_means = checks.PROBABILITY
    binary, takes_sd, reward_range = True, False, (0, 1)
    posterior_normals, prior_sample = 2, (2, 1)
    valid_prior = checks.POSITIVE, checks.POSITIVE

    def __init__(self, means: ArrayLike) -> None:
        super().__init__(means, sd=0.5)

    def rewards(self, means: np.ndarray, demand: Demand) -> Rewards:
        if not demand.single:
            return _BatchedTrials(samplers.Rate.of(means))
        return _SingleTrials(
            _thresholds(means), demand.horizon < 2**15, demand.drifts or demand.is_kept
        )

    def largest_sd(self, low: float | None, high: float | None) -> np.ndarray:
        return np.sqrt(np.full(self.arms, self.variance(np.clip(0.5, low, high), self.sd)))

    @staticmethod
    def variance(mean: Array, sd: AnyArray) -> Array:
        return mean * (1 - mean)

    @staticmethod
    def pooled_variances(counts: Array, totals: Array, sd: Array) -> Array:
        """p (1 - p) at the pooled rate, with half a success and half a failure added."""
        successes = totals.sum()
        failures = counts.sum() - successes
        items = counts.astype(jnp.float32).sum() + 1
        return jnp.full(len(counts), (successes + 0.5) * (failures + 0.5) / items**2)

    @staticmethod
    def divergence(mean: Array, other: Array, sd: Array) -> Array:
        # In terms of the rise, because two logarithms of ratios near 1 cancel to noise in float32.
        p, rise = mean, other - mean
        divergence = -p * jnp.log1p(rise / (p + TINY)) - (1 - p) * jnp.log1p(-rise / (1 - p))
        return jnp.where(other != mean, divergence, 0)

    @staticmethod
    def upper_bound(mean: Array, radius: Array, sd: Array) -> Array:
        """Newton's method in y = -ln((1 - q) / (1 - p)), where the divergence is nearly linear."""
        p, rest = mean, jnp.maximum(1 - mean, 1e-7)
        y = (radius + jnp.sqrt(radius * (radius / 4 + 2 * p * rest)) - radius / 2 * rest) / rest
        for _ in range(_NEWTON_STEPS):
            rise = -rest * jnp.expm1(-y)
            excess = rest * y - p * jnp.log1p(rise / (p + TINY)) - radius
            y -= excess * (p + rise) / (rise + TINY)
        return p - (1 - p) * jnp.expm1(-y)

    @staticmethod
    def posterior_scores(counts: Array, totals: Array, sd: Array, normals: Array) -> Array:
        """The odds of draws from Beta(1 + s, 1 + n - s), which keep their precision near 1."""
        wins, losses = _wins_and_losses(counts, totals, (1, 1))
        up, down = normals[: len(counts)], normals[len(counts) :]
        log_ratio = samplers.log_gamma_ratio(wins, up) - samplers.log_gamma_ratio(losses, down)
        return wins / losses * jnp.exp(log_ratio)

    @staticmethod
    def posterior_quantile(counts: Array, totals: Array, sd: Array, z: Array) -> Array:
        return quantile_odds(*_wins_and_losses(counts, totals, (1, 1)), z)

    @staticmethod
    def conjugate_scores(
        prior: tuple[Array, Array], counts: Array, totals: Array, sd: Array, gammas: Gammas
    ) -> Array:
        """For a Beta prior."""
        return Betas.of(gammas).log_odds(*_wins_and_losses(counts, totals, prior))


def _wins_and_losses(
    counts: Array, totals: Array, prior: tuple[AnyArray, AnyArray]
) -> tuple[Array, Array]:
    return totals.astype(jnp.float32) + prior[0], (counts - totals).astype(jnp.float32) + prior[1]


def _thresholds(means: AnyArray) -> AnyArray:
    if isinstance(means, np.ndarray):
        return np.minimum(np.round(means * 2**32), _TOP).astype(np.uint32)
    # By way of int32, to which every CPU converts whole vectors.
    half = (jnp.minimum(means, 1 - 2.0**-24) * 2.0**31).astype(jnp.int32).astype(jnp.uint32)
    return jnp.where(means < 1, half << 1, _TOP)


class _SingleTrials(Rewards):
    """One item at a time: a word below the arm's threshold is a success.

    Attributes:
        packed: A horizon below 2^15 lets an arm's count and total share a word, which saves a pass.
        draws_outcome: A draw is 0 or 1. Otherwise it is the word, which serves for any arm.
    """

    threshold: UInt32[AnyArray, "*points arms"]
    packed: bool = static()
    draws_outcome: bool = static()

    def at(self, means: AnyArray) -> Self:
        return dataclasses.replace(self, threshold=_thresholds(means))

    @property
    def draws_by_arm(self) -> bool:
        return self.draws_outcome

    def draw(self, luck: Luck, items: Array) -> Array:
        word = jnp.minimum(luck.word, _TOP - 1)  # So that a rate of 1 always pays.
        return (word < self.threshold).astype(jnp.uint8) if self.draws_outcome else word

    def nothing(self, lanes: int) -> Array:
        return jnp.zeros(lanes, jnp.uint8) if self.draws_outcome else jnp.full(lanes, _TOP)

    def empty(self, arms: int, lanes: int) -> Ledger:
        return super().empty(arms, lanes)[: 1 if self.packed else 2]

    def entry(self, items: Array, drawn: Array) -> tuple[Array, ...]:
        won = drawn > 0 if self.draws_outcome else drawn < self.threshold
        if self.packed:
            return (jnp.where(won, items + 2**16, items),)
        return items, won.astype(jnp.int32)

    def read(self, ledger: Ledger) -> tuple[Array, Array]:
        return (ledger[0] & 0xFFFF, ledger[0] >> 16) if self.packed else super().read(ledger)


class _BatchedTrials(Rewards):
    """A batch's successes, drawn in one go."""

    rate: samplers.Rate

    def at(self, means: AnyArray) -> Self:
        return type(self)(samplers.Rate.of(means))

    def draw(self, luck: Luck, items: Array) -> Array:
        return samplers.binomial(luck.word, items, self.rate)
