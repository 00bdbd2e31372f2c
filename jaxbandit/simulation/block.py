"""The pure core: a block of replications of one point, advanced step by step.

The replication axis ("lanes") is last, so that every operation is a vector loop over it. The arm,
the reward and the next step's noise pass through the loop's carry: XLA would otherwise recompute
the argmax and the generator for every arm and every output.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Int, PyTree, Shaped, UInt32

from jaxbandit.bandits.allocation import Allocation
from jaxbandit.bandits.rewards import Ledger, Rewards
from jaxbandit.model import transition
from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.policy import Choice, Noise
from jaxbandit.model.seen import Seen, observe
from jaxbandit.model.transition import Opening, Stance
from jaxbandit.numerics import generator, samplers
from jaxbandit.numerics.fusion import in_short_loops, stored, together
from jaxbandit.numerics.lanes import map_lanes, one_lane
from jaxbandit.numerics.precision import narrow

#: Each arm's count and total.
Tallies = tuple[Array, Array]

# Lanes that fit one vector run up to four times as slowly in short loops.
_ONE_VECTOR = 16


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


class Running(NamedTuple):
    """The loop's carry: a state whose last step, of `items` items, is drawn but not yet counted.

    Attributes:
        tie, noise: The draws for the next step.
        terms: What a `SparseBlock` keeps for each arm.
    """

    state: LaneState
    items: Int[Array, ""]
    drawn: Shaped[Array, " lanes"]
    tie: UInt32[Array, " lanes"]
    noise: Noise
    terms: list[Shaped[Array, "arms lanes"]]


@dataclasses.dataclass(frozen=True)
class Block:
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

    def advance(self, state: LaneState, start: Array, stop: Array) -> LaneState:
        """Play the steps from `start` up to `stop`, on a CPU."""
        return self.pause(self.play(self.resume(state, start), start, stop), stop)

    def play(self, running: Running, start: Array, stop: Array) -> Running:
        """The loop of `advance`. The opening round has its own, which leaves the other leaner."""
        if opening := transition.opening_steps(self.bound):
            first, start = start, jnp.clip(opening, start, stop)
            running = lax.fori_loop(first, start, functools.partial(self._step, True), running)

        def step(step: Array, running: Running) -> Running:
            whole, lanes = functools.partial(self._step, False, step, running), len(running.tie)
            return in_short_loops(whole, lanes) if lanes > _ONE_VECTOR else whole()

        return lax.fori_loop(start, stop, step, running)

    def step_before(self, stop: Array, step: Array, running: Running) -> Running:
        """Any one step, which from `stop` on changes nothing."""
        opening = transition.opening_steps(self.bound)
        return self._step(opening > 0 and step < opening, step, running, is_live=step < stop)

    def resume(self, state: LaneState, step: Array) -> Running:
        """Get ready to play `step`."""
        nothing = self.rewards.nothing(len(self.replications))
        noise = draw_noise(self.bound, self.key, self.replications, step)
        return Running(state, jnp.int32(0), nothing, self.tie(step), noise, [])

    def pause(self, running: Running, step: Array) -> LaneState:
        """The state before `step`, with the last one counted."""
        state, arms = running.state, self.bound.problem.arms
        allocation, columns = Allocation(state.arm, running.items), self._columns()
        entry = tuple(
            allocation.spread(each, arms) for each in columns.entry(running.items, running.drawn)
        )
        own = state.own
        if self.bound.has_state:
            paid = columns.read(entry)[1]
            update = functools.partial(self._update, step - 1, running.items)
            own = map_lanes(update, self.read(state.ledger), own, state.arm, paid)
        return state._replace(ledger=self._counted(running, entry), own=own)

    def skip(self, running: Running, start: Array, stop: Array) -> Running:
        """For lanes that have all committed: count these steps' items, but draw no rewards."""
        before = self.bound.problem.schedule.items_before
        return running._replace(items=running.items + before(stop) - before(start))

    def can_commit(self, running: Running) -> bool:
        shapes = one_lane((self.read(running.state.ledger), running.state.own, running.noise))
        choose = functools.partial(self.choose, running.items, False)
        return jax.eval_shape(choose, *shapes).commit is not None

    def choose(
        self, step: Array, opening: Opening, tallies: Tallies, own: PyTree, noise: Noise
    ) -> Choice:
        """For one lane."""
        return transition.choose(self.bound, self._seen(tallies, own, step), noise, opening)

    def read(self, ledger: Ledger) -> Tallies:
        return self._columns().read(ledger)

    def tie(self, step: Array) -> UInt32[Array, " lanes"]:
        """The word that breaks a step's ties. It comes with the reward of the step before."""
        return self._words(0, step - 1)[1]

    def _step(
        self, opening: Opening, step: Array, running: Running, is_live: Array | None = None
    ) -> Running:
        """Count the last step, and play this one."""
        state, schedule = self.pause(running, step), self.bound.problem.schedule
        terms = self._renewed(running.terms, state)
        choice = self._choice(opening, step, state, running.noise, terms)
        before, items = Stance(state.arm, state.committed), schedule.size(step)
        if is_live is not None:
            items = jnp.where(is_live, items, 0)
        allocation, stance = transition.allocate(
            choice, generator.uniform(running.tie), items, before
        )
        if not schedule.single:  # Or each loop of a batch's sampler would pick the arm again.
            arm = stored(allocation.arm)
            allocation, stance = allocation._replace(arm=arm), stance._replace(arm=arm)
        words = functools.cache(lambda stream: together(*self._words(stream, step)))
        drawn = jax.tree.map(allocation.select, self.rewards).draw(words, items)
        if is_live is not None:
            drawn = jnp.where(is_live, drawn, self.rewards.nothing(len(drawn)))
            stance = stance._replace(arm=jnp.where(is_live, stance.arm, before.arm))
        state = state._replace(**stance._asdict())
        if state.stopped_at is not None:
            now = stance.committed & ~before.committed
            stopped_at = jnp.where(now, schedule.items_before(step), state.stopped_at)
            state = state._replace(stopped_at=stopped_at)
        noise = draw_noise(self.bound, self.key, self.replications, step + 1)
        return Running(state, items, drawn, words(0)[1], noise, terms)

    def _choice(
        self, opening: Opening, step: Array, state: LaneState, noise: Noise, terms: list[Array]
    ) -> Choice:
        tallies = self.read(state.ledger)
        if opening is True:
            return transition.untried(tallies[0])
        return map_lanes(functools.partial(self.choose, step, opening), tallies, state.own, noise)

    def _counted(self, running: Running, entry: Ledger) -> Ledger:
        """The ledger with the last step's entry added."""
        return self._columns().added(running.state.ledger, entry)

    def _renewed(self, terms: list[Array], state: LaneState) -> list[Array]:
        """The terms, with those of each lane's `state.arm` worked out anew."""
        return terms

    def _update(
        self,
        step: Array,
        items: Array,
        tallies: Tallies,
        own: PyTree,
        arm: Array,
        paid: Array,
    ) -> PyTree:
        seen = self._seen(tallies, own, step)
        return transition.update(self.bound, seen, Allocation(arm, items), paid)

    def _seen(self, tallies: Tallies, own: PyTree, step: Array) -> Seen:
        problem = self.bound.problem
        return observe(problem, *tallies, step, own, problem.schedule.items_before(step))

    def _columns(self) -> Rewards:
        return jax.tree.map(lambda per_arm: per_arm[:, None], self.rewards)

    def _words(self, stream: int, step: Array) -> tuple[Array, Array]:
        return generator.words(self.key, stream, self.replications, step)


def draw_noise(bound: BoundPolicy, key: Array, replications: Array, step: Array) -> Noise:
    """The policy's own draws, [draws, lanes]: normals on odd streams, uniforms on even ones."""
    wanted = bound.policy.noise(bound.problem)

    def drawn(variate: Callable[[Array], Array], first_stream: int, count: int) -> Array:
        streams = first_stream + 2 * np.arange(-(-count // 2))[:, None]
        halves = together(*generator.words(key, streams, replications, step))
        return jnp.concatenate([variate(half) for half in halves])[:count]

    return Noise(
        drawn(samplers.normal, 1, wanted.normal) if wanted.normal else None,
        drawn(generator.uniform, 2, wanted.uniform) if wanted.uniform else None,
    )
