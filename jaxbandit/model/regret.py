"""Regret: what the items given to each arm lose against the best arm."""

from typing import TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Shaped

from jaxbandit.numerics.precision import AnyArray

Values = TypeVar("Values", np.ndarray, Array)


def gaps_of(means: Float[Values, "... arms"]) -> Float[Values, "... arms"]:
    """How far each mean lies below the best."""
    return means.max(axis=-1, keepdims=True) - means


def regret_of(
    gaps: Float[AnyArray, "... arms"], pulls: Shaped[Values, "... arms replications"]
) -> Float[Values, "... replications"]:
    """The sum over the arms of gap times pulls, in NumPy or in JAX as the pulls are."""
    formula = "...k,...kr->...r"
    if isinstance(pulls, np.ndarray):
        return np.einsum(formula, gaps, pulls)
    return jnp.einsum(formula, gaps, pulls, precision="highest")


def regret_unit(sd: np.ndarray, horizon: int) -> float:
    """sqrt(D N) with D the largest variance: regret divided by this is the scaled regret."""
    return float(sd.max() * np.sqrt(horizon))
