"""The compiled call: several blocks, each advanced through one slice of steps."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.parameters import unchecked_replace
from jaxbandit.numerics.compiling import outermost_jit
from jaxbandit.simulation.block import Block, LaneState
from jaxbandit.simulation.rewards import Rewards


class PointInputs(NamedTuple):
    """What differs between grid points: parameters, rewards, and which arms are best."""

    values: dict[str, Any]
    rewards: Rewards
    best: Any

    def lanes(self, bound: BoundPolicy, key: Array, replications: Array) -> Block:
        policy = unchecked_replace(bound.policy, self.values)
        return Block(bound._replace(policy=policy), self.rewards, key, replications)


class KernelInputs(NamedTuple):
    """A call's inputs. Arrays have room for a fixed number of blocks, and `blocks` are in use.

    Attributes:
        points: Arrays [blocks, points, ...].
        first: Each block's first replication.
        marks: For each recorded time, the steps that reach it; the last is the horizon.
        overshoot: The items by which those steps pass the time.
    """

    bound: BoundPolicy
    key: Any
    points: PointInputs
    first: Any
    blocks: Any
    marks: Any
    overshoot: Any


class Records(NamedTuple):
    """`counts` is [blocks, times, points, arms, lanes], and `on_best` [blocks, points, lanes]."""

    counts: Any
    on_best: Any


def begin(work: KernelInputs, lanes: int, block: Any = 0) -> LaneState:
    points = jax.tree.map(lambda leaf: leaf[block], work.points)
    replications = jnp.arange(lanes, dtype=jnp.int32)
    return jax.vmap(lambda point: point.lanes(work.bound, work.key, replications).begin())(points)


def run_blocks(
    work: KernelInputs,
    resumed: LaneState | None,
    start: Array,
    stop: Array,
    lanes: int,
    unroll: int,
) -> tuple[LaneState, Records]:
    """Advance each block from `start` to `stop`, and return the last one's state with the records.

    Only a lone block can be resumed. Records are valid for the marks after `start`, up to `stop`.
    """
    template = begin(work, lanes)
    room, times = len(work.first), len(work.marks)
    points = len(template.arm)

    def run_block(block: Array, carry: tuple[LaneState, Records]) -> tuple[LaneState, Records]:
        points = jax.tree.map(lambda leaf: leaf[block], work.points)
        replications = work.first[block] + jnp.arange(lanes, dtype=jnp.int32)

        def per_point(function: Any, run: LaneState) -> Any:
            def one(point: PointInputs, run: LaneState) -> Any:
                return function(point.lanes(work.bound, work.key, replications), run, point.best)

            return jax.vmap(one)(points, run)

        def reach(
            time: Array, carry: tuple[LaneState, Array, Array]
        ) -> tuple[LaneState, Array, Array]:
            run, step, counts = carry
            until = jnp.clip(work.marks[time], start, stop)
            run = per_point(lambda lanes, run, _: lanes.advance(run, step, until, unroll), run)
            then = per_point(
                lambda lanes, run, _: lanes.counts_before(run, work.overshoot[time]), run
            )
            return run, until, counts.at[block, time].set(then)

        run, records = carry
        run = jax.tree.map(lambda a, b: jnp.where(start == 0, a, b), begin(work, lanes, block), run)
        run, _, counts = lax.fori_loop(0, times, reach, (run, start, records.counts))
        on_best = per_point(Block.leader_among, run)
        return run, Records(counts, records.on_best.at[block].set(on_best))

    empty = Records(
        jnp.zeros((room, times, points, work.bound.problem.arms, lanes), jnp.int32),
        jnp.zeros((room, points, lanes), jnp.float32),
    )
    return lax.fori_loop(jnp.int32(0), work.blocks, run_block, (resumed or template, empty))


compiled_blocks = outermost_jit(run_blocks, "lanes", "unroll")
