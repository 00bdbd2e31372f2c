"""The 32-bit types in which the compiled code works."""

from typing import Any

import jax
import numpy as np
from jax import Array
from jaxtyping import PyTree

#: For an array that is NumPy's on the host, and JAX's once it is traced. A type checker follows
#: it as JAX's, and accepts either.
AnyArray = Array | Any

#: Added to a divisor, it keeps 0 ln 0 at 0, and is lost in any mean that is not zero.
TINY = 1e-30


def narrow(tree: PyTree) -> PyTree:
    """A pytree with 32-bit leaves, whatever the user's types and JAX's x64 setting."""

    def leaf(value: Any) -> Any:
        array = value if isinstance(value, Array) else np.asarray(value)
        dtype = {"f": np.float32, "i": np.int32}.get(array.dtype.kind)
        return array if dtype is None else array.astype(dtype, copy=False)

    return jax.tree.map(leaf, tree)


def compensated_sum(kept: Array, lost: Array, term: Array) -> tuple[Array, Array]:
    """Kahan's sum: a float32 total with one more term, and what rounding has lost from it."""
    owed = term + lost
    grown = kept + owed
    return grown, owed - (grown - kept)


def as_words(values: AnyArray) -> AnyArray:
    """Float64 values as pairs of uint32, which pass through JAX whatever its x64 setting."""
    return values[..., None].view(np.uint32)


def from_words(words: AnyArray) -> AnyArray:
    """The reverse. For JAX's arrays, call it under `jax.enable_x64`."""
    return words.view(np.float64)[..., 0]
