"""The pure core: a block of replications of one point, advanced step by step.

The replication axis ("lanes") is last, so that every operation is a vector loop over it. The arm,
the reward and the next step's noise pass through the loop's carry: XLA would otherwise recompute
the argmax and the generator for every arm and every output.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Float, Int, PyTree, Shaped, UInt32

from jaxbandit.bandits.allocation import Allocation
from jaxbandit.bandits.rewards import Ledger, Rewards
from jaxbandit.model import transition
from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.picking import leaders
from jaxbandit.model.policy import Choice, Noise
from jaxbandit.model.seen import Seen, observe
from jaxbandit.model.transition import Stance
from jaxbandit.numerics import generator, over_arms, samplers
from jaxbandit.numerics.lanes import map_lanes
from jaxbandit.numerics.precision import narrow


class LaneState(NamedTuple):
    """Where each replication stands between two steps.

    Attributes:
        own: The policy's own state.
        arm, committed: Its `Stance`.
        stopped_at: The items before the step in which it committed, if that is being noted.
    """

    ledger: Ledger
    own: PyTree
    arm: Int[Array, " lanes"]
    committed: Bool[Array, " lanes"]
    stopped_at: Int[Array, " lanes"] | None


class _StepInFlight(NamedTuple):
    """A state whose last step, of `items` items, is drawn but not yet counted.

    `tie` and `noise` are for the next step.
    """

    state: LaneState
    items: Int[Array, ""]
    drawn: Shaped[Array, " lanes"]
    tie: Float[Array, " lanes"]
    noise: Noise


class Block(NamedTuple):
    """The replications numbered `replications` of one policy at one point."""

    bound: BoundPolicy
    rewards: Rewards
    key: UInt32[Array, " 2"]
    replications: Int[Array, " lanes"]

    def begin(self, notes_stop: bool = False) -> LaneState:
        problem, lanes = self.bound.problem, len(self.replications)
        own = jax.tree.map(
            lambda leaf: jnp.repeat(jnp.asarray(leaf)[..., None], lanes, axis=-1),
            narrow(self.bound.policy.init(problem)),
        )
        stance = jnp.zeros(lanes, jnp.int32), jnp.zeros(lanes, bool)
        never = jnp.full(lanes, problem.horizon, jnp.int32) if notes_stop else None
        return LaneState(self.rewards.empty(problem.arms, lanes), own, *stance, never)

    def advance(self, state: LaneState, start: Array, stop: Array, unroll: int = 1) -> LaneState:
        """Play the steps from `start` up to `stop`."""
        nothing = self.rewards.nothing(len(self.replications))
        carry = _StepInFlight(
            state, jnp.int32(0), nothing, self._tie(start - 1), self._noise(start)
        )
        if unroll > 1:

            def several(index: Array, carry: _StepInFlight) -> _StepInFlight:
                for offset in range(unroll):
                    carry = self._step(start + index * unroll + offset, carry)
                return carry

            carry = lax.fori_loop(jnp.int32(0), (stop - start) // unroll, several, carry)
            start = stop - (stop - start) % unroll
        return self._count(lax.fori_loop(start, stop, self._step, carry), stop - 1)

    def counts_before(self, state: LaneState, items: Array) -> Int[Array, "arms lanes"]:
        """The counts `items` items ago, within the last step."""
        latest = Allocation(state.arm, items).per_arm(self.bound.problem.arms)
        return self.rewards.read(state.ledger)[0] - latest

    def leader_among(self, state: LaneState, arms: Bool[Array, " arms"]) -> Float[Array, " lanes"]:
        """The probability that the leader is one of `arms`."""
        return jnp.where(arms[:, None], self._leaders(state), 0).sum(axis=0)

    def ends(self, state: LaneState) -> dict[str, Any]:
        """What statistics may need of the final state, beside the counts."""
        # The step after the last is never played, so its tie-break is free to name the leader.
        tie = self._tie(jnp.int32(self.bound.problem.schedule.steps) - 1)
        return {
            "totals": self.rewards.read(state.ledger)[1],
            "leader": over_arms.draw(self._leaders(state), tie),
            "stopped_at": state.stopped_at,
        }

    def _leaders(self, state: LaneState) -> Float[Array, "arms lanes"]:
        """The chance that each arm is named the leader. A commitment names it."""
        named = Allocation(state.arm, jnp.int32(1)).per_arm(self.bound.problem.arms)
        return jnp.where(state.committed, named, leaders(*self.rewards.read(state.ledger)))

    def _step(self, step: Array, carry: _StepInFlight) -> _StepInFlight:
        state, schedule = self._count(carry, step - 1), self.bound.problem.schedule

        def choose(seen: Seen, noise: Noise) -> Choice:
            return transition.choose(self.bound, seen, noise, in_turn=True)

        choice = self._per_lane(choose, state, step, carry.noise)
        before = Stance(state.arm, state.committed)
        allocation, stance = transition.allocate(choice, carry.tie, schedule.size(step), before)
        drawn = self.rewards.draw(lambda stream: self._words(stream, step), allocation)
        state = state._replace(**stance._asdict())
        if state.stopped_at is not None:
            now = stance.committed & ~before.committed
            stopped_at = jnp.where(now, schedule.items_before(step), state.stopped_at)
            state = state._replace(stopped_at=stopped_at)
        return _StepInFlight(state, allocation.items, drawn, self._tie(step), self._noise(step + 1))

    def _count(self, carry: _StepInFlight, step: Array) -> LaneState:
        state, arms = carry.state, self.bound.problem.arms
        allocation = Allocation(state.arm, carry.items)
        entry = tuple(
            allocation.spread(x, arms) for x in self.rewards.entry(carry.items, carry.drawn)
        )
        own = state.own
        if self.bound.has_state:

            def update(seen: Seen, arm: Array, totals: Array) -> PyTree:
                return transition.update(self.bound, seen, Allocation(arm, carry.items), totals)

            own = self._per_lane(update, state, step, state.arm, self.rewards.read(entry)[1])
        return state._replace(ledger=self.rewards.added(state.ledger, entry), own=own)

    def _per_lane(
        self, function: Callable[..., Any], state: LaneState, step: Array, *arguments: Any
    ) -> Any:
        problem = self.bound.problem
        items = problem.schedule.items_before(step)

        def one(counts: Array, totals: Array, own: PyTree, *rest: Any) -> Any:
            return function(observe(problem, counts, totals, step, own, items), *rest)

        return map_lanes(one, *self.rewards.read(state.ledger), state.own, *arguments)

    def _words(self, stream: int, step: Array) -> tuple[Array, Array]:
        return generator.words(self.key, stream, self.replications, step)

    def _tie(self, step: Array) -> Array:
        """The tie-break of the step after `step`, which shares a block with this step's reward."""
        return generator.uniform(self._words(0, step)[1])

    def _noise(self, step: Array) -> Noise:
        return draw_noise(self.bound, self.key, self.replications, step)


def draw_noise(bound: BoundPolicy, key: Array, replications: Array, step: Array) -> Noise:
    """The policy's own draws, [draws, lanes]: normals on odd streams, uniforms on even ones."""
    wanted = bound.policy.noise(bound.problem)

    def words(first_stream: int, count: int) -> Array:
        streams = first_stream + 2 * np.arange(count)[:, None]
        return generator.words(key, streams, replications, step)[0]

    return Noise(
        samplers.normal(words(1, wanted.normal)) if wanted.normal else None,
        generator.uniform(words(2, wanted.uniform)) if wanted.uniform else None,
    )
