"""The host loop: chunks go out to worker threads and are merged in a fixed order."""

import collections
import itertools
import math
import threading
from concurrent import futures
from typing import Any

import jax
import numpy as np

from jaxbandit.simulation import cluster, identity
from jaxbandit.simulation.checkpoints import Checkpoint, JobProgress
from jaxbandit.simulation.chunks import ChunkProgress, Chunks
from jaxbandit.simulation.job import Job
from jaxbandit.simulation.layout import Chunk, Layout
from jaxbandit.simulation.rare_losses import StandardErrors
from jaxbandit.simulation.running_stats import RunningStats
from jaxbandit.utils.progress import progress_bar


class Runner:
    """Runs a job to the most replications, or until every standard error is under its target."""

    def __init__(self, job: Job) -> None:
        self._job, self.errors, path = job, StandardErrors(job), job.request.checkpoint
        self._checkpoint = None if path is None else Checkpoint(path, job)
        self._progress = self._start()
        self._chunks = Chunks(job, self._progress.layout)
        self._stopping = threading.Event()
        self._thread = threading.local()

    def run(self) -> RunningStats:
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
                needed = self._needed(stats, done)
                if needed <= done:
                    return stats
                progress.round, progress.chunks_done = range(done, needed), 0
        finally:
            self._stopping.set()
            pool.shutdown(cancel_futures=True)

    def _start(self) -> JobProgress:
        """The progress to go on from, in a layout that all processes share."""
        job, sweep, first = self._job, self._job.sweep, self._job.request.first_round
        if shared := jax.process_count() > 1:
            cluster.end_on_sigterm()
            cluster.check_same(identity.arguments_of(job))
        sizes = sweep.group, first, sweep.bandit.arms, job.steps, len(job.times)
        stats = RunningStats.empty(job.statistics, sweep.size, len(job.policies))
        progress = JobProgress(Layout.of(cluster.common_hardware(), *sizes), stats, range(first))
        if self._checkpoint:
            progress = self._checkpoint.open(progress)
            if shared:
                cluster.check_same({"checkpoints' layouts": str(progress.layout)})
        return progress

    def _needed(self, stats: RunningStats, done: int) -> int:
        errors, needed = self.errors, float(done)
        for name, target in self._job.request.targets.items():
            if (errors.summary(stats, name).se > target).any():
                # A tenth more makes a further round unlikely.
                needed = max(needed, 1.1 * max(done, errors.replications_for(stats, name, target)))
        return math.ceil(min(self._job.most, needed))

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
        progress.stats.make_room(progress.round.stop)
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
        partials, by_policy = self._progress.partials, []
        with jax.default_device(self._thread.device):
            for policy in self._job.policies:

                def report(partial: ChunkProgress, key: tuple[int, int] = (number, policy)) -> bool:
                    partials[key] = partial
                    return not self._stopping.is_set()

                ends = self._chunks.run(policy, chunk, partials.get((number, policy)), report)
                if ends is None:
                    return None
                by_policy.append(ends)
            return RunningStats.of(self._job.statistics, by_policy)

    def _underway(self, number: int, chunk: Chunk) -> float:
        """The replications' worth of work done on an unfinished chunk."""
        partials = (self._progress.partials.get((number, policy)) for policy in self._job.policies)
        steps = np.mean([partial.step if partial else 0 for partial in partials])
        return float(steps / self._job.steps * len(chunk.points) * len(chunk.replications))
