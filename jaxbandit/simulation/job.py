"""One simulation's fixed inputs, and the running of any chunk of it."""

import functools
import math
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbandit.model.binding import BoundPolicy, unusable_choice
from jaxbandit.model.sweep import Sweep
from jaxbandit.numerics import generator
from jaxbandit.numerics.precision import narrow
from jaxbandit.simulation import kernel
from jaxbandit.simulation.layout import Chunk, Layout
from jaxbandit.simulation.rewards import check_resolution, rewards_of


class ChunkProgress(NamedTuple):
    """How far one policy has got with a chunk; `run` is the leaves of the core's state."""

    step: int
    run: list[Any]
    records: kernel.Records


class Job:
    """`times` are the item counts at which regret is recorded; the last is the horizon."""

    def __init__(self, sweep: Sweep, times: np.ndarray, seed: int) -> None:
        self.sweep, self.times, self.seed = sweep, times, seed
        self.policies = range(len(sweep.policies))
        # Chunks go through the groups in order, so a few recent bound policies are enough.
        self._bound_policies = functools.lru_cache(8 * len(sweep.policies))(
            lambda policy, point: narrow(sweep.bound(policy, point))
        )
        self._blank_runs: dict[Any, Any] = {}
        self._lock = threading.Lock()
        for policy in self.policies:
            check_resolution(self.bound(policy, 0), sweep.bandit.points)

    def bound(self, policy: int, point: int) -> BoundPolicy:
        with self._lock:
            return self._bound_policies(policy, point - point % self.sweep.group)

    @property
    def steps(self) -> int:
        return max(int(self.bound(policy, 0).problem.schedule.steps) for policy in self.policies)

    def points(self, policy: int, points: np.ndarray) -> kernel.PointInputs:
        means = self.sweep.means(points)
        return kernel.PointInputs(
            narrow(self.sweep.values(policy, points)),
            rewards_of(self.bound(policy, int(points.flat[0])), means),
            means == means.max(axis=-1, keepdims=True),
        )

    def work(self, layout: Layout, policy: int, chunk: Chunk) -> kernel.KernelInputs:
        down, across = _blocks(layout, chunk)
        block = np.arange(layout.room)
        points = chunk.points.start + block[:, None] // across * layout.points
        points = np.minimum(points + np.arange(layout.points), chunk.points[-1])
        bound = self.bound(policy, chunk.points.start)
        marks, overshoot = bound.problem.schedule.reaching(self.times)
        first = chunk.replications.start + block % across * layout.lanes
        key = generator.key_of(self.seed)
        indices = narrow((first, down * across, marks, overshoot))
        return kernel.KernelInputs(bound, key, self.points(policy, points), *indices)

    def run(
        self,
        layout: Layout,
        policy: int,
        chunk: Chunk,
        partial: ChunkProgress | None,
        report: Callable[[ChunkProgress], bool],
    ) -> ChunkProgress:
        """Take a policy through a chunk, slice by slice, for as long as `report` says to go on."""
        work = self.work(layout, policy, chunk)
        leaves, structure = self._blank_run(layout, work)
        steps = int(work.marks[-1])
        while partial is None or partial.step < steps:
            start = partial.step if partial else 0
            stop = min(steps, start + layout.slice_steps) if work.blocks == 1 else steps
            run, records = kernel.compiled_blocks(
                work,
                jax.tree.unflatten(structure, partial.run if partial else leaves),
                np.int32(start),
                np.int32(stop),
                lanes=layout.lanes,
                unroll=layout.unroll,
            )
            counts, on_best = (np.asarray(array)[: work.blocks] for array in records)
            if partial:
                fresh = (work.marks > start)[:, None, None, None]
                counts = np.where(fresh, counts, partial.records.counts)
            # On the host, so that the next slice takes the same compiled path as the first.
            state = jax.device_get(jax.tree.leaves(run)) if stop < steps else []
            if (counts[:, -1].sum(axis=-2, dtype=np.int32) != _items(work.bound, stop)).any():
                raise unusable_choice(work.bound.policy)
            partial = ChunkProgress(stop, state, kernel.Records(counts, on_best))
            if not report(partial):
                break
        return partial

    def _blank_run(self, layout: Layout, work: kernel.KernelInputs) -> tuple[list[np.ndarray], Any]:
        """Zeros in the shape of a run, so that starting and resuming compile to one program."""
        key = jax.tree.structure(work.bound), layout.points, layout.lanes
        if key not in self._blank_runs:
            shapes, structure = jax.tree.flatten(_begin.eval_shape(work, layout.lanes))
            self._blank_runs[key] = [np.zeros(x.shape, x.dtype) for x in shapes], structure
        return self._blank_runs[key]


_begin = jax.jit(kernel.begin, static_argnums=1)


def by_replication(layout: Layout, chunk: Chunk, blocks: np.ndarray) -> np.ndarray:
    """From [blocks, points, ..., lanes] to float64 [points, ..., replications], unpadded."""
    down, across = _blocks(layout, chunk)
    tiled = np.moveaxis(blocks.reshape(down, across, *blocks.shape[1:]), 1, -2)
    flat = tiled.astype(np.float64, order="C").reshape(
        -1, *blocks.shape[2:-1], across * layout.lanes
    )
    return flat[: len(chunk.points), ..., : len(chunk.replications)]


def _blocks(layout: Layout, chunk: Chunk) -> tuple[int, int]:
    points, replications = len(chunk.points), len(chunk.replications)
    return math.ceil(points / layout.points), math.ceil(replications / layout.lanes)


def _items(bound: BoundPolicy, steps: int) -> int:
    schedule = bound.problem.schedule
    if schedule.starts is not None:
        return int(np.asarray(schedule.starts)[steps])
    return min(steps * int(schedule.batch or 1), int(schedule.horizon))
