"""A staged experiment's plan, and its JSON file."""

import dataclasses
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from jaxbandit.planning.advice import Advice, advise
from jaxbandit.planning.experiment import Experiment
from jaxbandit.planning.results_files.observations import Columns, read_stages
from jaxbandit.policies.batched import Adaptive
from jaxbandit.utils import checks, files

_KIND, _VERSION = "plan", 1
# A plan of 50 stages is a few percent of this, so a larger file is something else.
_LARGEST_FILE = 1_000_000


@dataclasses.dataclass(frozen=True)
class Plan:
    """What `plan` returns. Losses are in successes, or in the outcome's own units.

    Attributes:
        looks: The items used by the end of each screening stage.
        batches: The sizes of the stages that follow.
        boundary: For each of those, by how many earlier ones went to the first arm: the
            difference of the means, times sqrt(items / variance), above which it gets this one.
        loss, loss_se, worst_means: The worst case over the experiment's set.
        alternatives: The worst-case loss of other designs.
        by_gap: For a few gaps, the `loss` and the chance `p_best` of ending on the better arm.
    """

    experiment: Experiment
    policy: Adaptive
    looks: list[int]
    batches: list[int]
    boundary: list[list[float]]
    loss: float
    loss_se: float
    scaled_loss: float
    worst_means: list[float]
    alternatives: dict[str, float]
    by_gap: list[dict[str, float]]

    def next(self, results: Any = None, *, decimal: str | None = None, **columns: str) -> Advice:
        """What to do now, from all the results so far.

        Args:
            results: A CSV file or a DataFrame, with one row per stage and arm (stage, arm, items,
                total) or per item (stage, arm, outcome). None gives the first stage.
            decimal: "." or ",", for a file whose numbers could be read either way.
            columns: Other names for those columns, as in `arm="variant"`.
        """
        stages = np.zeros((0, 2, 2))
        if results is not None:
            stages = read_stages(results, self.experiment, Columns(**columns), decimal)
        return advise(self, stages)

    def bar(self, items: int) -> float:
        """How many standard errors apart the arms must be to end the screening at this point."""
        return float(self.policy.bar(float(items), float(self.experiment.items)))

    def to_dict(self) -> dict[str, Any]:
        return files.stamp(_KIND, _VERSION) | dataclasses.asdict(self)

    def save(self, path: files.PathLike, *, overwrite: bool = False) -> None:
        text = json.dumps(self.to_dict(), indent=2, ensure_ascii=False)
        # A list of numbers on one line. A name's own line breaks are escaped, so none can match.
        text = re.sub(r"\[\n[-+.,\deE\s]*\]", lambda found: json.dumps(json.loads(found[0])), text)
        with files.atomic_write(path, overwrite=overwrite) as file:
            file.write(f"{text}\n".encode())

    @classmethod
    def load(cls, path: files.PathLike) -> "Plan":
        if Path(path).stat().st_size > _LARGEST_FILE:
            raise ValueError(f"{path} is not a jaxbandit plan: it is over {_LARGEST_FILE:,} bytes")
        try:
            saved = json.loads(Path(path).read_bytes())
        except ValueError as error:
            raise ValueError(f"{path} is not a jaxbandit plan: {error}") from None
        files.check_stamp(path, saved, _KIND, _VERSION)
        try:
            parts = {field.name: saved[field.name] for field in dataclasses.fields(cls)}
            parts |= {
                "experiment": Experiment(**saved["experiment"]),
                "policy": Adaptive(**saved["policy"]),
            }
            return cls(**parts)
        except KeyError as error:
            raise ValueError(f"{path} is damaged: it has no {error}") from None
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged: {error}") from None

    def __post_init__(self) -> None:
        looks, batches = checks.wholes("looks", self.looks), checks.wholes("batches", self.batches)
        if (np.diff(looks) <= 0).any() or looks[-1] + batches.sum() != self.experiment.items:
            raise ValueError(f"its stages do not add up to {self.experiment.items} items")
        lengths = [len(checks.vector("boundary", row)) for row in self.boundary]
        if lengths != list(range(1, len(batches) + 1)):
            raise ValueError("its boundary does not match its batches")
