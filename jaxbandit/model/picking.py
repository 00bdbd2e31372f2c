"""From scores to an arm. The arms are on the first axis; any axes may follow."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.model.policy import Choice
from jaxbandit.numerics.over_arms import draw, largest, total


def chances(choice: Choice) -> Array:
    """The probability of playing each arm; NaN if the choice is unusable."""
    if len(choice.scores) == 2:
        return jnp.stack(two_chances(choice))
    weights = _weights(choice).astype(jnp.float32)
    return weights / total(weights)


def two_chances(choice: Choice) -> tuple[Array, Array]:
    """`chances` for two arms, kept apart because XLA does not vectorise their joint form."""
    # XLA may compute a score twice, rounded differently, so that it falls short of the maximum.
    # The recursions would lose that probability; comparing the two arms directly cannot.
    first, second = choice.scores
    weights = np.ones(2, np.float32) if choice.weights is None else choice.weights
    one, other = (
        jnp.where(first >= second, weights[0], 0),
        jnp.where(second >= first, weights[1], 0),
    )
    return one / (one + other), other / (one + other)


def pick(choice: Choice, uniform: Array) -> Array:
    """The arm played. An unusable choice gives a number past the last arm."""
    return draw(_weights(choice), uniform)


def leaders(counts: Array, totals: Array) -> Array:
    """The probability that each arm is named the leader: the largest sample mean, ties shared."""
    means = totals.astype(jnp.float32) / counts.astype(jnp.float32)
    return chances(Choice(jnp.where(counts > 0, means, -jnp.inf)))


def _weights(choice: Choice) -> Array:
    """The weight of each arm with the largest score, and zero for the rest."""
    top = choice.scores == largest(choice.scores)
    return top.astype(jnp.int32) if choice.weights is None else jnp.where(top, choice.weights, 0)
