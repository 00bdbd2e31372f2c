"""The action: how many items each arm gets in one step."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Int, Shaped

from jaxbandit.numerics.over_arms import of_arm


class Allocation(NamedTuple):
    """A step's items for each arm, in every lane.

    They all go to one arm, so it holds that arm and their number: an array over the arms would be
    written and read again at every step. Rewards and ledgers go through the methods alone.
    """

    arm: Int[Array, "*lanes"]
    items: Int[Array, ""]

    def per_arm(self, arms: int) -> Int[Array, " arms *lanes"]:
        return self.spread(self.items, arms)

    def select(self, values: Shaped[Array, " arms"]) -> Shaped[Array, "*lanes"]:
        """From a value for each arm, the one that a draw for this step needs."""
        return of_arm(values, self.arm)

    def spread(self, values: Shaped[Array, "..."], arms: int) -> Shaped[Array, " arms *lanes"]:
        """`values` for the arms that got items, and zero for the others."""
        numbers = jnp.arange(arms, dtype=jnp.int32).reshape(-1, *[1] * jnp.ndim(self.arm))
        return jnp.where(numbers == self.arm, values, 0)
