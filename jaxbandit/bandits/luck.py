"""The random words from which rewards are made."""

import dataclasses
import functools

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int, UInt32

from jaxbandit.numerics import generator
from jaxbandit.numerics.fusion import together


@dataclasses.dataclass(frozen=True)
class Luck:
    """For one step of every lane, or for the part of it that starts at one item.

    Attributes:
        counter: The number of that step or item.
        first_item: The items that came before.
        pool: The bandit's, if it resamples its rewards from data.
    """

    key: UInt32[Array, " 2"]
    replications: Int[Array, " lanes"]
    counter: Int[Array, ""]
    first_item: Int[Array, ""]
    pool: Float[Array, " values"] | None
    stream: int = 0

    @functools.cached_property
    def words(self) -> list[UInt32[Array, " lanes"]]:
        """Two for each lane. A step's second is not for its reward: it breaks the next tie."""
        return together(*self._on(self.stream))

    @property
    def word(self) -> UInt32[Array, " lanes"]:
        return self.words[0] if self.stream == 0 else self._on(self.stream)[0]

    @property
    def keys(self) -> UInt32[Array, "lanes 2"]:
        """Two more words for each lane, as `jax.random` needs for a key."""
        return jnp.stack(self._on(self.stream + generator.KEY_STREAM), axis=-1)

    def from_item(self, item: Int[Array, ""]) -> "Luck":
        return Luck(self.key, self.replications, item, item, self.pool, generator.ITEM_STREAM)

    def _on(self, stream: int) -> tuple[Array, Array]:
        return generator.words(self.key, stream, self.replications, self.counter)
