"""The latest steps of every lane, for outcomes that show late and for those that are forgotten.

Either way a second ledger trails the true one: a step is added to it once enough items have
followed. What is pending, or recent, is the difference between two ledgers.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int

from jaxbandit.bandits.rewards import Drawn, Ledger, Rewards
from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.schedule import Schedule

Carry = TypeVar("Carry")


class Played(NamedTuple):
    """One step. `chance` is that of its arm, and is noted only for a policy with state."""

    arm: Int[Array, " lanes"]
    drawn: Drawn
    chance: Float[Array, " lanes"] | None


class Backlog(NamedTuple):
    """The steps that are kept, and the ledgers that trail.

    Attributes:
        ring: The latest steps, along a first axis. A spare last row stands for any with no items.
        shown: With a delay, the outcomes that the policy has seen.
        forgotten: If it asks for its recent items, those that no longer are.
    """

    ring: Played
    shown: Ledger | None
    forgotten: Ledger | None

    @classmethod
    def empty(cls, bound: BoundPolicy, rewards: Rewards, lanes: int) -> "Backlog":
        chance = jnp.ones(lanes, jnp.float32) if bound.has_state else None
        arm = jnp.zeros(lanes, np.min_scalar_type(bound.problem.arms))
        blank = Played(arm, rewards.nothing(lanes), chance)
        rows, ledger = bound.lookback.steps + 1, rewards.empty(bound.problem.arms, lanes)
        return cls(
            jax.tree.map(lambda each: jnp.broadcast_to(each, (rows, lanes)), blank),
            None if bound.problem.delay is None else ledger,
            None if bound.lookback.recent_items is None else ledger,
        )

    def noted(self, step: Array, items: Array, played: Played) -> "Backlog":
        def put(ring: Array, value: Array) -> Array:
            row = self._row(step, items)
            return lax.dynamic_update_index_in_dim(
                ring, value.astype(ring.dtype), row, 0, allow_negative_indices=False
            )

        return self._replace(ring=jax.tree.map(put, self.ring, played))

    def replayed(
        self,
        schedule: Schedule,
        steps: list[Array],
        count: Callable[[Array, Played, Carry], Carry],
        carry: Carry,
    ) -> Carry:
        """Pass each of the steps from `steps[0]` up to `steps[1]` to `count`, with its items."""
        first, stop = steps

        def replay(step: Array, carry: Carry) -> Carry:
            items = jnp.where(step < stop, schedule.size(step), 0)
            row = self._row(step, items)

            def take(ring: Array) -> Array:
                return lax.dynamic_index_in_dim(ring, row, 0, False, allow_negative_indices=False)

            played = jax.tree.map(take, self.ring)
            return count(items, played._replace(arm=played.arm.astype(jnp.int32)), carry)

        if schedule.starts is None:  # Equal steps come one at a time.
            return replay(first, carry)
        return lax.fori_loop(first, stop, replay, carry)

    def _row(self, step: Array, items: Array) -> Array:
        spare = len(self.ring.arm) - 1
        return jnp.where(items > 0, lax.rem(step, jnp.int32(spare)), spare)
