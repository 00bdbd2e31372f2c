"""Running one policy through one chunk of a job, a slice of steps at a time."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbandit.model.binding import unusable_choice
from jaxbandit.model.centring import offset
from jaxbandit.model.schedule import Schedule
from jaxbandit.numerics import generator
from jaxbandit.numerics.precision import narrow
from jaxbandit.simulation import kernel
from jaxbandit.simulation.ends import Ends
from jaxbandit.simulation.job import Job
from jaxbandit.simulation.kernel import KernelInputs, Records
from jaxbandit.simulation.layout import Chunk, Layout


class ChunkProgress(NamedTuple):
    """How far one policy has got with a chunk; `state` is the leaves of its `LaneState`."""

    step: int
    state: list[np.ndarray]
    records: Records


class Chunks:
    """A job in one layout."""

    def __init__(self, job: Job, layout: Layout) -> None:
        self._job, self._layout = job, layout
        self._key = generator.key_of(job.request.seed)
        self._blank_states: dict[Any, Any] = {}
        # Consecutive chunks mostly differ only in their replications' numbers.
        self._inputs_from_zero = functools.lru_cache(2 * len(job.policies))(self._new_inputs)

    def inputs(self, policy: int, chunk: Chunk) -> KernelInputs:
        inputs = self._inputs_from_zero(policy, chunk.points, *self._layout.blocks_of(chunk))
        return inputs._replace(first=inputs.first + np.int32(chunk.replications.start))

    def _new_inputs(self, policy: int, some: range, down: int, across: int) -> KernelInputs:
        job, layout = self._job, self._layout
        block = np.arange(layout.room)
        points = some.start + block[:, None] // across * layout.points
        points = np.minimum(points + np.arange(layout.points), some[-1])
        bound = job.bound(policy, some.start)
        marks, overshoot = bound.problem.schedule.reaching(job.times)
        indices = narrow((block % across * layout.lanes, down * across, marks, overshoot))
        return KernelInputs(narrow(bound), self._key, job.point_inputs(policy, points), *indices)

    def run(
        self,
        policy: int,
        chunk: Chunk,
        progress: ChunkProgress | None,
        report: Callable[[ChunkProgress], bool],
    ) -> Ends | None:
        """Go on from `progress` to the horizon, or give None once `report` says to stop."""
        job, layout, inputs = self._job, self._layout, self.inputs(policy, chunk)
        steps = int(inputs.marks[-1])
        while progress is None or progress.step < steps:
            start = progress.step if progress else 0
            stop = min(steps, start + layout.slice_steps) if inputs.blocks == 1 else steps
            progress = self._slice(inputs, progress, start, stop)
            if not report(progress):
                return None
        means = job.sweep.means(np.arange(chunk.points.start, chunk.points.stop))
        return Ends(progress.records, layout, chunk, means, offset(inputs.bound, means), job.own)

    def _slice(
        self, inputs: KernelInputs, earlier: ChunkProgress | None, start: int, stop: int
    ) -> ChunkProgress:
        blank, structure = self._blank_state(inputs)
        state, records = kernel.compiled_blocks(
            inputs,
            jax.tree.unflatten(structure, earlier.state if earlier else blank),
            np.int32(start),
            np.int32(stop),
            lanes=self._layout.lanes,
            unroll=self._layout.unroll,
            recording=self._job.recording,
        )
        records = jax.tree.map(lambda array: np.asarray(array)[: inputs.blocks], records)
        if earlier:
            records = records.after(earlier.records, is_new=inputs.marks > start)
        given = records.counts[:, -1].sum(axis=-2, dtype=np.int32)
        if (given != _items(inputs.bound.problem.schedule, stop)).any():
            raise unusable_choice(inputs.bound.policy)
        # On the host, so that the next slice takes the same compiled path as the first.
        leaves = jax.device_get(jax.tree.leaves(state)) if stop < inputs.marks[-1] else []
        return ChunkProgress(stop, leaves, records)

    def _blank_state(self, inputs: KernelInputs) -> tuple[list[np.ndarray], Any]:
        """Zeros in the shape of a state, so that starting and resuming compile to one program."""
        key = jax.tree.structure(inputs.bound)
        if key not in self._blank_states:
            state = _begin.eval_shape(inputs, self._layout.lanes, self._job.recording)
            shapes, structure = jax.tree.flatten(state)
            self._blank_states[key] = [np.zeros(x.shape, x.dtype) for x in shapes], structure
        return self._blank_states[key]


_begin = jax.jit(kernel.begin, static_argnums=(1, 2))


def _items(schedule: Schedule, steps: int) -> int:
    if schedule.starts is not None:
        return int(np.asarray(schedule.starts)[steps])
    return min(steps * int(schedule.batch or 1), int(schedule.horizon))
