"""Gamma and Beta variates of any positive shapes, from randomness that is drawn beforehand."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from jaxbandit.numerics import generator, samplers


class Gammas(NamedTuple):
    """Call it with shapes to get independent Gamma variates. Two calls share their randomness."""

    normal: Float[Array, " draws"]
    exponential: Float[Array, " draws"]

    @classmethod
    def of(cls, words: Array) -> "Gammas":
        # A word and its product with the golden ratio lie on a lattice that fills the square far
        # more evenly than the samplers' own error. So one word serves for both variates.
        return cls(
            samplers.normal(words), samplers.exponential(words * np.uint32(generator.GOLDEN))
        )

    def __call__(self, shape: ArrayLike, rate: ArrayLike = 1.0) -> Float[Array, " draws"]:
        scale, log_rest = self._parts(shape)
        return scale / rate * jnp.exp(log_rest)

    def log(self, shape: ArrayLike, rate: ArrayLike = 1.0) -> Float[Array, " draws"]:
        """Their logarithms, which do not underflow at tiny shapes."""
        scale, log_rest = self._parts(shape)
        return jnp.log(scale / rate) + log_rest

    def _parts(self, shape: ArrayLike) -> tuple[Array, Array]:
        # Below 1, Gamma(a) is Gamma(a + 1) U^(1 / a).
        shape = jnp.asarray(shape, jnp.float32)
        raised = jnp.where(shape < 1, shape + 1, shape)
        log_power = -self.exponential / jnp.where(shape > 0, shape, jnp.nan)
        log_ratio = samplers.log_gamma_ratio(raised, self.normal)
        return raised, jnp.where(shape < 1, log_ratio + log_power, log_ratio)


class Betas(NamedTuple):
    """Call it with a and b to get independent Beta variates. Two calls share their randomness."""

    up: Gammas
    down: Gammas

    @classmethod
    def of(cls, gammas: Gammas) -> "Betas":
        """From twice as many Gamma variates."""
        half = len(gammas.normal) // 2
        return cls(*(jax.tree.map(lambda x, at=at: x[at:][:half], gammas) for at in (0, half)))

    def __call__(self, a: ArrayLike, b: ArrayLike) -> Float[Array, " draws"]:
        (up, log_up), (down, log_down) = self.up._parts(a), self.down._parts(b)
        return up / (up + down * jnp.exp(log_down - log_up))

    def log_odds(self, a: ArrayLike, b: ArrayLike) -> Float[Array, " draws"]:
        """ln(x / (1 - x)) for those variates x, which keeps its precision near 0 and 1."""
        (up, log_up), (down, log_down) = self.up._parts(a), self.down._parts(b)
        return jnp.log(up / down) + (log_up - log_down)
