"""A job's progress, in memory and on disk."""

import dataclasses
import hashlib
import json
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxbandit.core import files
from jaxbandit.core.policy import fields
from jaxbandit.engine.job import Job, Partial
from jaxbandit.engine.kernel import Records
from jaxbandit.engine.layout import Chunk, Layout
from jaxbandit.engine.tally import Tally

_KIND, _VERSION = "checkpoint", 1
_SECONDS_BETWEEN = 1.0


@dataclasses.dataclass
class Progress:
    """Everything that a resumed run needs in order to end as an unbroken one would.

    Attributes:
        round: The replications now being run.
        chunks_done: How many of this process's chunks of the round are in the tally.
        partials: Work on later chunks, by chunk number and policy.
    """

    layout: Layout
    tally: Tally
    round: range
    chunks_done: int = 0
    partials: dict[tuple[int, int], Partial] = dataclasses.field(default_factory=dict)


class Checkpoint:
    """The file of one job. With several processes, each has its own."""

    def __init__(self, path: files.PathLike, job: Job, settings: dict[str, Any]) -> None:
        suffix = f".{jax.process_index()}" if jax.process_index() else ""
        self._path, self._job = Path(f"{path}{suffix}"), job
        self._identity = _identity(job, settings)
        self._due = 0.0

    def open(self, fresh: Progress) -> Progress:
        """The saved progress, or `fresh` if there is no file yet."""
        if not self._path.exists():
            self._probe = _probe(self._job, fresh.layout)
            self.save(fresh)
            return fresh
        header, arrays = files.read_archive(self._path, _KIND, _VERSION)
        for name, value in self._identity.items():
            if header["job"].get(name) != value:
                raise self._foreign(f"its {name} differ")
        layout = Layout(**header["layout"])
        self._probe = arrays["probe"]
        # Other hardware may round a near-tie the other way in a few replications.
        if (_probe(self._job, layout) != self._probe).any(axis=-2).mean(axis=-1).max() > 0.25:
            raise self._foreign("its policy behaves differently")
        partials = {
            (chunk, policy): Partial(
                step,
                [arrays[f"run_{chunk}_{policy}_{leaf}"] for leaf in range(leaves)],
                Records(*(arrays[f"{name}_{chunk}_{policy}"] for name in Records._fields)),
            )
            for chunk, policy, step, leaves in header["partials"]
        }
        tally = Tally(*(arrays[name] for name in Tally._fields))
        return Progress(layout, tally, range(*header["round"]), header["chunks_done"], partials)

    def save_if_due(self, progress: Progress) -> None:
        if time.monotonic() >= self._due:
            self.save(progress)

    def save(self, progress: Progress) -> None:
        began = time.monotonic()
        arrays = {"probe": self._probe, **progress.tally._asdict()}
        partials = progress.partials.copy()  # Workers go on changing the original.
        for (chunk, policy), partial in partials.items():
            arrays |= {f"run_{chunk}_{policy}_{i}": leaf for i, leaf in enumerate(partial.run)}
            arrays |= {f"{n}_{chunk}_{policy}": a for n, a in partial.records._asdict().items()}
        header = files.stamp(_KIND, _VERSION) | {
            "job": self._identity,
            "layout": progress.layout._asdict(),
            "round": [progress.round.start, progress.round.stop],
            "chunks_done": progress.chunks_done,
            "partials": [[*key, each.step, len(each.run)] for key, each in partials.items()],
        }
        files.write_archive(self._path, header, arrays)
        # However large the file, writing it takes a twentieth of the run at most.
        now = time.monotonic()
        self._due = now + max(_SECONDS_BETWEEN, 20 * (now - began))

    def _foreign(self, reason: str) -> ValueError:
        return ValueError(
            f"checkpoint {self._path} belongs to another job: {reason}; use another path, "
            "or delete it"
        )


def _identity(job: Job, settings: dict[str, Any]) -> dict[str, str]:
    grid = job.grid
    points = np.arange(grid.size)
    parts = {
        "policies": [
            [type(policy).__name__, fields(policy), grid.values(index, points)]
            for index, policy in enumerate(grid.policies)
        ],
        "arms": [grid.bandit.family, grid.bandit.means, grid.bandit.sd],
        "horizon or batches": dataclasses.astuple(grid.schedule),
        "times": job.times,
        "seeds": job.seed,
        "replications, target_se or quantiles": settings,
        "processes": jax.process_count(),
    }
    return {
        name: _digest(json.dumps(part, default=_plain).encode()) for name, part in parts.items()
    }


def _plain(value: Any) -> str:
    if hasattr(value, "dtype"):
        return f"{value.shape} {_digest(np.asarray(value, np.float64).tobytes())}"
    return "function" if callable(value) else repr(value)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _probe(job: Job, layout: Layout) -> np.ndarray:
    """Counts from the start of one block. An edited policy keeps its name, but not these."""
    count = min(layout.points, job.grid.group)
    first = job.grid.group // 3 // count * count  # A grid's corner is often degenerate.
    chunk = Chunk(range(first, first + count), range(layout.lanes))
    partials = [job.run(layout, policy, chunk, None, lambda _: False) for policy in job.policies]
    return np.stack([partial.records.counts[0, -1, ..., :256] for partial in partials])
