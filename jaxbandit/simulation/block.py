"""The pure core: a block of replications of one grid point, advanced step by step.

The replication axis ("lanes") is last, so that every operation is a vector loop over it. The arm,
the reward and the next step's noise pass through the loop's carry: XLA would otherwise recompute
the argmax and the generator for every arm and every output.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.picking import leaders, pick
from jaxbandit.model.policy import Choice, Noise, Outcome
from jaxbandit.model.seen import Seen
from jaxbandit.numerics import generator, samplers
from jaxbandit.numerics.lanes import map_lanes
from jaxbandit.numerics.precision import narrow
from jaxbandit.simulation.rewards import Ledger, Rewards


class LaneState(NamedTuple):
    """The lanes between steps.

    Attributes:
        arm: The arm played last.
    """

    ledger: Ledger
    state: Any
    arm: Array
    committed: Array


class _StepInFlight(NamedTuple):
    """A run whose last step, of `items` items, is drawn but not yet counted."""

    run: LaneState
    items: Array
    drawn: Array
    tie: Array
    noise: Noise


class Block(NamedTuple):
    """The replications numbered `replications` of one policy at one point."""

    bound: BoundPolicy
    rewards: Rewards
    key: Array
    replications: Array

    def begin(self) -> LaneState:
        problem, lanes = self.bound.problem, len(self.replications)
        state = jax.tree.map(
            lambda leaf: jnp.repeat(jnp.asarray(leaf)[..., None], lanes, axis=-1),
            narrow(self.bound.policy.init(problem)),
        )
        ledger = self.rewards.empty(problem.arms, lanes)
        return LaneState(ledger, state, jnp.zeros(lanes, jnp.int32), jnp.zeros(lanes, bool))

    def advance(self, run: LaneState, start: Array, stop: Array, unroll: int = 1) -> LaneState:
        """Play the steps from `start` up to `stop`."""
        nothing = self.rewards.nothing(len(self.replications))
        carry = _StepInFlight(run, jnp.int32(0), nothing, self._tie(start - 1), self._noise(start))
        if unroll > 1:

            def several(index: Array, carry: _StepInFlight) -> _StepInFlight:
                for offset in range(unroll):
                    carry = self._step(start + index * unroll + offset, carry)
                return carry

            carry = lax.fori_loop(jnp.int32(0), (stop - start) // unroll, several, carry)
            start = stop - (stop - start) % unroll
        return self._count(lax.fori_loop(start, stop, self._step, carry), stop - 1)

    def leader_among(self, run: LaneState, arms: Array) -> Array:
        """The probability that the leader is one of `arms` (a mask). A commitment names it."""
        named = jnp.where(
            run.committed, self._arms == run.arm, leaders(*self.rewards.read(run.ledger))
        )
        return jnp.where(arms[:, None], named, 0).sum(axis=0)

    def counts_before(self, run: LaneState, items: Array) -> Array:
        """The counts `items` items ago, within the last step, which gave them all to one arm."""
        return self.rewards.read(run.ledger)[0] - jnp.where(self._arms == run.arm, items, 0)

    def _step(self, step: Array, carry: _StepInFlight) -> _StepInFlight:
        run = self._count(carry, step - 1)

        def choose(seen: Seen, noise: Noise) -> Choice:
            return self.bound.consult(seen, noise, opening=step < seen.arms)

        choice = self._per_lane(choose, run, step, carry.noise)
        arm, committed = pick(choice, carry.tie), run.committed
        items = self.bound.problem.schedule.size(step)
        if choice.commit is not None:
            arm = jnp.where(committed, run.arm, arm)
            committed |= (choice.commit > 0) & (items > 0)
        drawn = self.rewards.draw(self._words(0, step)[0], arm, items)
        run = run._replace(arm=arm, committed=committed)
        return _StepInFlight(run, items, drawn, self._tie(step), self._noise(step + 1))

    def _count(self, carry: _StepInFlight, step: Array) -> LaneState:
        run = carry.run
        played = self._arms == run.arm
        entry = tuple(jnp.where(played, x, 0) for x in self.rewards.entry(carry.items, carry.drawn))
        state = run.state
        if self.bound.has_state:

            def update(seen: Seen, arm: Array, totals: Array) -> Any:
                outcome = Outcome(arm, carry.items, totals.sum(dtype=totals.dtype))
                new = self.bound.policy.update(seen, self.bound.prepared, outcome)
                return jax.tree.map(
                    lambda old, new: jnp.where(carry.items > 0, new, old).astype(old.dtype),
                    seen.state,
                    new,
                )

            state = self._per_lane(update, run, step, run.arm, self.rewards.read(entry)[1])
        return run._replace(ledger=jax.tree.map(jnp.add, run.ledger, entry), state=state)

    @property
    def _arms(self) -> Array:
        return jnp.arange(self.bound.problem.arms, dtype=jnp.int32)[:, None]

    def _per_lane(self, function: Any, run: LaneState, step: Array, *arguments: Any) -> Any:
        problem = self.bound.problem
        items = problem.schedule.items_before(step)

        def one(counts: Array, totals: Array, state: Any, *rest: Any) -> Any:
            return function(Seen(problem, counts, totals, step, items, state), *rest)

        return map_lanes(one, *self.rewards.read(run.ledger), run.state, *arguments)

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
