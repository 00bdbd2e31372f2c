"""From scores to an arm. The arms are on the first axis; any axes may follow."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.model.policy import Choice
from jaxbandit.numerics.division import correctly_rounded
from jaxbandit.numerics.over_arms import draw_largest, largest, total


@correctly_rounded
def chance_among(choice: Choice, arms: Array) -> Array:
    """The probability that a choice with no weights plays one of `arms`, a mask."""
    is_top = (choice.scores == largest(choice.scores)).astype(jnp.float32)
    return total(is_top * arms) / total(is_top)


def chances(choice: Choice) -> Array:
    """The probability of playing each arm; NaN if the choice is unusable."""
    if len(choice.scores) == 2:
        return jnp.stack(two_chances(choice))
    is_top = choice.scores == largest(choice.scores)
    weights = jnp.where(is_top, jnp.float32(1) if choice.weights is None else choice.weights, 0)
    return weights / total(weights)


@correctly_rounded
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
    return draw_largest(choice.scores, choice.weights, uniform)


def leaders(counts: Array, totals: Array) -> Array:
    """The probability that each arm is named the leader."""
    return chances(leading(counts, totals))


@correctly_rounded
def leading(counts: Array, totals: Array) -> Choice:
    """The choice of a leader: the largest sample mean, with ties shared."""
    means = totals.astype(jnp.float32) / counts.astype(jnp.float32)
    return Choice(jnp.where(counts > 0, means, -jnp.inf))
