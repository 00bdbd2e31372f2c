"""A job's progress, in memory and on disk."""

import dataclasses
import time
from pathlib import Path
from typing import Any

import jax

import jaxbandit
from jaxbandit.simulation import identity, version_1
from jaxbandit.simulation.chunks import CallProgress
from jaxbandit.simulation.job import Job
from jaxbandit.simulation.layout import Layout
from jaxbandit.simulation.records import Records
from jaxbandit.simulation.running_stats import RunningStats
from jaxbandit.utils import files

_KIND, _VERSION = "checkpoint", 2
# The most work that a kill loses, unless the file is slow to write.
_SECONDS_BETWEEN = 1.0


@dataclasses.dataclass
class JobProgress:
    """Everything that a resumed run needs in order to end as an unbroken one would.

    Attributes:
        round: The replications now being run.
        chunks_done: How many of this process's chunks of the round are in `stats`.
        partials: Work on later chunks, by chunk number and call.
    """

    layout: Layout
    stats: RunningStats
    round: range
    chunks_done: int = 0
    partials: dict[tuple[int, int], CallProgress] = dataclasses.field(default_factory=dict)


class Checkpoint:
    """The file of one job. With several processes, each has its own."""

    def __init__(self, path: files.PathLike, job: Job) -> None:
        suffix = f".{jax.process_index()}" if jax.process_index() else ""
        self._path, self._job = Path(f"{path}{suffix}"), job
        self._trusted = job.request.trust_checkpoint
        self._arguments, self._code = identity.arguments_of(job), identity.code_of(job)
        self._due = 0.0

    def open(self, fresh: JobProgress) -> JobProgress:
        """The saved progress, or `fresh` if there is no file yet."""
        files.check_writable(self._path)
        if not self._path.exists():
            self.save(fresh)
            return fresh
        header, arrays = files.read_archive(self._path, _KIND, _VERSION)
        with files.reporting_damage(self._path, _KIND, (KeyError, TypeError)):
            if header["version"] == 1:
                self._verify_version_1(header)
                header, arrays = version_1.migrated(self._job, header, arrays)
            else:
                self._verify(header)
            return _progress(header, arrays, fresh.stats)

    def save_if_due(self, progress: JobProgress) -> None:
        if time.monotonic() >= self._due:
            self.save(progress)

    def save(self, progress: JobProgress) -> None:
        began = time.monotonic()
        arrays = progress.stats.by_name()
        partials = progress.partials.copy()  # Workers go on changing the original.
        for (chunk, call), partial in partials.items():
            arrays |= {f"run_{chunk}_{call}_{i}": leaf for i, leaf in enumerate(partial.state)}
            records = partial.records._asdict().items()
            arrays |= {f"{name}_{chunk}_{call}": x for name, x in records if x is not None}
        header = files.stamp(_KIND, _VERSION) | {
            "job": self._arguments,
            "code": self._code,
            "traced_by": _tracer(),
            "layout": progress.layout._asdict(),
            "round": [progress.round.start, progress.round.stop],
            "chunks_done": progress.chunks_done,
            "partials": [[*key, each.step, len(each.state)] for key, each in partials.items()],
        }
        files.write_archive(self._path, header, arrays)
        # However large the file, writing it takes a twentieth of the run at most.
        now = time.monotonic()
        self._due = now + max(_SECONDS_BETWEEN, 20 * (now - began))

    def _verify(self, header: dict[str, Any]) -> None:
        self._compare(header["job"], self._arguments)
        if header["code"] == self._code or self._trusted:
            return
        if header["traced_by"] == _tracer():
            raise self._foreign(
                "the code or constants of its policy, family, prior or statistics differ"
            )
        raise self._unverified(
            f"it was written by {header['traced_by']}, and {_tracer()} traces your code differently"
        )

    def _verify_version_1(self, header: dict[str, Any]) -> None:
        expected = version_1.arguments_of(self._job)
        covered = version_1.covers(self._job)
        if self._trusted and not covered:
            del expected["policies"]  # It may hold the text of an object, with its address.
        self._compare(header["job"], expected)
        if not (covered or self._trusted):
            raise self._unverified("format version 1 does not record your own classes or functions")

    def _compare(self, saved: dict[str, str], expected: dict[str, str]) -> None:
        for name, value in expected.items():
            if saved[name] != value:
                raise self._foreign(f"its {name} differ")

    def _foreign(self, reason: str) -> ValueError:
        return ValueError(
            f"checkpoint {self._path} belongs to another job: {reason}; use another path, "
            "or delete it"
        )

    def _unverified(self, reason: str) -> ValueError:
        return ValueError(
            f"checkpoint {self._path} cannot be verified: {reason}. If your code is unchanged, "
            "go on once with trust_checkpoint=True (--trust-checkpoint); if not, use another path"
        )


def _tracer() -> str:
    return f"jaxbandit {jaxbandit.__version__} with jax {jax.__version__}"


def _progress(header: dict[str, Any], arrays: dict[str, Any], like: RunningStats) -> JobProgress:
    partials = {
        (chunk, call): CallProgress(
            step,
            [arrays[f"run_{chunk}_{call}_{leaf}"] for leaf in range(leaves)],
            Records._make(arrays.get(f"{name}_{chunk}_{call}") for name in Records._fields),
        )
        for chunk, call, step, leaves in header["partials"]
    }
    stats, layout = like.with_arrays(arrays), Layout(**header["layout"])
    return JobProgress(layout, stats, range(*header["round"]), header["chunks_done"], partials)
