"""Arms that pay 0 or 1."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import UInt32
from numpy.typing import ArrayLike

from jaxbandit.bandits.bandit import Bandit
from jaxbandit.bandits.rewards import Ledger, Rewards, Words
from jaxbandit.numerics import samplers
from jaxbandit.numerics.precision import AnyArray
from jaxbandit.utils import checks

_TOP = np.uint32(2**32 - 1)
# It keeps 0 ln 0 at 0, and is lost in any mean that is not zero.
_TINY = 1e-30
# From the start below, two steps reach float32's precision.
_NEWTON_STEPS = 2


class Bernoulli(Bandit):
    """Arms that pay 1 with probability `means`, and otherwise 0.

    Policies are told an sd of 1/2, the largest possible.
    """

    family = "bernoulli"
    valid_means = checks.PROBABILITY
    binary = has_prior = True
    fixed_sd = 0.5
    posterior_normals = 2

    def __init__(self, means: ArrayLike) -> None:
        super().__init__(means)

    def rewards(self, means: np.ndarray, horizon: int, single: bool) -> Rewards:
        if not single:
            return _BatchedTrials(samplers.Rate.of(means))
        trials = _PackedTrials if horizon < 2**15 else _SingleTrials
        return trials(np.minimum(np.round(means * 2**32), _TOP).astype(np.uint32))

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
    def divergence(mean: Array, larger: Array, sd: Array) -> Array:
        # In terms of the rise, because two logarithms of ratios near 1 cancel to noise in float32.
        p, rise = mean, larger - mean
        divergence = -p * jnp.log1p(rise / (p + _TINY)) - (1 - p) * jnp.log1p(-rise / (1 - p))
        return jnp.where(larger > mean, divergence, 0)

    @staticmethod
    def upper_bound(mean: Array, radius: Array, sd: Array) -> Array:
        """Newton's method in y = -ln((1 - q) / (1 - p)), where the divergence is nearly linear."""
        p, rest = mean, jnp.maximum(1 - mean, 1e-7)
        y = (radius + jnp.sqrt(radius * (radius / 4 + 2 * p * rest)) - radius / 2 * rest) / rest
        for _ in range(_NEWTON_STEPS):
            rise = -rest * jnp.expm1(-y)
            excess = rest * y - p * jnp.log1p(rise / (p + _TINY)) - radius
            y -= excess * (p + rise) / (rise + _TINY)
        return p - (1 - p) * jnp.expm1(-y)

    @staticmethod
    def posterior_scores(counts: Array, totals: Array, sd: Array, normals: Array) -> Array:
        """The odds of draws from Beta(1 + s, 1 + n - s), which keep their precision near 1."""
        wins = totals.astype(jnp.float32) + 1
        losses = (counts - totals).astype(jnp.float32) + 1
        up, down = normals[: len(counts)], normals[len(counts) :]
        log_ratio = samplers.log_gamma_ratio(wins, up) - samplers.log_gamma_ratio(losses, down)
        return wins / losses * jnp.exp(log_ratio)


class _SingleTrials(Rewards):
    """One item at a time: a word below the arm's threshold is a success."""

    threshold: UInt32[AnyArray, "*points arms"]

    def draw(self, words: Words, items: Array) -> Array:
        return jnp.minimum(words(0)[0], _TOP - 1)  # So that a rate of 1 always pays.

    def nothing(self, lanes: int) -> Array:
        return jnp.full(lanes, _TOP)

    def entry(self, items: Array, drawn: Array) -> tuple[Array, ...]:
        return items, (drawn < self.threshold).astype(jnp.int32)


class _PackedTrials(_SingleTrials):
    """A horizon below 2^15 lets an arm's count and total share a word, which saves a pass."""

    def empty(self, arms: int, lanes: int) -> Ledger:
        return super().empty(arms, lanes)[:1]

    def entry(self, items: Array, drawn: Array) -> tuple[Array, ...]:
        return (jnp.where(drawn < self.threshold, items + 2**16, items),)

    def read(self, ledger: Ledger) -> tuple[Array, Array]:
        return ledger[0] & 0xFFFF, ledger[0] >> 16


class _BatchedTrials(Rewards):
    """A batch's successes, drawn in one go."""

    rate: samplers.Rate

    def draw(self, words: Words, items: Array) -> Array:
        return samplers.binomial(words(0)[0], items, self.rate)
