"""From scores to an arm. The arms are on the first axis; any axes may follow."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxbandit.core.policy import Choice

# Up to this many arms, written-out code is fastest. More are taken in groups of this size, or
# compile time would grow with the arms.
_UNROLLED = 16


def eligible(choice: Choice) -> Array:
    """The weight of each arm with the largest score, and zero for the rest."""
    top = choice.scores == _fold(jnp.maximum, choice.scores, -jnp.inf)
    return jnp.where(top, jnp.float32(1) if choice.weights is None else choice.weights, 0)


def chances(choice: Choice) -> Array:
    """The probability of playing each arm; NaN if the choice is unusable."""
    weights = eligible(choice)
    return weights / _fold(jnp.add, weights, 0)


def pick(choice: Choice, uniform: Array) -> Array:
    """The arm played. An unusable choice gives a number past the last arm."""
    return _draw(eligible(choice), uniform)[0]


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


def _grouped(values: Array, filler: float) -> Array:
    """[members, groups, ...]: arm i is member i // groups of group i % groups."""
    padding = [(0, -len(values) % _UNROLLED)] + [(0, 0)] * (values.ndim - 1)
    padded = jnp.pad(values, padding, constant_values=filler)
    return padded.reshape(_UNROLLED, -1, *values.shape[1:])


def _fold(combine: Callable[[Any, Any], Array], values: Array, neutral: float) -> Array:
    if len(values) <= _UNROLLED:
        return functools.reduce(combine, list(values))
    return _fold(combine, _fold(combine, _grouped(values, neutral), neutral), neutral)


def _draw(weights: Array, uniform: Array) -> tuple[Array, Array]:
    """An index in proportion to `weights`, and a uniform made of the randomness left over."""
    if len(weights) > _UNROLLED:
        members = _grouped(weights, 0)
        group, uniform = _draw(_fold(jnp.add, members, 0), uniform)
        chosen = jnp.take_along_axis(members, group[None, None], axis=1, mode="clip")[:, 0]
        member, uniform = _draw(chosen, uniform)
        groups = members.shape[1]
        return jnp.where(group < groups, member * groups + group, len(weights)), uniform
    running = list(itertools.accumulate(weights))
    target = uniform * running[-1]
    index, low, high = jnp.int32(0), jnp.float32(0), running[0]
    for reached, following in itertools.pairwise([*running, running[-1]]):
        passed = ~(reached > target)  # True throughout for NaN, and for weights that are all zero.
        index += passed
        low, high = jnp.where(passed, reached, low), jnp.where(passed, following, high)
    return index, jnp.minimum((target - low) / (high - low), 1 - 2.0**-22)
