"""Each family's Kullback-Leibler divergence, and the confidence bound that it defines."""

import jax.numpy as jnp
from jax import Array

from jaxbandit.model.seen import Seen

_TINY = 1e-30
_NEWTON_STEPS = 2


def divergence(seen: Seen, mean: Array, larger: Array) -> Array:
    """KL(mean, larger) for mean <= larger."""
    if seen.family == "gaussian":
        return (larger - mean) ** 2 / (2 * seen.sd**2)
    return jnp.where(larger > mean, _bernoulli_divergence(mean, larger - mean), 0)


def upper_bound(seen: Seen, level: Array) -> Array:
    """The largest q with KL(sample mean, q) <= level."""
    if seen.family == "gaussian":
        return seen.means + seen.sd * jnp.sqrt(2 * level)
    return bernoulli_upper_bound(seen.means, level)


def bernoulli_upper_bound(p: Array, level: Array) -> Array:
    """Newton's method in y = -ln((1 - q) / (1 - p)), in which the divergence is nearly linear."""
    rest = jnp.maximum(1 - p, 1e-7)
    y = (level + jnp.sqrt(level * (level / 4 + 2 * p * rest)) - level / 2 * rest) / rest
    for _ in range(_NEWTON_STEPS):
        rise = -rest * jnp.expm1(-y)
        excess = rest * y - p * jnp.log1p(rise / (p + _TINY)) - level
        y -= excess * (p + rise) / (rise + _TINY)
    return p - (1 - p) * jnp.expm1(-y)


def _bernoulli_divergence(p: Array, rise: Array) -> Array:
    # In terms of the rise, because two logarithms of ratios near 1 cancel to noise in float32.
    return -p * jnp.log1p(rise / (p + _TINY)) - (1 - p) * jnp.log1p(-rise / (1 - p))
