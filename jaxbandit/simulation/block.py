"""The pure core: a block of replications of one point, advanced step by step.

The replication axis ("lanes") is last, so that every operation is a vector loop over it. The arm,
the reward and the next step's noise pass through the loop's carry: XLA would otherwise recompute
the argmax and the generator for every arm and every output.
"""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Float, Int, PyTree, Shaped, UInt32

from jaxbandit.bandits.allocation import Allocation
from jaxbandit.bandits.luck import Luck
from jaxbandit.bandits.rewards import Drawn, Ledger, Rewards
from jaxbandit.model import transition
from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.noise import Noise, draw_noise
from jaxbandit.model.picking import chances
from jaxbandit.model.policy import Choice
from jaxbandit.model.seen import More, Seen, observe
from jaxbandit.model.transition import Opening, Stance
from jaxbandit.numerics import generator
from jaxbandit.numerics.fusion import in_short_loops, stored, together
from jaxbandit.numerics.lanes import map_lanes, one_lane
from jaxbandit.numerics.precision import compensated_sum, narrow
from jaxbandit.simulation.backlog import Backlog, Played
from jaxbandit.simulation.course import Course

#: Each arm's count and total.
Tallies = tuple[Array, Array]
#: What a `SparseBlock` keeps for each arm.
Terms = list[Shaped[Array, "arms lanes"]]


class LaneState(NamedTuple):
    """Where each replication stands between two steps.

    Attributes:
        own: The policy's own state.
        arm, committed: Its `Stance`.
        stopped_at: The items before the step in which it committed, if that is being noted.
        regret: A compensated sum, where the means drift. Otherwise the counts show it.
    """

    ledger: Ledger
    own: PyTree
    arm: Int[Array, " lanes"]
    committed: Bool[Array, " lanes"]
    stopped_at: Int[Array, " lanes"] | None
    regret: tuple[Float[Array, " lanes"], Float[Array, " lanes"]] | None
    backlog: Backlog | None


class Running(NamedTuple):
    """The loop's carry: a state whose last step, of `items` items, is drawn but not yet counted.

    Attributes:
        drawn, chance: As in `Played`.
        tie, noise: The draws for the next step.
    """

    state: LaneState
    items: Int[Array, ""]
    drawn: Drawn
    chance: Float[Array, " lanes"] | None
    tie: UInt32[Array, " lanes"]
    noise: Noise
    terms: Terms


class Known(NamedTuple):
    """All that a policy may know of its own lanes."""

    tallies: Tallies
    more: More
    own: PyTree


@dataclasses.dataclass(frozen=True)
class Block:
    """The replications numbered `replications` of one policy at one point.

    Attributes:
        rewards: Under a prior, those of its arrays that follow the means are [arms, lanes].
        pool: The bandit's.
    """

    bound: BoundPolicy
    rewards: Rewards
    key: UInt32[Array, " 2"]
    replications: Int[Array, " lanes"]
    course: Course | None
    pool: Float[Array, " values"] | None

    @property
    def drifts(self) -> bool:
        return self.course is not None and self.course.drifts

    def begin(self, notes_stop: bool = False) -> LaneState:
        bound, problem, lanes = self.bound, self.bound.problem, len(self.replications)
        own = jax.tree.map(
            lambda leaf: jnp.repeat(jnp.asarray(leaf)[..., None], lanes, axis=-1),
            narrow(bound.policy.init(problem)),
        )
        zeros = jnp.zeros(lanes, jnp.float32)
        return LaneState(
            self.rewards.empty(problem.arms, lanes),
            own,
            arm=jnp.zeros(lanes, jnp.int32),
            committed=jnp.zeros(lanes, bool),
            stopped_at=jnp.full(lanes, problem.horizon, jnp.int32) if notes_stop else None,
            regret=(zeros, zeros) if self.drifts else None,
            backlog=Backlog.empty(bound, self.rewards, lanes) if bound.lookback.steps else None,
        )

    def advance(self, state: LaneState, start: Array, stop: Array) -> LaneState:
        """Play the steps from `start` up to `stop`, on a CPU."""
        return self.pause(self.play(self.resume(state, start), start, stop), stop)

    def play(self, running: Running, start: Array, stop: Array) -> Running:
        """The loop of `advance`. The opening round has its own, which leaves the other leaner."""
        if self.bound.opens:
            first, start = start, jnp.clip(transition.opening_steps(self.bound), start, stop)
            running = lax.fori_loop(first, start, functools.partial(self._step, True), running)

        def step(step: Array, running: Running) -> Running:
            whole = functools.partial(self._step, False, step, running)
            return in_short_loops(whole, len(running.tie))

        return lax.fori_loop(start, stop, step, running)

    def step_before(self, stop: Array, step: Array, running: Running) -> Running:
        """Any one step, which from `stop` on changes nothing."""
        opening = self.bound.opens and step < transition.opening_steps(self.bound)
        return self._step(opening, step, running, is_live=step < stop)

    def resume(self, state: LaneState, step: Array) -> Running:
        """Get ready to play `step`."""
        lanes = len(self.replications)
        chance = jnp.ones(lanes, jnp.float32) if self.bound.has_state else None
        last = jnp.int32(0), self.rewards.nothing(lanes), chance
        return Running(state, *last, self.tie(step), self._noise(step), [])

    def pause(self, running: Running, step: Array) -> LaneState:
        """The state before `step`, with the last one counted."""
        state, items = running.state, running.items
        played = Played(state.arm, running.drawn, running.chance)
        if self.bound.problem.delay is None:
            state = state._replace(own=self._learnt(step - 1, state, items, played))
        if state.backlog:
            state = state._replace(backlog=state.backlog.noted(step - 1, items, played))
        return state._replace(ledger=self._counted(items, played, state.ledger))

    def skip(self, running: Running, start: Array, stop: Array) -> Running:
        """For lanes that have all committed: count these steps' items, but draw no rewards."""
        first, state = self.bound.problem.schedule.items_before(start), running.state
        items = self.bound.problem.schedule.items_before(stop) - first
        if self.course and state.regret:
            loss = self.course.loss(state.arm, first, items)
            state = state._replace(regret=compensated_sum(*state.regret, loss))
        return running._replace(state=state, items=running.items + items)

    def can_commit(self, running: Running) -> bool:
        shapes = one_lane((self.known(running.state), running.noise))
        choose = functools.partial(self.choose, running.items, False)
        return jax.eval_shape(choose, *shapes).commit is not None

    def choose(self, step: Array, opening: Opening, known: Known, noise: Noise) -> Choice:
        """For one lane."""
        return transition.choose(self.bound, self._seen(step, known), noise, opening)

    def read(self, ledger: Ledger) -> Tallies:
        return self._columns().read(ledger)

    def known(self, state: LaneState) -> Known:
        shown, backlog = self._shown(state), state.backlog
        tallies, more = self.read(shown), More(self._columns().read_squares(shown))
        if backlog and backlog.shown:
            more = more._replace(pending=self.read(state.ledger)[0] - tallies[0])
        if backlog and backlog.forgotten:
            more = more._replace(
                recent=self.read(jax.tree.map(jnp.subtract, shown, backlog.forgotten))
            )
        return Known(tallies, more, state.own)

    def tie(self, step: Array) -> UInt32[Array, " lanes"]:
        """The word that breaks a step's ties. It comes with the reward of the step before."""
        return generator.words(self.key, 0, self.replications, step - 1)[1]

    def _step(
        self, opening: Opening, step: Array, running: Running, is_live: Array | None = None
    ) -> Running:
        """Count the last step, and play this one."""
        schedule = self.bound.problem.schedule
        state, terms = self._caught_up(step, self.pause(running, step), running.terms, is_live)
        choice = self._choice(opening, step, state, running.noise, terms)
        before, items = Stance(state.arm, state.committed), schedule.size(step)
        if is_live is not None:
            items = jnp.where(is_live, items, 0)
        allocation, stance = transition.allocate(
            choice, generator.uniform(running.tie), items, before
        )
        if self.rewards.draws_by_arm or not schedule.single or self.bound.has_state:
            arm = stored(allocation.arm)  # Or each loop that needs it would pick it again.
            allocation, stance = allocation._replace(arm=arm), stance._replace(arm=arm)
        luck = Luck(self.key, self.replications, step, schedule.items_before(step), self.pool)
        state, drawn = self._drawn(state, allocation, luck)
        if is_live is not None:
            nothing = self.rewards.nothing(len(self.replications))
            drawn = jax.tree.map(functools.partial(jnp.where, is_live), drawn, nothing)
            stance = stance._replace(arm=jnp.where(is_live, stance.arm, before.arm))
        state = state._replace(**stance._asdict())
        if state.stopped_at is not None:
            now = stance.committed & ~before.committed
            state = state._replace(stopped_at=jnp.where(now, luck.first_item, state.stopped_at))
        chance = allocation.select(chances(choice)) if self.bound.has_state else None
        return Running(state, items, drawn, chance, luck.words[1], self._noise(step + 1), terms)

    def _caught_up(
        self, step: Array, state: LaneState, terms: Terms, is_live: Array | None
    ) -> tuple[LaneState, Terms]:
        """With the outcomes that show before this step, and without those that it forgets."""
        schedule, delay = self.bound.problem.schedule, self.bound.problem.delay
        # The steps that had shown before the last step, and that have now.
        shown = [jnp.maximum(step - 1, 0), step]
        if is_live is not None:
            shown[0] = jnp.where(is_live, shown[0], step)

        def show(
            items: Array, played: Played, carry: tuple[LaneState, Terms]
        ) -> tuple[LaneState, Terms]:
            state, terms = carry
            assert state.backlog
            ledger = self._counted(items, played, self._shown(state))
            own, backlog = self._learnt(step, state, items, played), state.backlog
            state = state._replace(own=own, backlog=backlog._replace(shown=ledger))
            return state, self._renewed(terms, ledger, played.arm)

        if state.backlog and delay is not None:
            shown = [schedule.followed_by(delay, each) for each in shown]
            state, terms = state.backlog.replayed(schedule, shown, show, (state, terms))
        else:
            terms = self._renewed(terms, state.ledger, state.arm)
        if (backlog := state.backlog) and backlog.forgotten:
            recent = self.bound.lookback.recent_items
            gone = [schedule.followed_by(recent, each) for each in shown]
            forgotten = backlog.replayed(schedule, gone, self._counted, backlog.forgotten)
            state = state._replace(backlog=backlog._replace(forgotten=forgotten))
        return state, terms

    def _choice(
        self, opening: Opening, step: Array, state: LaneState, noise: Noise, terms: Terms
    ) -> Choice:
        known = self.known(state)
        if opening is True:
            return transition.untried(known.tallies[0], known.more.pending)
        return map_lanes(functools.partial(self.choose, step, opening), known, noise)

    def _drawn(
        self, state: LaneState, allocation: Allocation, luck: Luck
    ) -> tuple[LaneState, Drawn]:
        played = jax.tree.map(allocation.select, self.rewards)
        if not (self.course and state.regret):
            return state, played.draw(luck, allocation.items)
        drawn, loss = self.course.draw(played, *allocation, luck)
        kept, lost = together(*compensated_sum(*state.regret, loss))
        return state._replace(regret=(kept, lost)), drawn

    def _counted(self, items: Array, played: Played, ledger: Ledger) -> Ledger:
        """A ledger with one more step."""
        return self._columns().added(ledger, self._entry(items, played))

    def _renewed(self, terms: Terms, ledger: Ledger, arm: Array) -> Terms:
        """The terms, with those of each lane's `arm` worked out anew."""
        return terms

    def _learnt(self, step: Array, state: LaneState, items: Array, played: Played) -> PyTree:
        """The policy's own state, once it has been shown a step that `state` does not count."""
        if not self.bound.has_state:
            return state.own

        def update(known: Known, arm: Array, paid: Array, chance: Array) -> PyTree:
            seen = self._seen(step, known)
            return transition.update(self.bound, seen, Allocation(arm, items), paid, chance)

        paid = self.read(self._entry(items, played))[1]
        return map_lanes(update, self.known(state), played.arm, paid, played.chance)

    def _entry(self, items: Array, played: Played) -> Ledger:
        allocation, arms = Allocation(played.arm, items), self.bound.problem.arms
        entry = self._columns().entry(items, played.drawn)
        return tuple(allocation.spread(each, arms) for each in entry)

    def _shown(self, state: LaneState) -> Ledger:
        return (state.backlog and state.backlog.shown) or state.ledger

    def _seen(self, step: Array, known: Known) -> Seen:
        problem = self.bound.problem
        items = problem.schedule.items_before(step)
        return observe(problem, *known.tallies, step, known.own, items, known.more)

    def _noise(self, step: Array) -> Noise:
        return draw_noise(self.bound.wanted_noise, self.key, self.replications, step)

    def _columns(self) -> Rewards:
        return jax.tree.map(lambda each: each.reshape(len(each), -1), self.rewards)
