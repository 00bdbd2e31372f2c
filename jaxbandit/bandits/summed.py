"""Rewards that are real numbers, added up as they come."""

import abc
import dataclasses
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from jaxbandit.bandits.luck import Luck
from jaxbandit.bandits.rewards import Demand, Drawn, Ledger, Rewards, static
from jaxbandit.numerics.fusion import together
from jaxbandit.numerics.precision import AnyArray, compensated_sum

# Below this, rounding stays under 1% of a standard error.
_SAFE_GROWTH = 2**18


class Summed(Rewards):
    """A family gives `one`, and `batch` if it can draw a total in one go.

    A draw is the step's total, and then its sum of squares if that is wanted. The ledger holds the
    counts and those sums. Over a long horizon it also holds what rounding has lost from each: a
    float32 total would stop growing at 2^24 rewards, and a sum of deviations from the mean would
    part equal totals of whole rewards.
    """

    means: Float[AnyArray, "*points arms"]
    single: bool = static()
    squares: bool = static()
    compensates: bool = static()

    #: A total's rounding, in standard errors, grows as this power of the horizon. Rewards that take
    #: few values may all be rounded the same way; the errors of others cancel.
    _error_growth: ClassVar[float] = 1

    @classmethod
    def of(cls, means: np.ndarray, demand: Demand, *others: Any) -> Self:
        """`others` are a subclass's fields. Those that are arrays have a value for each arm."""
        per_arm = (
            np.broadcast_to(each, means.shape) if isinstance(each, np.ndarray) else each
            for each in others
        )
        is_safe = demand.horizon**cls._error_growth * max(demand.size, 1) < _SAFE_GROWTH
        return cls(means, demand.single, demand.squares, not is_safe, *per_arm)

    @abc.abstractmethod
    def one(self, luck: Luck) -> Float[Array, " lanes"]:
        """Draw one reward."""

    @property
    def loops_over_items(self) -> bool:
        return not self.single and (self.squares or type(self).batch is Summed.batch)

    def batch(self, luck: Luck, items: Array) -> Drawn:
        """Draw one or more rewards in one go."""
        raise NotImplementedError

    def at(self, means: AnyArray) -> Self:
        return dataclasses.replace(self, means=means)

    def draw(self, luck: Luck, items: Array) -> Drawn:
        if self.single:
            return self._powers(self.one(luck))
        if not self.loops_over_items:
            return tuple(
                jnp.where(items > 0, each, 0) for each in self.batch(luck, jnp.maximum(items, 1))
            )

        def add(item: Array, sums: list[Any]) -> list[Any]:
            powers = self._powers(self.one(luck.from_item(luck.first_item + item)))
            return [
                compensated_sum(kept, lost, x) for (kept, lost), x in zip(sums, powers, strict=True)
            ]

        zeros = [(each, each) for each in self.nothing(len(luck.replications))]
        return tuple(kept + lost for kept, lost in lax.fori_loop(0 * items, items, add, zeros))

    def nothing(self, lanes: int) -> Drawn:
        return self._powers(jnp.zeros(lanes, jnp.float32))

    def empty(self, arms: int, lanes: int) -> Ledger:
        sums = self._powers(jnp.zeros((arms, lanes), jnp.float32))
        return jnp.zeros((arms, lanes), jnp.int32), *sums, *sums * self.compensates

    def entry(self, items: Array, drawn: Drawn) -> tuple[Array, ...]:
        return items, *drawn, *map(jnp.zeros_like, drawn * self.compensates)

    def added(self, ledger: Ledger, entry: Ledger) -> Ledger:
        if not self.compensates:
            return super().added(ledger, entry)
        pairs = map(compensated_sum, *self._kept_and_lost(ledger), entry[1:])
        kept, lost = zip(*(together(*pair) for pair in pairs), strict=True)
        return ledger[0] + entry[0], *kept, *lost

    def read(self, ledger: Ledger) -> tuple[Array, Array]:
        return ledger[0], self._sum(ledger, 0)

    def read_squares(self, ledger: Ledger) -> Array | None:
        return self._sum(ledger, 1) if self.squares else None

    def _sum(self, ledger: Ledger, index: int) -> Array:
        kept, lost = self._kept_and_lost(ledger)
        return kept[index] + lost[index] if lost else kept[index]

    def _powers(self, reward: Array) -> tuple[Array, ...]:
        return (reward, reward * reward) if self.squares else (reward,)

    def _kept_and_lost(self, ledger: Ledger) -> tuple[Ledger, Ledger]:
        return ledger[1 : 2 + self.squares], ledger[2 + self.squares :]
