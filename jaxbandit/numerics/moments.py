"""Means, and sums of squared deviations from them, in float64. For NumPy's arrays and JAX's."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Float, Int, Shaped

from jaxbandit.numerics.precision import AnyArray

# XLA adds up an array's last axis one element at a time. Sums of this many rows are vectorised.
_ROWS = 16


def mean_and_squares(
    values: Shaped[AnyArray, "... lanes"], filled: Int[AnyArray, "..."]
) -> tuple[Float[AnyArray, "..."], Float[AnyArray, "..."]]:
    """Over the first `filled` lanes, which broadcasts against the other axes."""
    lanes, filled = values.shape[-1], filled[..., None]
    # Deviations from any one of the values are small enough for a single pass.
    origin = values[..., :1].astype(np.float64)
    deviations = values - origin
    if isinstance(deviations, np.ndarray):
        if (filled < lanes).any():
            np.copyto(deviations, 0, where=np.arange(lanes) >= filled)
        total = np.einsum("...r->...", deviations)
        squares = np.einsum("...r,...r->...", deviations, deviations)
    else:
        deviations = jnp.where(jnp.arange(lanes, dtype=jnp.int32) < filled, deviations, 0)
        total, squares = _sums(deviations, deviations**2)
    shift = total / filled[..., 0]
    return origin[..., 0] + shift, abs(squares - shift * total)


def pooled(
    means: Float[np.ndarray, "points tiles ..."],
    squares: Float[np.ndarray, "points tiles ..."],
    filled: Int[np.ndarray, " tiles"],
) -> tuple[Float[np.ndarray, "points ..."], Float[np.ndarray, "points ..."]]:
    """The same for each point's tiles together."""
    if len(filled) == 1:
        return means[:, 0], squares[:, 0]
    deviations, weighted = means - means[:, :1], "t,pt...->p..."
    shift = np.einsum(weighted, filled / filled.sum(), deviations)
    between = np.einsum(weighted, filled, (deviations - shift[:, None]) ** 2)
    return means[:, 0] + shift, squares.sum(axis=1) + between


def _sums(*arrays: AnyArray) -> tuple[AnyArray, ...]:
    def along(axis: int, arrays: tuple[AnyArray, ...]) -> tuple[AnyArray, ...]:
        zeros = (np.float64(0),) * len(arrays)
        return lax.reduce(arrays, zeros, lambda a, b: tuple(map(lax.add, a, b)), (axis,))

    *rest, lanes = arrays[0].shape
    while lanes > _ROWS and lanes % _ROWS == 0:
        rows = min(_ROWS, lanes // 8)
        lanes //= rows
        arrays = along(len(rest), tuple(each.reshape(*rest, rows, lanes) for each in arrays))
    return along(len(rest), arrays)
