"""Derivatives of regret in a policy's parameters, one parameter at a time.

Smooth parameters go through the recursion in forward mode. With so few parameters that is many
times faster than reverse mode, to compile and to run, and it stores nothing.

In the others the regret may be a step function, whose own derivative is uselessly zero. There a
central difference over +-h, on the same random draws, is the exact derivative of the expectation
averaged over that width. Its bias is about h^2 / 6 times the third derivative.
"""

import functools
from collections.abc import Callable, Collection
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.flatten_util import ravel_pytree

from jaxbandit.utils import checks

#: The default h, as a share: its bias is under 1% for `Threshold`, and less would add noise.
SMOOTHING = 0.1
# A width that lies within one step of the function is doubled, at most this often.
_WIDENINGS = 4

Values = dict[str, Array]
Regret = Callable[[Values, Any], Array]


def differentiable(
    regret: Regret, smooth: Collection[str], ranges: dict[str, checks.Range], smoothing: float
) -> Regret:
    """`regret(values, key)` with these derivatives.

    `smoothing` is h as a share of the distance to the nearer end of the parameter's range.
    """
    function: Any = jax.custom_jvp(regret)

    def with_tangent(primals: Any, tangents: Any) -> tuple[Array, Array]:
        values, key = primals
        moving = {name: t for name, t in tangents[0].items() if not isinstance(t, SymbolicZero)}

        def along(inner: Regret, names: Collection[str]) -> tuple[Any, Array, Array]:
            """A function of these parameters as one vector; that vector; and its tangent."""
            centre, unravel = ravel_pytree({name: values[name] for name in names})
            tangent, _ = ravel_pytree({name: moving[name] for name in names})
            return lambda flat: inner(values | unravel(flat), key), centre, tangent

        terms = []
        if names := moving.keys() & smooth:
            partial, centre, tangent = along(regret, names)
            results, slopes = lax.map(
                lambda unit: jax.jvp(partial, (centre,), (unit,)),
                jnp.eye(len(centre), dtype=centre.dtype),
            )
            result = results[0]
            terms.append((tangent, slopes))
        else:
            result = function(values, key)
        if names := moving.keys() - smooth:
            partial, centre, tangent = along(function, names)
            each = [ranges[name] for name in sorted(names) for _ in range(values[name].size)]
            low, high = jnp.array([(valid.low, valid.high) for valid in each], jnp.float32).T
            terms.append((tangent, _differences(partial, centre, low, high, smoothing, result)))
        products = (jnp.tensordot(*term, axes=1, precision="highest") for term in terms)
        return result, functools.reduce(jnp.add, products) if terms else jnp.zeros_like(result)

    function.defjvp(with_tangent, symbolic_zeros=True)
    return function


def _differences(
    function: Callable[[Array], Array],
    centre: Array,
    low: Array,
    high: Array,
    smoothing: float,
    like: Array,
) -> Array:
    room = jnp.minimum(centre - low, high - centre)
    room = jnp.where(jnp.isfinite(room), room, jnp.abs(centre))
    scale = jnp.where(room > 0, room, 0.1 * jnp.minimum(high - low, 1))

    def slope(index: Array) -> Array:
        def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
            widenings, _ = carry
            width, at = smoothing * scale[index] * 2.0**widenings, centre[index]
            # An end of the range may itself be invalid.
            down = jnp.minimum(width, 0.9 * (at - low[index]))
            up = jnp.minimum(width, 0.9 * (high[index] - at))
            ends = jnp.stack([at - down, at + up]).astype(centre.dtype)
            below, above = lax.map(lambda end: function(centre.at[index].set(end)), ends)
            return widenings + 1, (above - below) / (ends[1] - ends[0])

        def is_flat(carry: tuple[Array, Array]) -> Array:
            return (carry[0] <= _WIDENINGS) & (carry[1] == 0).all()

        return lax.while_loop(is_flat, attempt, (jnp.int32(0), jnp.zeros_like(like)))[1]

    return lax.map(slope, jnp.arange(len(centre)))
