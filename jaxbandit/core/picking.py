"""From scores to an arm. The arms are on the first axis; any axes may follow."""

import functools
import itertools

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core.policy import Choice

# Up to this many arms, written-out code is fastest. More are split into groups, or compile time
# would grow with the arms.
_UNROLLED = 16
_GROUPS = 8


def chances(choice: Choice) -> Array:
    """The probability of playing each arm; NaN if the choice is unusable."""
    if len(choice.scores) == 2:
        return jnp.stack(two_chances(choice))
    weights = _weights(choice).astype(jnp.float32)
    return weights / _total(weights)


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
    return _draw(_weights(choice), uniform)


def leaders(counts: Array, totals: Array) -> Array:
    """The probability that each arm is named the leader: the largest sample mean, ties shared."""
    means = totals.astype(jnp.float32) / counts.astype(jnp.float32)
    return chances(Choice(jnp.where(counts > 0, means, -jnp.inf)))


def of_arm(values: Array, arm: Array) -> Array:
    """`values[arm]` for one value per arm."""
    if len(values) > _UNROLLED:
        return values.at[arm].get(mode="clip")
    chosen = values[0]
    for index in range(1, len(values)):
        chosen = jnp.where(arm == index, values[index], chosen)
    return chosen


def _weights(choice: Choice) -> Array:
    """The weight of each arm with the largest score, and zero for the rest."""
    top = choice.scores == _largest(choice.scores)
    return top.astype(jnp.int32) if choice.weights is None else jnp.where(top, choice.weights, 0)


def _largest(values: Array) -> Array:
    if len(values) > _UNROLLED:
        return values.max(axis=0)
    # `maximum` takes three instructions to pass NaN on; one check at the end is cheaper.
    largest = functools.reduce(lambda a, b: jnp.where(a > b, a, b), list(values))
    return jnp.where(functools.reduce(jnp.logical_or, map(jnp.isnan, values)), jnp.nan, largest)


def _total(values: Array) -> Array:
    if len(values) > _UNROLLED:
        return values.sum(axis=0, dtype=values.dtype)
    return functools.reduce(jnp.add, list(values))


def _draw(weights: Array, uniform: Array) -> Array:
    """An index in proportion to `weights`: first a group of arms, then one of its members."""
    if len(weights) <= _UNROLLED:
        return _draw_among(list(weights), uniform)[0]
    size = len(weights) // _GROUPS
    groups = weights[: _GROUPS * size].reshape(_GROUPS, size, *weights.shape[1:])
    left_over = weights[_GROUPS * size :]
    index, uniform = _draw_among([*_total(groups.swapaxes(0, 1)), *left_over], uniform)
    member = _draw(of_arm(groups, index), uniform)
    return jnp.where(index < _GROUPS, index * size + member, index + _GROUPS * (size - 1))


def _draw_among(weights: list[Array], uniform: Array) -> tuple[Array, Array]:
    """An index in proportion to `weights`, and a uniform made of the randomness left over."""
    running = list(itertools.accumulate(weights))
    target = uniform * running[-1]
    index, low, high = jnp.int32(0), jnp.zeros_like(running[0]), running[0]
    for reached, following in itertools.pairwise([*running, running[-1]]):
        # True throughout for NaN, and for weights that are all zero.
        passed = ~(reached > target.astype(reached.dtype))
        index += passed
        low, high = jnp.where(passed, reached, low), jnp.where(passed, following, high)
    return index, jnp.minimum((target - low) / (high - low), 1 - 2.0**-22)
