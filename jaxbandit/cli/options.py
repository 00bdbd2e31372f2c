"""Options that several commands share, and their conversion to the package's arguments."""

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import jaxbandit as jb

if TYPE_CHECKING:
    from jaxbandit.core.bandits import Bandit
    from jaxbandit.core.sets import ParameterSet

POLICY_HELP = "A name, as UCB or 'UCB(c=1)'; a class in a file, as mine.py:Mine; or a saved policy."

PolicySpec = Annotated[str, Option(help=POLICY_HELP)]
Family = Annotated[str | None, Option(help="bernoulli (the default) or gaussian.")]
Sd = Annotated[str | None, Option(help="For Gaussian arms: one number, or one per arm. Default 1.")]
Low = Annotated[float | None, Option(help="The lowest possible mean.")]
High = Annotated[float | None, Option(help="The highest possible mean.")]
MaxGap = Annotated[float | None, Option(help="The largest difference between means. Default 1.")]
Arms = Annotated[int | None, Option(help="The number of arms. Default 2.")]
Horizon = Annotated[float | None, Option(metavar="INT", help="The number of items. Default 1000.")]
BatchSize = Annotated[
    str | None, Option(help="Items per batch, or sizes as 100,100,800. Default 1.")
]
Method = Annotated[str, Option(help="auto, exact or simulate.")]
Replications = Annotated[float | None, Option(metavar="INT", help="Replications, as 1e6.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print only the result, as JSON.")]
TargetSe = Annotated[
    float | None, Option(help="Replicate until every standard error is under this.")
]
Checkpoint = Annotated[Path | None, Option(help="Keep progress in this file, and resume from it.")]
Coordinator = Annotated[
    str | None, Option(help="Share the work: HOST:PORT of process 0, or 'slurm' to ask SLURM.")
]
Processes = Annotated[int | None, Option(help="With --coordinator: the number of processes.")]
ProcessId = Annotated[int | None, Option(help="With --coordinator: this one's number, from 0.")]

_HEARTBEAT_SECONDS = 20


@dataclasses.dataclass(frozen=True)
class Setting:
    """The arms and the schedule, as typed. None takes a saved policy's value, or the default."""

    family: str | None = None
    sd: str | None = None
    low: float | None = None
    high: float | None = None
    max_gap: float | None = None
    arms: int | None = None
    horizon: float | None = None
    batch_size: str | None = None

    def given(self) -> dict[str, Any]:
        return {
            name: value for name, value in dataclasses.asdict(self).items() if value is not None
        }

    def over(self, saved: dict[str, Any]) -> "Setting":
        """These options, with a saved policy's in place of those not given."""
        if self.family and self.family.lower() != saved.get("family", "bernoulli").lower():
            saved = {name: saved[name] for name in ("horizon", "batch_size") if name in saved}
        return Setting(**saved | self.given())

    @property
    def gaussian(self) -> bool:
        family = (self.family or "bernoulli").lower()
        if family not in ("bernoulli", "gaussian"):
            raise ValueError(f"--family must be bernoulli or gaussian, got {self.family!r}")
        if family == "bernoulli" and self.sd is not None:
            raise ValueError(f"--sd {self.sd} needs --family gaussian")
        return family == "gaussian"

    @property
    def schedule(self) -> dict[str, Any]:
        sizes = numbers("--batch-size", self.batch_size or "1")
        horizon = 1000 if self.horizon is None else self.horizon
        horizon = sum(sizes) if self.horizon is None and len(sizes) > 1 else horizon
        return {
            "horizon": plain_number(horizon),
            "batch_size": sizes if len(sizes) > 1 else sizes[0],
        }

    def parameter_set(self) -> "ParameterSet":
        limits = {
            name: value
            for name, value in self.given().items()
            if name in ("low", "high", "max_gap", "arms")
        }
        if self.gaussian:
            limits.setdefault("max_gap", 1.0)
            return jb.Gaussian.within(**limits, sd=numbers("--sd", self.sd or "1"))
        return jb.Bernoulli.within(**limits)

    def bandit(self, means: str) -> "Bandit":
        values = numbers("--means", means)
        return (
            jb.Gaussian(values, numbers("--sd", self.sd or "1"))
            if self.gaussian
            else jb.Bernoulli(values)
        )


def numbers(option: str, text: str) -> list[Any]:
    try:
        return [plain_number(float(part)) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"{option} must be numbers separated by commas, got {text!r}") from None


def plain_number(value: float | None) -> Any:
    """Whole numbers as ints, so that messages show them as they were typed."""
    return int(value) if value is not None and float(value).is_integer() else value


def join_cluster(coordinator: str | None, processes: int | None, process_id: int | None) -> bool:
    """Connect to the other processes, if there are any. Returns whether this one reports."""
    import jax
    from jax.experimental import multihost_utils

    if coordinator == "slurm":
        jax.distributed.initialize(
            cluster_detection_method="slurm", heartbeat_timeout_seconds=_HEARTBEAT_SECONDS
        )
    elif (coordinator, processes, process_id).count(None) not in (0, 3):
        raise ValueError("--coordinator, --processes and --process-id go together")
    elif coordinator:
        jax.distributed.initialize(
            coordinator, processes, process_id, heartbeat_timeout_seconds=_HEARTBEAT_SECONDS
        )
    if coordinator:
        # The transport announces itself on standard output, which is for the result alone.
        result_stream = os.dup(1)
        os.dup2(2, 1)
        multihost_utils.sync_global_devices("connected")
        os.dup2(result_stream, 1)
        os.close(result_stream)
    return jax.process_index() == 0
