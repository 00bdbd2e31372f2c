"""The host loop: chunks go out to worker threads and are merged in a fixed order."""

import collections
import itertools
import math
import threading
import time
from concurrent import futures
from typing import Any

import jax

from jaxbandit.simulation import cluster, identity
from jaxbandit.simulation.checkpoints import Checkpoint, JobProgress
from jaxbandit.simulation.chunks import CallProgress, Chunks
from jaxbandit.simulation.job import Job
from jaxbandit.simulation.layout import Chunk, Hardware
from jaxbandit.simulation.rare_losses import StandardErrors
from jaxbandit.simulation.reduction import Run, chunk_stats
from jaxbandit.simulation.running_stats import RunningStats
from jaxbandit.utils import placement
from jaxbandit.utils.progress import progress_bar


class Runner:
    """Runs a job to the most replications, or until every standard error is under its target."""

    def __init__(self, job: Job) -> None:
        self._job, self.errors, path = job, StandardErrors(job), job.request.checkpoint
        self._checkpoint = None if path is None else Checkpoint(path, job)
        self.devices = job.devices()
        hardware = cluster.common_hardware(self.devices)
        self._progress = self._start(hardware)
        layout = self._progress.layout
        if not layout.at_once:  # A checkpoint may bring a CPU's layout to an accelerator.
            self.devices = placement.cpus()
        self._chunks = Chunks(job, layout, fused=layout.at_once and hardware.is_accelerator)
        self._stopping = threading.Event()
        self._thread = threading.local()

    def run(self) -> RunningStats:
        progress, devices = self._progress, cluster.workers(self.devices)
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

    def _start(self, hardware: Hardware) -> JobProgress:
        """The progress to go on from, in a layout that all processes share."""
        job, sweep, first = self._job, self._job.sweep, self._job.request.first_round
        if shared := jax.process_count() > 1:
            cluster.end_on_sigterm()
            cluster.check_same(identity.arguments_of(job))
        stats = RunningStats.empty(job.statistics, sweep.size, len(job.policies))
        progress = JobProgress(job.layout(hardware), stats, range(first))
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
        everyone = self._chunks.of_round(progress.round)
        mine = enumerate(itertools.islice(everyone, jax.process_index(), None, jax.process_count()))
        waiting = itertools.islice(mine, progress.chunks_done, None)
        running: collections.deque[tuple[int, Chunk, futures.Future[Any]]] = collections.deque()
        total, due = sweep.size * progress.round.stop / jax.process_count(), 0.0
        with progress_bar("simulating", total, progress.stats.replications.sum()) as meter:
            while True:
                for number, chunk in itertools.islice(waiting, ahead - len(running)):
                    running.append((number, chunk, pool.submit(self._run_chunk, number, chunk)))
                if not running:
                    break
                if futures.wait([running[0][2]], timeout=0.2).done:
                    number, chunk, future = running.popleft()
                    points = self._chunks.points(chunk.points)
                    progress.stats.add(future.result(), points, chunk.replications.start)
                    progress.chunks_done += 1
                    for key in [key for key in progress.partials.copy() if key[0] == number]:
                        del progress.partials[key]
                if time.monotonic() > due:  # Adding up a large sweep's replications takes time.
                    underway = sum(self._underway(number, chunk) for number, chunk, _ in running)
                    meter.reach(progress.stats.replications.sum() + underway)
                    due = time.monotonic() + 0.1
                if self._checkpoint:
                    self._checkpoint.save_if_due(progress)
        if self._checkpoint:
            self._checkpoint.save(progress)

    def _run_chunk(self, number: int, chunk: Chunk) -> RunningStats | None:
        job, chunks, partials = self._job, self._chunks, self._progress.partials
        with placement.on(self._thread.device):
            finished, runs = [], []
            for index, call in enumerate(chunks.calls(chunk)):

                def report(partial: CallProgress, key: tuple[int, int] = (number, index)) -> bool:
                    partials[key] = partial
                    return not self._stopping.is_set()

                earlier = partials.get((number, index))
                if not (records := chunks.run(call, chunk.replications.start, earlier, report)):
                    return None
                finished.append((call, records))
            for policy, own in itertools.groupby(finished, lambda each: each[0].policy):
                runs.append(Run.of(own, chunks.own_points(policy, chunk.points)))
            return chunk_stats(job.statistics, job.own, runs)

    def _underway(self, number: int, chunk: Chunk) -> float:
        """The replications' worth of work done on an unfinished chunk."""
        partials = self._progress.partials.copy()
        if not (steps := sum(each.step for key, each in partials.items() if key[0] == number)):
            return 0
        share = steps / self._job.steps / len(self._chunks.calls(chunk))
        return share * len(self._chunks.points(chunk.points)) * len(chunk.replications)
