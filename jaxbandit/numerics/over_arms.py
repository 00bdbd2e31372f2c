"""Selecting, summing and drawing over the arms, which are on the first axis."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.numerics.fusion import stored, together

#: Up to this many arms, written-out code is fastest. More are split into groups, or compile time
#: would grow with the arms.
WRITTEN_OUT = 16
_GROUP = 10


def of_arm(values: Array, arm: Array) -> Array:
    """`values[arm]`, where any other axes of `values` end with those of `arm`, or are absent."""
    if len(values) > WRITTEN_OUT:
        if values.ndim == 1:
            return values.at[arm].get(mode="clip")
        places = jnp.expand_dims(arm, range(values.ndim - arm.ndim))
        return jnp.take_along_axis(values, places, axis=0, mode="clip")[0]
    chosen = values[0]
    for index in range(1, len(values)):
        chosen = jnp.where(arm == index, values[index], chosen)
    return chosen


def largest(values: Array) -> Array:
    return reduced(jnp.maximum, values) if len(values) > WRITTEN_OUT else _largest(list(values))


def total(values: Array) -> Array:
    return reduced(jnp.add, values)


def reduced(combine: Callable[[Array, Array], Array], values: Array) -> Array:
    """Combine the arms' values by elementwise steps. XLA does not vectorise long reductions."""
    left_over, is_long = [], len(values) > WRITTEN_OUT
    while len(values) > WRITTEN_OUT:
        whole = len(values) - len(values) % _GROUP
        left_over += list(values[whole:])
        values = stored(functools.reduce(combine, jnp.split(values[:whole], _GROUP)))
    result = functools.reduce(combine, [*values, *left_over])
    return stored(result) if is_long else result


def draw_largest(scores: Array, weights: Array | None, uniform: Array) -> Array:
    """The index of a largest score. Ties are drawn in proportion to `weights`, or else evenly.

    A NaN, or weights with no positive finite sum, give a number past the last index.
    """
    return _draw(scores, weights, uniform)[0]


def _draw(scores: Array, weights: Array | None, uniform: Array) -> tuple[Array, Array]:
    """That index, and a uniform made of the randomness left over: first a group, then a member."""
    if len(scores) <= WRITTEN_OUT:
        index, uniform = _draw_below(_running_ties(scores, weights, axis=0)[1], uniform[None])
        return index[0], uniform[0]
    scores, weights = _in_groups(scores, weights)
    best, running = _running_ties(scores, weights, axis=1)
    best, tied = (each[:, 0] for each in together(best, running[-1]))
    group, uniform = together(*_draw(best, tied, uniform))
    weights = None if weights is None else of_arm(weights, group)
    member, uniform = _draw(of_arm(scores, group), weights, uniform)
    return group * scores.shape[1] + member, uniform


def _in_groups(scores: Array, weights: Array | None) -> tuple[Array, Array | None]:
    """Arrays [groups, members, ...]. If no handy size divides the arms, dummies fill the last."""
    count, rest = len(scores), scores.shape[1:]
    size = min(range(4, WRITTEN_OUT + 1), key=lambda n: (count % n > 0, abs(n - _GROUP)))
    shape = math.ceil(count / size), size, *rest
    if spare := -count % size:
        widths = [(0, spare), *[(0, 0)] * len(rest)]
        weights = jnp.pad(jnp.ones_like(scores) if weights is None else weights, widths)
        scores = jnp.pad(scores, widths, constant_values=-np.inf)
    return scores.reshape(shape), None if weights is None else weights.reshape(shape)


def _running_ties(scores: Array, weights: Array | None, axis: int) -> tuple[Array, list[Array]]:
    """The largest score along an axis, and the running sum of the weights of those that equal it.

    The axis is kept. With a reshape after each slice, XLA would not fuse the scores in.
    """
    count = scores.shape[axis]
    rows, running = jnp.split(scores, count, axis), [jnp.float32(0)]
    shares: list[Any] = [1] * count if weights is None else jnp.split(weights, count, axis)
    best = _largest(rows)
    # In floats and under `where`, because each step is then one masked instruction.
    for row, share in zip(rows, shares, strict=True):
        running.append(jnp.where(row == best, running[-1] + share, running[-1]))
    return best, running[1:]


def _largest(rows: list[Array]) -> Array:
    # `maximum` takes three instructions to pass NaN on; one check at the end is cheaper.
    has_nan = functools.reduce(jnp.logical_or, map(jnp.isnan, rows))
    while len(rows) > 1:  # In pairs, which do not wait for each other.
        rows = [*rows[2:], jnp.where(rows[0] > rows[1], rows[0], rows[1])]
    return jnp.where(has_nan, jnp.nan, rows[0])


def _draw_below(running: list[Array], uniform: Array) -> tuple[Array, Array]:
    target = uniform * running[-1]
    index, low, high = jnp.int32(0), jnp.float32(0), running[0]
    for passed, reached in enumerate(running, start=1):
        # True throughout for NaN, and for weights that are all zero.
        is_past = ~(reached > target)
        index, low = jnp.where(is_past, passed, index), jnp.where(is_past, reached, low)
        high = jnp.where(is_past, running[min(passed, len(running) - 1)], high)
    return index, jnp.minimum((target - low) / (high - low), 1 - 2.0**-22)
