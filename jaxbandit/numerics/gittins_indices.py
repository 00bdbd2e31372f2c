"""The Gittins indices of Beta posteriors.

An index is the most that any stopping rule can make of discounted reward over discounted time. For
each of many levels, backward induction gives the rule that stops once going on earns less than the
level. The best of those ratios falls short only by the square of the levels' spacing.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

#: Past this, the induction would have to look further ahead than takes seconds.
LARGEST_DISCOUNT = 0.999
# Closer together near 0 and 1, as posteriors are. A group of them stays in cache.
_LEVELS = (np.sin(np.linspace(0, np.pi / 2, 1024)) ** 2).astype(np.float32).reshape(-1, 32, 1)


def gittins_table(discount: float | Array) -> Float[Array, "items successes"]:
    """The index after some items and successes, from a uniform prior."""
    if isinstance(discount, jax.core.Tracer):
        return _table(discount, *_sizes(0.99))
    return _kept_table(float(discount))


@functools.lru_cache(8)
def _kept_table(discount: float) -> Array:
    with jax.ensure_compile_time_eval():
        return _table(np.float32(discount), *_sizes(discount))


def _sizes(discount: float) -> tuple[int, int]:
    """The table's rows, and the items that the induction starts from. Few sizes are compiled."""
    patience = 2 ** math.ceil(math.log2(max(1 / (1 - discount), 16)))
    rows = min(4 * patience, 1024)
    return rows, rows + min(4 * patience, 2048)


@jax.jit(static_argnums=(1, 2))
def _table(discount: Array, rows: int, depth: int) -> Array:
    def mean(items: Array | int, width: int) -> Array:
        return jnp.minimum((jnp.arange(width, dtype=jnp.float32) + 1) / (items + 2), 1)

    def improved(table: Array, levels: Array) -> tuple[Array, None]:
        def earlier(later: tuple[Array, Array], items: Array) -> tuple[tuple[Array, Array], Array]:
            p = mean(items, later[0].shape[1])
            reward, time = (
                now + discount * (p * jnp.pad(each[:, 1:], [(0, 0), (0, 1)]) + (1 - p) * each)
                for now, each in zip((p, jnp.float32(1)), later, strict=True)
            )
            goes_on = reward > levels * time
            return (reward * goes_on, time * goes_on), (reward / time).max(axis=0)

        # At that depth a mean counts as known.
        time = (mean(depth, depth + 1) > levels) / (1 - discount)
        last = mean(depth, depth + 1) * time, time
        counts = jnp.arange(depth, dtype=jnp.float32)
        last, _ = lax.scan(
            lambda *each: (earlier(*each)[0], None), last, counts[rows:], reverse=True
        )
        last = last[0][:, : rows + 1], last[1][:, : rows + 1]
        return jnp.maximum(table, lax.scan(earlier, last, counts[:rows], reverse=True)[1]), None

    return lax.scan(improved, jnp.zeros((rows, rows + 1), jnp.float32), jnp.asarray(_LEVELS))[0]
