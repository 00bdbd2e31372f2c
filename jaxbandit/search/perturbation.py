"""Derivatives of a function whose own derivative in a policy's parameters is uselessly zero.

A simulated path is a step function of a threshold, and so is some exact regret. A central
difference over a width h, on the same random draws, is the exact derivative of the expectation
averaged over that width. Its bias is about h^2 / 6 times the third derivative.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.flatten_util import ravel_pytree

from jaxbandit.core import checks

# A width that lies within one step of the function is doubled, at most this often.
_WIDENINGS = 4

Values = dict[str, Array]


def slope_only(
    function: Callable[[Values, Any], Array],
    values: Values,
    context: Any,
    *,
    ranges: dict[str, checks.Range],
    smoothing: float,
    shape: tuple[int, ...],
) -> Array:
    """Zeros that carry the perturbation derivative of `function(values, context)` in `values`.

    `smoothing` is the half-width, as a share of the distance to the nearer end of the range.
    """

    @jax.custom_jvp
    def zeros(values: Values, context: Any) -> Array:
        return jnp.zeros(shape, jnp.float32)

    def with_slope(primals: Any, tangents: Any) -> tuple[Array, Array]:
        values, context = primals
        moving = {n: t for n, t in tangents[0].items() if not isinstance(t, SymbolicZero)}
        if not moving:
            return zeros(*primals), jnp.zeros(shape, jnp.float32)
        centre, unravel = ravel_pytree({name: values[name] for name in moving})
        limits = [{n: np.full(values[n].shape, getattr(ranges[n], end)) for n in moving} for end in ("low", "high")]
        low, high = (ravel_pytree(limit)[0].astype(jnp.float32) for limit in limits)
        slopes = _differences(
            lambda flat: function(values | unravel(flat), context), centre, low, high, smoothing, shape
        )
        direction = ravel_pytree(moving)[0]
        return zeros(*primals), jnp.tensordot(direction, slopes, 1, precision="highest")

    zeros.defjvp(with_slope, symbolic_zeros=True)
    return zeros(values, context)


def _differences(
    function: Callable[[Array], Array],
    centre: Array,
    low: Array,
    high: Array,
    smoothing: float,
    shape: tuple[int, ...],
) -> Array:
    room = jnp.minimum(centre - low, high - centre)
    room = jnp.where(jnp.isfinite(room), room, jnp.abs(centre))
    scale = jnp.where(room > 0, room, 0.1 * jnp.minimum(high - low, 1))

    def slope(index: Array) -> Array:
        def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
            widenings, _ = carry
            width, at = smoothing * scale[index] * 2.0**widenings, centre[index]
            # An end of the range may itself be invalid.
            down, up = jnp.minimum(width, 0.9 * (at - low[index])), jnp.minimum(width, 0.9 * (high[index] - at))
            ends = jnp.stack([at - down, at + up]).astype(centre.dtype)
            below, above = lax.map(lambda end: function(centre.at[index].set(end)), ends)
            return widenings + 1, (above - below) / (ends[1] - ends[0])

        def is_flat(carry: tuple[Array, Array]) -> Array:
            return (carry[0] <= _WIDENINGS) & (carry[1] == 0).all()

        return lax.while_loop(is_flat, attempt, (jnp.int32(0), jnp.zeros(shape, jnp.float32)))[1]

    return lax.map(slope, jnp.arange(len(centre)))
