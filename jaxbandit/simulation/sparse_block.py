"""A block for many arms, whose step writes to the played arm alone."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Int, PyTree

from jaxbandit.bandits.rewards import Ledger
from jaxbandit.model.policy import Choice, Noise
from jaxbandit.model.transition import Opening
from jaxbandit.numerics.arm_terms import ArmTerms
from jaxbandit.numerics.fusion import together
from jaxbandit.numerics.interpreter import Program
from jaxbandit.numerics.lanes import map_lanes, one_lane
from jaxbandit.numerics.over_arms import WRITTEN_OUT, of_arm
from jaxbandit.simulation.block import Block, LaneState, Running, Tallies


def sparse_if_quicker(block: Block) -> Block:
    arms, noise = block.bound.problem.arms, block.bound.policy.noise(block.bound.problem)
    if arms <= WRITTEN_OUT or max(noise.normal or 0, noise.uniform or 0) >= arms:
        return block
    # XLA compiles a loop with scattered writes as one function, and vectorises less of it. So the
    # work on all the arms must be light, and must outweigh the drawing of a reward.
    if len(_drawing(block).operations) > arms:
        return block

    def choose(tallies: Tallies, step: Array, opening: Array, *rest: Any) -> Choice:
        return block.choose(step, opening, tallies, *rest)

    def observed() -> tuple[Tallies, PyTree, Noise]:
        running = block.resume(block.begin(), jnp.int32(0))
        return block.read(running.state.ledger), running.state.own, running.noise

    tallies, own, noise = one_lane(jax.eval_shape(observed))
    rule = ArmTerms(choose, tallies, np.int32(0), np.False_, own, noise)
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
        def renew(shift: Array, terms: list[Array]) -> list[Array]:
            return self._renewed(terms, state._replace(arm=(state.arm + shift) % arms))

        blank = [jnp.zeros(state.ledger[0].shape, each) for each in self.rule.types]
        return running._replace(terms=lax.fori_loop(0, arms, renew, blank))

    def _counted(self, running: Running, entry: Ledger) -> Ledger:
        state = running.state
        played, before = jax.tree.map(lambda x: of_arm(x, state.arm), (self.rewards, state.ledger))
        after = played.added(before, played.entry(running.items, running.drawn))
        # Stored first, or XLA would copy the ledger in order to read it while writing to it.
        arm, *values = together(state.arm, *after)
        return tuple(_put(state.ledger, arm, values))

    def _renewed(self, terms: list[Array], state: LaneState) -> list[Array]:
        if not terms:
            return terms
        played, ledger = jax.tree.map(lambda x: of_arm(x, state.arm), (self.rewards, state.ledger))
        return _put(terms, state.arm, jax.vmap(self.rule.of_arm)(state.arm, *played.read(ledger)))

    def _choice(
        self, opening: Opening, step: Array, state: LaneState, noise: Noise, terms: list[Array]
    ) -> Choice:
        if opening is True or not terms:
            return super()._choice(opening, step, state, noise, terms)

        def choose(terms: list[Array], tallies: Tallies, own: PyTree, noise: Noise) -> Choice:
            return self.rule.result(terms, tallies, step, opening, own, noise)

        return map_lanes(choose, terms, self.read(state.ledger), state.own, noise)


def _drawing(block: Block) -> Program:
    def draw(word: Array, items: Array) -> Array:
        played = jax.tree.map(lambda per_arm: per_arm[:1], block.rewards)
        return played.draw(lambda _: (word, word), items)

    return Program.of(draw, np.zeros(1, np.uint32), np.int32(1))


def _put(arrays: Any, arm: Int[Array, " lanes"], values: Any) -> list[Array]:
    """Arrays [arms, lanes] with new values for each lane's arm. One past the last is left out."""
    at = arm, jnp.arange(len(arm), dtype=jnp.int32)
    pairs = zip(arrays, values, strict=True)
    return [array.at[at].set(new, mode="drop", unique_indices=True) for array, new in pairs]
