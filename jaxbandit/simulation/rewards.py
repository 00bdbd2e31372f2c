"""How each family's rewards are drawn and added up in the compiled loop.

A step's reward is split into `draw`, which is carried to the next iteration, and `entry`, which is
cheap enough to repeat for every arm. Arrays are [arms, lanes] or [lanes].
"""

import abc
import dataclasses
from typing import Any, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.model.binding import BoundPolicy
from jaxbandit.numerics import samplers
from jaxbandit.numerics.over_arms import of_arm

_TOP = np.uint32(2**32 - 1)


#: Each arm's items and rewards so far, in a form that suits the family. Ledgers can be subtracted.
Ledger = tuple[Array, ...]


@dataclass_transform(frozen_default=True)
class Rewards(abc.ABC):
    """The defaults are for a ledger of counts and whole-number totals."""

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True)(cls))

    @abc.abstractmethod
    def draw(self, word: Array, arm: Array, items: Array) -> Array:
        """The luck of one step."""

    def nothing(self, lanes: int) -> Array:
        """The luck of a step with no items."""
        return jnp.zeros(lanes, jnp.int32)

    def empty(self, arms: int, lanes: int) -> Ledger:
        return (jnp.zeros((arms, lanes), jnp.int32),) * 2

    def entry(self, items: Array, drawn: Array) -> Ledger:
        """What a step would add to each arm's ledger."""
        return items, drawn

    def read(self, ledger: Ledger) -> tuple[Array, Array]:
        """Counts and totals."""
        return ledger[0], ledger[1]


class SingleTrials(Rewards):
    """Bernoulli arms, one item at a time: a word below the arm's threshold is a success."""

    threshold: Any

    def draw(self, word: Array, arm: Array, items: Array) -> Array:
        return jnp.minimum(word, _TOP - 1)  # So that a rate of 1 always pays.

    def nothing(self, lanes: int) -> Array:
        return jnp.full(lanes, _TOP)

    def entry(self, items: Array, drawn: Array) -> Ledger:
        return items, (drawn < self.threshold[:, None]).astype(jnp.int32)


class PackedTrials(SingleTrials):
    """A horizon below 2^15 lets an arm's count and total share a word, which saves a pass."""

    def empty(self, arms: int, lanes: int) -> Ledger:
        return super().empty(arms, lanes)[:1]

    def entry(self, items: Array, drawn: Array) -> Ledger:
        return (jnp.where(drawn < self.threshold[:, None], items + 2**16, items),)

    def read(self, ledger: Ledger) -> tuple[Array, Array]:
        return ledger[0] & 0xFFFF, ledger[0] >> 16


class BatchedTrials(Rewards):
    """Bernoulli arms, with a batch's successes drawn in one go."""

    rate: samplers.Rate

    def draw(self, word: Array, arm: Array, items: Array) -> Array:
        return samplers.binomial(word, items, jax.tree.map(lambda x: of_arm(x, arm), self.rate))


class Normals(Rewards):
    """Gaussian arms. Only the noise is summed: a float32 total would stop growing at 2^24."""

    means: Any
    sd: Any

    def draw(self, word: Array, arm: Array, items: Array) -> Array:
        return samplers.normal(word) * jnp.sqrt(items.astype(jnp.float32))

    def nothing(self, lanes: int) -> Array:
        return jnp.zeros(lanes, jnp.float32)

    def empty(self, arms: int, lanes: int) -> Ledger:
        return jnp.zeros((arms, lanes), jnp.int32), jnp.zeros((arms, lanes), jnp.float32)

    def read(self, ledger: Ledger) -> tuple[Array, Array]:
        counts, noise = ledger
        return counts, counts.astype(jnp.float32) * self.means[:, None] + self.sd[:, None] * noise


def rewards_of(bound: BoundPolicy, means: np.ndarray) -> Rewards:
    """Device-ready rewards for float64 means of shape [..., arms]."""
    problem = bound.problem
    if problem.family == "gaussian":
        centred = (means - offset(bound, means)).astype(np.float32)
        return Normals(centred, np.broadcast_to(problem.sd, means.shape))
    if problem.schedule.single:
        trials = PackedTrials if problem.horizon < 2**15 else SingleTrials
        return trials(np.minimum(np.round(means * 2**32), _TOP).astype(np.uint32))
    return BatchedTrials(samplers.Rate.of(means))


def offset(bound: BoundPolicy, means: np.ndarray) -> np.ndarray:
    """The part of each point's rewards that stays on the host, in float64."""
    best = means.max(axis=-1, keepdims=True)
    hidden = bound.problem.family == "gaussian" and bound.policy.shift_invariant
    return best if hidden else np.zeros_like(best)


def check_resolution(bound: BoundPolicy, means: np.ndarray) -> None:
    """Refuse Gaussian means so large that float32 rounding would pass for evidence."""
    problem = bound.problem
    if problem.family != "gaussian":
        return
    level = np.abs(means.max(axis=-1, keepdims=True) - offset(bound, means)).max()
    if level * 2.0**-24 > 0.02 * problem.sd.min() / np.sqrt(problem.horizon):
        raise ValueError(
            f"means near {level:g} are too large beside sd {problem.sd.min():g} for "
            f"{type(bound.policy).__name__} in float32; subtract a constant from the means, "
            "or set shift_invariant = True on a policy that only compares arms"
        )
