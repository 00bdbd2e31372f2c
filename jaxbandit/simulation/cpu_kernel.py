"""A CPU's compiled call: several blocks in turn, each advanced through one slice of steps."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import PyTree

from jaxbandit.numerics.compiling import outermost_jit
from jaxbandit.simulation import records
from jaxbandit.simulation.block import Block, LaneState, Running
from jaxbandit.simulation.inputs import TILES, BlockInputs, Slice, Tile
from jaxbandit.simulation.records import Recording, Records

# How often in a run a block checks whether all its lanes have committed, and the fewest steps
# between two checks. One costs about as much as a step.
_CHECKS, _FEWEST_STEPS = 24, 4


def run_blocks(
    inputs: BlockInputs,
    blocks: Array,
    resumed: LaneState,
    steps: Slice,
    lanes: int,
    recording: Recording,
) -> tuple[LaneState, Records]:
    """Advance the first `blocks` blocks, and return the last one's state with the records of all.

    Only a lone block can be resumed.
    """

    def run_tile(tile: Tile, state: LaneState) -> tuple[LaneState, Records]:
        fresh = tile.block.begin(notes_stop=recording.ends)
        state = jax.tree.map(lambda a, b: jnp.where(steps.start == 0, a, b), fresh, state)
        return _run_tile(tile, state, steps, recording)

    @jax.jit  # So that it is traced once, for its shapes and for the loop.
    def run_one(index: Array, state: LaneState) -> tuple[LaneState, Records]:
        return inputs.at(index).map(lanes, run_tile, state)

    def run_block(index: Array, carry: tuple[LaneState, Records]) -> tuple[LaneState, Records]:
        state, noted = run_one(index, carry[0])
        return state, _put(carry[1], index, noted)

    blank = _blank(run_one.eval_shape(blocks, resumed)[1], len(inputs.first))
    return lax.fori_loop(jnp.int32(0), blocks, run_block, (resumed, blank))


def _run_tile(
    tile: Tile, state: LaneState, steps: Slice, recording: Recording
) -> tuple[LaneState, Records]:
    block = tile.block
    running = block.resume(state, steps.start)
    ends_early = not recording.totals and block.can_commit(running)

    def play(running: Running, start: Array, stop: Array) -> Running:
        if ends_early:
            return _until_committed(block, running, start, stop)
        return block.play(running, start, stop)

    def reach(time: Array, carry: tuple[Running, Array, PyTree]) -> tuple[Running, Array, PyTree]:
        running, step, timed = carry
        until = jnp.minimum(steps.marks[time], steps.stop)
        running = play(running, step, until)
        paused = block.pause(running, until)
        noted = records.at_time(tile, paused, until, steps.overshoot[time], recording)
        return running, until, _put(timed, time, noted)

    timed = {}
    if recording.curves or recording.paths:
        shapes = jax.eval_shape(lambda: records.at_time(tile, state, *steps[:2], recording))
        carry = running, steps.start, _blank(shapes, len(steps.marks))
        running, _, timed = lax.fori_loop(steps.times[0], steps.times[1], reach, carry)
    else:
        running = play(running, steps.start, steps.stop)
    state = block.pause(running, steps.stop)
    return state, Records(**timed, **records.at_end(tile, state, recording))


def _until_committed(block: Block, running: Running, start: Array, stop: Array) -> Running:
    stride = jnp.maximum(block.bound.problem.schedule.steps // _CHECKS, _FEWEST_STEPS)

    def is_open(carry: tuple[Running, Array]) -> Array:
        running, step = carry
        return (step < stop) & (lax.pmin(running.state.committed.all().astype(int), TILES) == 0)

    def play(carry: tuple[Running, Array]) -> tuple[Running, Array]:
        running, step = carry
        until = step + jnp.minimum(stride, stop - step)
        return block.play(running, step, until), until

    return block.skip(*lax.while_loop(is_open, play, (running, start)), stop)


def _blank(shapes: PyTree, length: int) -> PyTree:
    return jax.tree.map(lambda each: jnp.zeros((length, *each.shape), each.dtype), shapes)


def _put(arrays: PyTree, index: Any, values: PyTree) -> PyTree:
    def put(array: Array, value: Array) -> Array:
        return lax.dynamic_update_index_in_dim(array, value, index, 0, allow_negative_indices=False)

    return jax.tree.map(put, arrays, values)


compiled_blocks = outermost_jit(run_blocks, "lanes", "recording")
