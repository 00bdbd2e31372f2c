"""A block for many arms, whose step writes to the played arm alone."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Int, PyTree

from jaxbandit.bandits.luck import Luck
from jaxbandit.bandits.rewards import Ledger
from jaxbandit.model.noise import Noise
from jaxbandit.model.policy import Choice
from jaxbandit.model.seen import More
from jaxbandit.model.transition import Opening
from jaxbandit.numerics.arm_terms import ArmTerms
from jaxbandit.numerics.fusion import together
from jaxbandit.numerics.interpreter import Program
from jaxbandit.numerics.lanes import map_lanes, one_lane
from jaxbandit.numerics.over_arms import WRITTEN_OUT, of_arm
from jaxbandit.simulation.backlog import Played
from jaxbandit.simulation.block import Block, Known, LaneState, Running, Tallies, Terms


def sparse_if_quicker(block: Block) -> Block:
    arms = block.bound.problem.arms
    if arms <= WRITTEN_OUT or max(each or 0 for each in block.bound.wanted_noise) >= arms:
        return block
    # XLA compiles a loop with scattered writes as one function, and vectorises less of it. So the
    # work on all the arms must be light, and must outweigh the drawing of a reward.
    if len(_drawing(block).operations) > arms:
        return block

    def choose(
        tallies: Tallies, step: Array, opening: Array, more: More, own: PyTree, noise: Noise
    ) -> Choice:
        return block.choose(step, opening, Known(tallies, more, own), noise)

    def observed() -> tuple[Known, Noise]:
        running = block.resume(block.begin(), jnp.int32(0))
        return block.known(running.state), running.noise

    known, noise = one_lane(jax.eval_shape(observed))
    rule = ArmTerms(choose, known.tallies, np.int32(0), np.False_, known.more, known.own, noise)
    return SparseBlock(**vars(block), rule=rule) if rule.is_light else block


@dataclasses.dataclass(frozen=True)
class SparseBlock(Block):
    """It also keeps what the `rule` works out from each arm alone, in `Running.terms`."""

    rule: ArmTerms

    def resume(self, state: LaneState, step: Array) -> Running:
        running, arms = super().resume(state, step), self.bound.problem.arms
        if not self.rule.types:
            return running

        # By the very code of a step, so that equal arms get equal terms to the last bit.
        def renew(shift: Array, terms: Terms) -> Terms:
            return self._renewed(terms, self._shown(state), (state.arm + shift) % arms)

        blank = [jnp.zeros(state.ledger[0].shape, each) for each in self.rule.types]
        return running._replace(terms=lax.fori_loop(0, arms, renew, blank))

    def _counted(self, items: Array, played: Played, ledger: Ledger) -> Ledger:
        rewards, before = jax.tree.map(lambda x: of_arm(x, played.arm), (self.rewards, ledger))
        after = rewards.added(before, rewards.entry(items, played.drawn))
        # Stored first, or XLA would copy the ledger in order to read it while writing to it.
        arm, *values = together(played.arm, *after)
        return tuple(_put(ledger, arm, values))

    def _renewed(self, terms: Terms, ledger: Ledger, arm: Array) -> Terms:
        if not terms:
            return terms
        rewards, ledger = jax.tree.map(lambda x: of_arm(x, arm), (self.rewards, ledger))
        return _put(terms, arm, jax.vmap(self.rule.of_arm)(arm, *rewards.read(ledger)))

    def _choice(
        self, opening: Opening, step: Array, state: LaneState, noise: Noise, terms: Terms
    ) -> Choice:
        if opening is True or not terms:
            return super()._choice(opening, step, state, noise, terms)

        def choose(terms: Terms, known: Known, noise: Noise) -> Choice:
            tallies, more, own = known
            return self.rule.result(terms, tallies, step, opening, more, own, noise)

        return map_lanes(choose, terms, self.known(state), noise)


def _drawing(block: Block) -> Program:
    """The making of a reward from its random word."""

    def draw(word: Array, items: Array) -> Any:
        luck = Luck(block.key, word, items, items, block.pool)
        vars(luck)["words"] = word, word
        return jax.tree.map(lambda each: each.ravel()[:1], block.rewards).draw(luck, items)

    return Program.of(draw, np.zeros(1, np.uint32), np.int32(1))


def _put(arrays: Any, arm: Int[Array, " lanes"], values: Any) -> list[Array]:
    """Arrays [arms, lanes] with new values for each lane's arm. One past the last is left out."""
    at = arm, jnp.arange(len(arm), dtype=jnp.int32)
    pairs = zip(arrays, values, strict=True)
    return [array.at[at].set(new, mode="drop", unique_indices=True) for array, new in pairs]
