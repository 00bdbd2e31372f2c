"""The host loop: chunks go out to worker threads and are tallied in a fixed order."""

import collections
import itertools
import math
import threading
from concurrent import futures
from typing import Any

import jax
import numpy as np

from jaxbandit.simulation import cluster
from jaxbandit.simulation.checkpoints import Checkpoint, JobProgress
from jaxbandit.simulation.identity import Request
from jaxbandit.simulation.job import ChunkProgress, Job, by_replication
from jaxbandit.simulation.layout import Chunk
from jaxbandit.simulation.rare_losses import StandardErrors
from jaxbandit.simulation.running_stats import RunningStats
from jaxbandit.utils.progress import progress_bar


class Runner:
    """Runs a job to the most replications, or until every standard error is under the target."""

    def __init__(self, job: Job, progress: JobProgress, checkpoint: Checkpoint | None) -> None:
        self._job, self._progress, self._checkpoint = job, progress, checkpoint
        self._stopping = threading.Event()
        self._thread = threading.local()

    def run(self, request: Request, errors: StandardErrors) -> RunningStats:
        progress, devices = self._progress, cluster.workers()
        unassigned = iter(devices)
        pool = futures.ThreadPoolExecutor(
            len(devices), initializer=lambda: setattr(self._thread, "device", next(unassigned))
        )
        try:
            self._catch_up(pool, len(devices))
            while True:
                self._run_round(pool, len(devices))
                stats, done = cluster.combined(progress.stats), progress.round.stop
                if (stats.replications != done).any():
                    raise ValueError(
                        f"some points got {stats.replications.min():,.0f} replications instead of "
                        f"{done:,}, so the checkpoints are not all of one run; use another path"
                    )
                needed = _needed(request, errors, stats, done)
                if needed <= done:
                    return stats
                progress.round, progress.chunks_done = range(done, needed), 0
        finally:
            self._stopping.set()
            pool.shutdown(cancel_futures=True)

    def _catch_up(self, pool: futures.Executor, workers: int) -> None:
        """A process may have been stopped just before a round that the others had begun."""
        progress = self._progress
        rounds = cluster.gathered([progress.round.start, progress.round.stop]).astype(int)
        start, stop = rounds[rounds[:, 0].argmax()].tolist()
        if progress.round.start < start:
            self._run_round(pool, workers)
            progress.round, progress.chunks_done = range(start, stop), 0

    def _run_round(self, pool: futures.Executor, workers: int) -> None:
        progress, sweep, ahead = self._progress, self._job.sweep, 2 * workers
        progress.stats = progress.stats.with_room_for(progress.round.stop)
        everyone = progress.layout.chunks(sweep.size, sweep.group, progress.round)
        mine = enumerate(itertools.islice(everyone, jax.process_index(), None, jax.process_count()))
        waiting = itertools.islice(mine, progress.chunks_done, None)
        running: collections.deque[tuple[int, Chunk, futures.Future[Any]]] = collections.deque()
        total = sweep.size * progress.round.stop / jax.process_count()
        with progress_bar("simulating", total, progress.stats.replications.sum()) as meter:
            while True:
                for number, chunk in itertools.islice(waiting, ahead - len(running)):
                    running.append((number, chunk, pool.submit(self._run_chunk, number, chunk)))
                if not running:
                    break
                if futures.wait([running[0][2]], timeout=0.2).done:
                    number, chunk, future = running.popleft()
                    points = slice(chunk.points.start, chunk.points.stop)
                    progress.stats.add(future.result(), points, chunk.replications.start)
                    progress.chunks_done += 1
                    for policy in self._job.policies:
                        del progress.partials[number, policy]
                if meter.is_due():
                    underway = sum(self._underway(number, chunk) for number, chunk, _ in running)
                    meter.advance(progress.stats.replications.sum() + underway - meter.done)
                if self._checkpoint:
                    self._checkpoint.save_if_due(progress)
        if self._checkpoint:
            self._checkpoint.save(progress)

    def _run_chunk(self, number: int, chunk: Chunk) -> RunningStats | None:
        job, layout, partials = self._job, self._progress.layout, self._progress.partials
        counts, on_best = [], []
        for policy in job.policies:

            def report(partial: ChunkProgress, key: tuple[int, int] = (number, policy)) -> bool:
                partials[key] = partial
                return not self._stopping.is_set()

            with jax.default_device(self._thread.device):
                records = job.run(
                    layout, policy, chunk, partials.get((number, policy)), report
                ).records
            if self._stopping.is_set():
                return None
            counts.append(by_replication(layout, chunk, records.counts.swapaxes(1, 2)))
            on_best.append(by_replication(layout, chunk, records.on_best))
        return RunningStats.of(
            job.sweep.gaps(np.arange(chunk.points.start, chunk.points.stop)), counts, on_best
        )

    def _underway(self, number: int, chunk: Chunk) -> float:
        """The replications' worth of work done on an unfinished chunk."""
        partials = (self._progress.partials.get((number, policy)) for policy in self._job.policies)
        steps = np.mean([partial.step if partial else 0 for partial in partials])
        return float(steps / self._job.steps * len(chunk.points) * len(chunk.replications))


def _needed(request: Request, errors: StandardErrors, stats: RunningStats, done: int) -> int:
    target = request.target_se
    if target is None or not errors.of_regret(stats)[..., -1].max() > target:
        return done
    # The margin makes a further round unlikely.
    return math.ceil(min(request.most, 1.1 * max(done, errors.replications_for(stats, target))))
