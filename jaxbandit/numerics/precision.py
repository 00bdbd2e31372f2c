"""The 32-bit types in which the compiled code works."""

from typing import Any

import jax
import numpy as np
from jax import Array
from jaxtyping import PyTree

#: For an array that is NumPy's on the host, and JAX's once it is traced.
AnyArray = Array | np.ndarray


def narrow(tree: PyTree) -> PyTree:
    """A pytree with 32-bit leaves, whatever the user's types and JAX's x64 setting."""

    def leaf(value: Any) -> Any:
        array = value if isinstance(value, Array) else np.asarray(value)
        dtype = {"f": np.float32, "i": np.int32}.get(array.dtype.kind)
        return array if dtype is None else array.astype(dtype, copy=False)

    return jax.tree.map(leaf, tree)
