"""The calls that make up one chunk of a job, each run a slice of steps at a time."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Int

from jaxbandit.model.binding import unusable_choice
from jaxbandit.model.centring import offset
from jaxbandit.model.schedule import Schedule
from jaxbandit.numerics import generator
from jaxbandit.numerics.precision import narrow
from jaxbandit.simulation import cpu_kernel, gpu_kernel
from jaxbandit.simulation.block import LaneState
from jaxbandit.simulation.ends import TileSetting
from jaxbandit.simulation.inputs import BlockInputs, Slice
from jaxbandit.simulation.job import Job
from jaxbandit.simulation.layout import Chunk, Layout
from jaxbandit.simulation.records import Recording, Records


class Call(NamedTuple):
    """One policy on some of a chunk's points, with the replications counted from zero.

    Attributes:
        setting: Of the tiles of the `blocks` that are in use.
        rows: For each of the `points`, its tiles among those.
    """

    policy: int
    points: Int[np.ndarray, " points"]
    inputs: BlockInputs
    blocks: int
    setting: TileSetting
    rows: Int[np.ndarray, "points across"]


class CallProgress(NamedTuple):
    """How far a call has got; `state` is the leaves of its `LaneState`."""

    step: int
    state: list[Any]
    records: Records


class Chunks:
    """A job in one layout. With `fused`, it runs in the form that suits an accelerator."""

    def __init__(self, job: Job, layout: Layout, fused: bool) -> None:
        self._job, self._layout, self._fused = job, layout, fused
        self._key = generator.key_of(job.request.seed)
        self._blank_states: dict[Any, Any] = {}
        # Consecutive chunks mostly differ only in their replications' numbers.
        self._calls = functools.lru_cache(4)(self._new_calls)
        # A chunk that spans the parameters comes back to each of their values.
        values = job.sweep.size // len(job.sweep.bandit.points) * len(job.policies)
        self._bound = functools.lru_cache(values * layout.spans_parameters)(job.bound)

    def of_round(self, replications: range) -> Iterator[Chunk]:
        sweep, points = self._job.sweep, len(self._job.sweep.bandit.points)
        sizes = (points, points) if self._layout.spans_parameters else (sweep.size, sweep.group)
        return self._layout.chunks(*sizes, replications)

    def points(self, some: range) -> np.ndarray:
        """A chunk's places in the sweep."""
        sweep, points = self._job.sweep, np.arange(some.start, some.stop)
        if not self._layout.spans_parameters:
            return points
        return np.add.outer(np.arange(0, sweep.size, len(sweep.bandit.points)), points).ravel()

    def own_points(self, policy: int, some: range) -> np.ndarray:
        """For each of a chunk's points, the one at which a policy is run in its stead."""
        points = self.points(some)
        return self._job.sweep.own(policy, points) if self._layout.spans_parameters else points

    def calls(self, chunk: Chunk) -> list[Call]:
        return self._calls(chunk.points, len(chunk.replications))

    def _new_calls(self, some: range, replications: int) -> list[Call]:
        calls, sweep = [], self._job.sweep
        for policy in self._job.policies:
            layout, points = self._layout, np.unique(self.own_points(policy, some))
            if layout.spans_parameters:
                layout = layout.narrowed(sweep.own_group(policy))
            size, group = layout.points_per_call(replications), sweep.group_of(policy)
            for together in np.split(points, np.flatnonzero(np.diff(points // group)) + 1):
                for part in np.split(together, range(size, len(together), size)):
                    calls.append(self._new_call(policy, layout, part, replications))
        return calls

    def _new_call(self, policy: int, layout: Layout, points: np.ndarray, count: int) -> Call:
        job, tiling = self._job, layout.tiling(len(points), count)
        bound = self._bound(policy, int(points[0] - points[0] % job.sweep.group_of(policy)))
        tiles = points[tiling.points]
        given = job.point_inputs(bound, policy, tiles)
        inputs = BlockInputs(
            narrow(bound), job.scenarios[policy], self._key, given, tiling.first, tiling.filled
        )
        means = job.sweep.means(tiles[: tiling.blocks].ravel())
        filled = np.broadcast_to(tiling.filled, tiles.shape)[: tiling.blocks].ravel()
        setting = TileSetting(means, offset(bound, means), filled)
        return Call(policy, points, inputs, tiling.blocks, setting, tiling.rows)

    def run(
        self,
        call: Call,
        first: int,
        progress: CallProgress | None,
        report: Callable[[CallProgress], bool],
    ) -> Records | None:
        """Go on from `progress` to the horizon, or give None once `report` says to stop."""
        inputs = call.inputs._replace(first=call.inputs.first + np.int32(first))
        schedule, recording = inputs.bound.problem.schedule, self._job.recording
        marks, overshoot = schedule.reaching(self._job.times)
        if progress:  # It goes on with the records that it has begun.
            recording = recording._replace(paths=progress.records.counts_over_time is not None)
        is_settled = False
        while progress is None or progress.step < marks[-1]:
            start, stop = progress.step if progress else 0, int(marks[-1])
            if call.blocks == 1 and not is_settled:
                stop = min(stop, start + self._layout.slice_steps)
            steps = Slice.of(start, stop, marks, overshoot)
            if self._fused:
                state, records = self._fused_slice(inputs, progress, steps, recording, is_settled)
            else:
                state, records = self._slice(inputs, call.blocks, progress, steps, recording)
            status = _fused_status if self._fused else _status
            is_valid, is_whole, has_committed = status(
                records.regret, records.counts, state.committed, _items(schedule, stop)
            )
            if not is_valid:
                valid = self._job.sweep.bandit.valid_means
                raise ValueError(f"the prior's means must be {valid}, and in a rare draw were not")
            if not is_whole:
                raise unusable_choice(inputs.bound.policy)
            is_settled = bool(has_committed) and not recording.totals
            records = records.after(progress.records, int(steps.times[0])) if progress else records
            leaves = jax.tree.leaves(state) if stop < marks[-1] else []
            progress = CallProgress(stop, leaves, records)
            if not report(progress):
                return None
        return progress.records

    def _slice(
        self,
        inputs: BlockInputs,
        blocks: int,
        earlier: CallProgress | None,
        steps: Slice,
        recording: Recording,
    ) -> tuple[LaneState, Records]:
        state, records = cpu_kernel.compiled_blocks(
            inputs,
            np.int32(blocks),
            self._state(inputs, earlier),
            steps,
            lanes=self._layout.lanes,
            recording=recording,
        )

        def by_tile(array: jax.Array) -> np.ndarray:
            return np.asarray(array)[:blocks].reshape(-1, *array.shape[2:])

        # On the host, so that the next slice takes the same compiled path as the first.
        return jax.tree.map(np.asarray, state), jax.tree.map(by_tile, records)

    def _fused_slice(
        self,
        inputs: BlockInputs,
        earlier: CallProgress | None,
        steps: Slice,
        recording: Recording,
        is_settled: bool,
    ) -> tuple[LaneState, Records]:
        state = earlier and self._state(inputs, earlier)
        lanes = self._layout.lanes
        return gpu_kernel.run_block(inputs.at(0), state, steps, lanes, recording, is_settled)

    def _state(self, inputs: BlockInputs, earlier: CallProgress | None) -> LaneState:
        """The earlier state, or else zeros, so that starting and resuming are one program."""
        key = jax.tree.structure((inputs.bound, inputs.points.rewards)), inputs.points.best.shape
        if key not in self._blank_states:
            shapes = gpu_kernel.begin.eval_shape(
                inputs.at(0), self._layout.lanes, self._job.recording
            )
            leaves, structure = jax.tree.flatten(shapes)
            self._blank_states[key] = [np.zeros(x.shape, x.dtype) for x in leaves], structure
        blank, structure = self._blank_states[key]
        return jax.tree.unflatten(structure, earlier.state if earlier else blank)


def _status(regret: Any, counts: Any, committed: Any, items: int) -> tuple[Any, Any, Any]:
    """Whether the means were valid, every item went to an arm, and every lane has committed."""
    is_valid = regret is None or (abs(regret) < np.inf).all()
    return is_valid, (counts.sum(axis=-2, dtype=jnp.int32) == items).all(), committed.all()


_fused_status = jax.jit(_status)


def _items(schedule: Schedule, steps: int) -> int:
    if schedule.starts is not None:
        return int(np.asarray(schedule.starts)[steps])
    return min(steps * int(schedule.batch or 1), int(schedule.horizon))
