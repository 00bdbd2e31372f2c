"""The compiled call: several blocks, each advanced through one slice of steps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Float, Int, PyTree, Shaped, UInt32

from jaxbandit.bandits import Bandit
from jaxbandit.bandits.rewards import Rewards
from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.centring import offset
from jaxbandit.model.parameters import unchecked_replace
from jaxbandit.model.regret import gaps_of
from jaxbandit.numerics.compiling import outermost_jit
from jaxbandit.numerics.over_arms import of_arm
from jaxbandit.numerics.precision import AnyArray
from jaxbandit.simulation.block import Block, LaneState


class PointInputs(NamedTuple):
    """What differs between points: the policy's parameters, the rewards, and the best arms."""

    values: dict[str, Shaped[AnyArray, "*points"]]
    rewards: Rewards
    best: Bool[AnyArray, "*points arms"]

    @classmethod
    def of(
        cls, bound: BoundPolicy, bandit: Bandit, means: np.ndarray, values: dict[str, Any]
    ) -> "PointInputs":
        schedule, centred = bound.problem.schedule, means - offset(bound, means)
        rewards = bandit.rewards(centred, schedule.horizon, schedule.single)
        return cls(values, rewards, gaps_of(means) == 0)

    def block(self, bound: BoundPolicy, key: AnyArray, replications: Array) -> Block:
        policy = unchecked_replace(bound.policy, self.values)
        return Block(bound._replace(policy=policy), self.rewards, jnp.asarray(key), replications)


class KernelInputs(NamedTuple):
    """A call's inputs. Arrays have `room` for a fixed number of blocks, and `blocks` are in use.

    Attributes:
        points: Arrays [room, points, ...].
        first: Each block's first replication.
        marks: For each recorded time, the steps that reach it; the last is the horizon.
        overshoot: The items by which those steps pass the time.
    """

    bound: BoundPolicy
    key: UInt32[AnyArray, " 2"]
    points: PointInputs
    first: Int[AnyArray, " room"]
    blocks: Int[AnyArray, ""]
    marks: Int[AnyArray, " times"]
    overshoot: Int[AnyArray, " times"]


class Recording(NamedTuple):
    """The optional records. A job that needs neither compiles to a loop without them."""

    playing: bool = False
    ends: bool = False


class Records(NamedTuple):
    """What a call returns of each replication.

    Attributes:
        on_best: The chance that the leader is a best arm.
        playing_best: Whether the item at each time went to a best arm.
        totals, leader, stopped_at: As in `End`, but the totals are centred.
    """

    counts: Int[AnyArray, "blocks times points arms lanes"]
    on_best: Float[AnyArray, "blocks points lanes"]
    playing_best: Bool[AnyArray, "blocks times points lanes"] | None = None
    totals: Shaped[AnyArray, "blocks points arms lanes"] | None = None
    leader: Int[AnyArray, "blocks points lanes"] | None = None
    stopped_at: Int[AnyArray, "blocks points lanes"] | None = None

    def after(self, earlier: "Records", is_new: Bool[AnyArray, " times"]) -> "Records":
        """These records, with an earlier slice's for the times that had passed by then."""
        counts = np.where(is_new[:, None, None, None], self.counts, earlier.counts)
        playing = self.playing_best
        if playing is not None and earlier.playing_best is not None:
            playing = np.where(is_new[:, None, None], playing, earlier.playing_best)
        return self._replace(counts=counts, playing_best=playing)


def begin(
    inputs: KernelInputs, lanes: int, recording: Recording, index: int | Array = 0
) -> LaneState:
    def one(point: PointInputs) -> LaneState:
        block = point.block(inputs.bound, inputs.key, jnp.arange(lanes, dtype=jnp.int32))
        return block.begin(notes_stop=recording.ends)

    return jax.vmap(one)(jax.tree.map(lambda leaf: leaf[index], inputs.points))


def run_blocks(
    inputs: KernelInputs,
    resumed: LaneState,
    start: Array,
    stop: Array,
    lanes: int,
    unroll: int,
    recording: Recording,
) -> tuple[LaneState, Records]:
    """Advance each block from `start` to `stop`, and return the last one's state with the records.

    Only a lone block can be resumed. Records are valid for the marks after `start`, up to `stop`.
    """

    def per_point(index: int | Array, function: Callable[..., Any], state: LaneState) -> Any:
        replications = inputs.first[index] + jnp.arange(lanes, dtype=jnp.int32)

        def one(point: PointInputs, state: LaneState) -> Any:
            return function(point.block(inputs.bound, inputs.key, replications), state, point.best)

        return jax.vmap(one)(jax.tree.map(lambda leaf: leaf[index], inputs.points), state)

    def at_time(time: int | Array) -> Callable[..., dict[str, Array]]:
        def records(block: Block, state: LaneState, best: Array) -> dict[str, Array]:
            counts = {"counts": block.counts_before(state, inputs.overshoot[time])}
            return counts | ({"playing_best": of_arm(best, state.arm)} if recording.playing else {})

        return records

    def at_end(block: Block, state: LaneState, best: Array) -> dict[str, Any]:
        on_best = {"on_best": block.leader_among(state, best)}
        return on_best | (block.ends(state) if recording.ends else {})

    def run_block(index: Array, carry: Any) -> Any:
        def reach(time: Array, carry: Any) -> Any:
            state, step, timed = carry
            until = jnp.clip(inputs.marks[time], start, stop)
            state = per_point(index, lambda b, s, _: b.advance(s, step, until, unroll), state)
            return state, until, _put(timed, (index, time), per_point(index, at_time(time), state))

        state, timed, final = carry
        fresh = begin(inputs, lanes, recording, index)
        state = jax.tree.map(lambda a, b: jnp.where(start == 0, a, b), fresh, state)
        state, _, timed = lax.fori_loop(0, len(inputs.marks), reach, (state, start, timed))
        return state, timed, _put(final, index, per_point(index, at_end, state))

    def blank(function: Callable[..., Any], *leading: int) -> Any:
        shapes = jax.eval_shape(lambda state: per_point(0, function, state), resumed)
        return jax.tree.map(lambda x: jnp.zeros((*leading, *x.shape), x.dtype), shapes)

    room = len(inputs.first)
    carry = resumed, blank(at_time(0), room, len(inputs.marks)), blank(at_end, room)
    state, timed, final = lax.fori_loop(jnp.int32(0), inputs.blocks, run_block, carry)
    return state, Records(**timed, **final)


def _put(records: PyTree, place: Any, values: PyTree) -> PyTree:
    return jax.tree.map(lambda record, value: record.at[place].set(value), records, values)


compiled_blocks = outermost_jit(run_blocks, "lanes", "unroll", "recording")
