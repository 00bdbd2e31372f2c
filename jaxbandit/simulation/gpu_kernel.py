"""An accelerator's compiled calls: one wide block, advanced by a fixed number of steps at a time.

The host launches every iteration of a loop, and waits for the device if the number of iterations
is traced. So that number is fixed, and spare steps do nothing.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import PyTree

from jaxbandit.bandits.rewards import Rewards
from jaxbandit.model.policy import Policy
from jaxbandit.numerics.lanes import one_lane
from jaxbandit.numerics.over_arms import WRITTEN_OUT
from jaxbandit.numerics.unstacking import call_unstacked, is_unstacked, stack, unstack
from jaxbandit.simulation import records
from jaxbandit.simulation.block import Block, LaneState, Running
from jaxbandit.simulation.inputs import BlockInputs, Slice, Tile
from jaxbandit.simulation.records import Recording, Records

# The steps that a call may take. Few lengths mean few compilations.
_STRIDES = sorted({*(factor << shift for factor in (1, 3, 5) for shift in range(6)), 64, 128, 256})
# A call reads and writes the state once more, and has launches of its own.
_CALL_STEPS = 8
# A kernel takes as many steps as these allow, which bounds the time to compile it.
_MOST_OPERATIONS, _MOST_FUSED, _MOST_FUSED_TIMES_ARMS = 4000, 16, 50
# If a policy keeps more numbers than this, XLA cuts several steps into even more kernels.
_MOST_OWN_STATE = 8


def run_block(
    inputs: BlockInputs,
    state: LaneState | None,
    steps: Slice,
    lanes: int,
    recording: Recording,
    is_settled: bool,
) -> tuple[LaneState, Records]:
    """Queue the calls for one slice. Only its curves are waited for, after the last call.

    Args:
        is_settled: Every lane has committed, and no more rewards are needed.
    """
    inputs, stride = jax.device_put(inputs), stride_for(np.asarray(steps.marks))
    state = begin(inputs, lanes, recording) if state is None else state
    step, timed = int(steps.start), []
    for time in range(*steps.times):
        until = min(int(steps.marks[time]), int(steps.stop))
        if is_settled:
            state = skip(inputs, state, np.array([step, until], np.int32))
        else:
            for start in range(step, until, stride):
                state = advance(inputs, state, np.array([start, until], np.int32), stride)
        timed.append(
            at_time(inputs, state, np.array([until, steps.overshoot[time]], np.int32), recording)
        )
        step = until
    final = at_end(inputs, state, recording)
    spare = int(steps.times[0]), len(steps.marks) - int(steps.times[1])

    def along_time(*each: np.ndarray) -> np.ndarray:
        return np.pad(np.stack(each, axis=1), [(0, 0), spare, *[(0, 0)] * (each[0].ndim - 1)])

    return state, Records(**jax.tree.map(along_time, *jax.device_get(timed)), **final)


def stride_for(marks: np.ndarray) -> int:
    """The steps in a call that reach these marks with the least work."""
    gaps = np.diff(marks, prepend=0).astype(np.int64)
    return min(_STRIDES, key=lambda n: (-(-gaps // n)).sum() * (n + _CALL_STEPS))


def advance_tile(
    block: Block, state: LaneState, start: Array, stop: Array, steps: int
) -> LaneState:
    """As `Block.advance`, for at most `steps` steps. Those from `stop` on do nothing."""
    stop = start + jnp.minimum(steps, stop - start)  # Whole kernels may hold a few more.

    def numbered(index: Array | int) -> Array:
        return start + jnp.minimum(index, stop - start)  # `start + index` could overflow.

    # A backlog, or the periods under a prior, are read a row at a time: that needs the lanes' axis.
    has_rows = state.backlog or (block.course and block.drifts and block.course.means.ndim > 2)
    if block.bound.problem.arms <= WRITTEN_OUT and not has_rows:
        return _in_registers(block, state, numbered, stop, steps)

    def step(index: Array, running: Running) -> Running:
        return block.step_before(stop, numbered(index), running)

    return block.pause(lax.fori_loop(0, steps, step, block.resume(state, start)), numbered(steps))


def _in_registers(
    block: Block, state: LaneState, numbered: Callable[[Array], Array], stop: Array, steps: int
) -> LaneState:
    """Each thread takes one lane through several steps, in one kernel."""

    course = block.course if block.drifts else None  # A prior is in the rewards already.

    def of_lane(method: Any) -> Any:
        def call(lane: tuple[Policy, Rewards, Array, Array], *arguments: Any) -> Any:
            policy, rewards, key, replication = lane
            bound = block.bound._replace(policy=policy)
            one = Block(bound, rewards, key, replication[None], course, block.pool)
            return method(one, *arguments)

        # Under `jit` it is traced once, however often it is repeated.
        return jax.jit(functools.partial(call_unstacked, call))

    resume, step, pause = map(of_lane, (Block.resume, Block.step_before, Block.pause))
    # Under a prior, some of the rewards' arrays have the lanes' axis.
    by_lane = jax.tree.map(lambda leaf: -1 if leaf.ndim > 1 else None, block.rewards)
    rewards = jax.tree.map(lambda leaf: unstack(leaf, trailing=leaf.ndim - 1), block.rewards)
    policy, key = block.bound.policy, unstack(block.key)
    has_table = any(jnp.ndim(leaf) > 1 for leaf in jax.tree.leaves(block.bound.prepared))

    def iteration(
        done: Array, fused: int, rewards: Rewards, replication: Array, state: LaneState
    ) -> LaneState:
        lane = *_in_the_thread((policy, rewards, key), replication), replication
        # Where the step picks a row of a table, every lane would get its own copy of the row.
        done = done if has_table else _in_the_thread(done, replication)
        running = resume(lane, state, numbered(done))
        for index in range(fused):
            running = step(lane, stop, numbered(done + index), running)
        return pause(lane, running, numbered(done + fused))

    lanes = jax.tree.map(lambda leaf: unstack(leaf[..., None, :], trailing=1), state)
    lane = policy, jax.tree.map(lambda x: jax.ShapeDtypeStruct((), x.dtype), rewards), key, stop
    running = resume.eval_shape(lane, one_lane(lanes), stop)
    operations = len(step.trace(lane, stop, stop, running).jaxpr.eqns)
    iterations = math.ceil(steps / _most_fused(operations, block.bound.problem.arms, lanes))
    fused = math.ceil(steps / iterations)

    def in_lanes(index: Array, lanes: LaneState) -> LaneState:
        one = functools.partial(iteration, index * fused, fused)
        return jax.vmap(one, (by_lane, -1, -1), -1)(rewards, block.replications, lanes)

    lanes = lax.fori_loop(0, iterations, in_lanes, lanes)
    return jax.tree.map(lambda leaf: stack(leaf)[..., 0, :], lanes, is_leaf=is_unstacked)


def _most_fused(operations: int, arms: int, lanes: LaneState) -> int:
    """The steps in one kernel, from the operations in one step."""
    if len(jax.tree.leaves(lanes.own)) > _MOST_OWN_STATE:
        return 1
    return max(1, min(_MOST_FUSED, _MOST_OPERATIONS // operations, _MOST_FUSED_TIMES_ARMS // arms))


def _in_the_thread(shared: PyTree, replication: Array) -> PyTree:
    """The same numbers, each plus a zero that XLA takes to differ between the lanes.

    It would otherwise give whatever all lanes share, such as ln t, a kernel of its own.
    """
    zero = replication >> 31

    def own(leaf: Array) -> Array:
        is_number = not jnp.ndim(leaf) and jnp.issubdtype(leaf.dtype, jnp.number)
        return leaf + zero.astype(leaf.dtype) if is_number else leaf

    return jax.tree.map(own, shared)


@jax.jit(static_argnums=(1, 2))
def begin(inputs: BlockInputs, lanes: int, recording: Recording) -> LaneState:
    return inputs.map(lanes, lambda tile: tile.block.begin(notes_stop=recording.ends))


@jax.jit(static_argnums=3)
def advance(inputs: BlockInputs, state: LaneState, span: Array, stride: int) -> LaneState:
    """Play `stride` steps from `span[0]`, or fewer if they would pass `span[1]`."""
    start, stop = span
    return _map(inputs, state, lambda tile, old: advance_tile(tile.block, old, start, stop, stride))


@jax.jit
def skip(inputs: BlockInputs, state: LaneState, span: Array) -> LaneState:
    def one(tile: Tile, state: LaneState) -> LaneState:
        block = tile.block
        return block.pause(block.skip(block.resume(state, span[0]), *span), span[1])

    return _map(inputs, state, one)


@jax.jit(static_argnums=3)
def at_time(inputs: BlockInputs, state: LaneState, time: Array, recording: Recording) -> Any:
    step, overshoot = time
    return _map(
        inputs, state, lambda tile, now: records.at_time(tile, now, step, overshoot, recording)
    )


@jax.jit(static_argnums=2)
def at_end(inputs: BlockInputs, state: LaneState, recording: Recording) -> dict[str, Array]:
    return _map(inputs, state, functools.partial(records.at_end, recording=recording))


def _map(inputs: BlockInputs, state: LaneState, function: Any) -> Any:
    return inputs.map(state.arm.shape[-1], function, state)
