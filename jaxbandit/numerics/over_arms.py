"""Selecting, summing and drawing over the arms, which are on the first axis."""

import functools
import itertools

import jax.numpy as jnp
from jax import Array

# Up to this many arms, written-out code is fastest. More are split into groups, or compile time
# would grow with the arms.
_UNROLLED = 16
_GROUPS = 8


def of_arm(values: Array, arm: Array) -> Array:
    """`values[arm]` for one value per arm."""
    if len(values) > _UNROLLED:
        return values.at[arm].get(mode="clip")
    chosen = values[0]
    for index in range(1, len(values)):
        chosen = jnp.where(arm == index, values[index], chosen)
    return chosen


def largest(values: Array) -> Array:
    if len(values) > _UNROLLED:
        return values.max(axis=0)
    # `maximum` takes three instructions to pass NaN on; one check at the end is cheaper.
    largest = functools.reduce(lambda a, b: jnp.where(a > b, a, b), list(values))
    return jnp.where(functools.reduce(jnp.logical_or, map(jnp.isnan, values)), jnp.nan, largest)


def total(values: Array) -> Array:
    if len(values) > _UNROLLED:
        return values.sum(axis=0, dtype=values.dtype)
    return functools.reduce(jnp.add, list(values))


def draw(weights: Array, uniform: Array) -> Array:
    """An index in proportion to `weights`: first a group of arms, then one of its members."""
    if len(weights) <= _UNROLLED:
        return _draw_among(list(weights), uniform)[0]
    size = len(weights) // _GROUPS
    groups = weights[: _GROUPS * size].reshape(_GROUPS, size, *weights.shape[1:])
    left_over = weights[_GROUPS * size :]
    index, uniform = _draw_among([*total(groups.swapaxes(0, 1)), *left_over], uniform)
    member = draw(of_arm(groups, index), uniform)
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
