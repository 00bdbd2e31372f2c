"""What a user asks of a simulation, checked once."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxbandit.utils import checks
from jaxbandit.utils.files import PathLike

#: These give most policies' regret to under 1%, in well under a second.
DEFAULT_REPLICATIONS = 10_000
#: The most replications of a run to a precision: a few minutes, for a horizon of 1000.
DEFAULT_CAP = 100_000_000
# More than a figure can show, and each time ends the compiled loop's run of steps.
MOST_TIMES = 10_000

_OUTPUTS = "times", "quantiles", "trajectories", "statistics", "keep"
_OPTIONS = "replications", "seed", *_OUTPUTS, "target_se", "checkpoint", "trust_checkpoint"


@dataclasses.dataclass(frozen=True, eq=False)
class Request:
    """The options of `simulate`, which describes them.

    Attributes:
        most: The replications, or with `targets` their cap.
        targets: The standard error to reach, by statistic.
    """

    most: int
    seed: int
    times: Int[np.ndarray, " times"] | None = None
    quantiles: Float[np.ndarray, " quantiles"] | None = None
    trajectories: int = 0
    statistics: Mapping[str, Callable[..., Any]] = dataclasses.field(default_factory=dict)
    keep: tuple[str, ...] = ()
    targets: Mapping[str, float] = dataclasses.field(default_factory=dict)
    checkpoint: PathLike | None = None
    trust_checkpoint: bool = False

    @classmethod
    def checked(cls, horizon: int, options: Mapping[str, Any]) -> "Request":
        for name in options.keys() - _OPTIONS:
            raise TypeError(f"there is no option {name}; simulate takes {', '.join(_OPTIONS)}")
        option = {name: options.get(name) for name in _OPTIONS}
        targets, levels, keep = _targets(option["target_se"]), option["quantiles"], option["keep"]
        default = DEFAULT_CAP if targets else DEFAULT_REPLICATIONS
        request = cls(
            checks.replications(option["replications"], default),
            checks.seed(options.get("seed", 0)),
            None if option["times"] is None else _times(option["times"], horizon),
            None if levels is None else checks.vector("quantiles", levels, checks.PROBABILITY),
            statistics=_statistics(option["statistics"]),
            keep=(keep,) if isinstance(keep, str) else tuple(() if keep is None else keep),
            targets=targets,
            checkpoint=option["checkpoint"],
            trust_checkpoint=bool(option["trust_checkpoint"]),
        )
        paths = checks.whole("trajectories", options.get("trajectories", 0), 0, request.first_round)
        return dataclasses.replace(request, trajectories=paths)

    @property
    def first_round(self) -> int:
        return min(self.most, DEFAULT_REPLICATIONS) if self.targets else self.most

    @property
    def outputs_beyond_exact(self) -> list[str]:
        """The options given that ask for what only a simulation has."""
        given = {name: getattr(self, name) for name in _OUTPUTS}
        return [name for name, value in given.items() if isinstance(value, np.ndarray) or value]


def _times(times: Any, horizon: int) -> np.ndarray:
    if np.ndim(times) == 0:
        count = checks.whole("times", times, high=MOST_TIMES)
        return np.unique(-(-np.arange(1, count + 1) * horizon // count))
    if len(times) > MOST_TIMES:
        raise ValueError(f"times can list at most {MOST_TIMES:,} item counts, got {len(times):,}")
    return np.unique(checks.wholes("times", times, high=horizon))


def _targets(target_se: Any) -> dict[str, float]:
    if target_se is None:
        return {}
    by_name = target_se if isinstance(target_se, Mapping) else {"regret": target_se}
    return {name: checks.real("target_se", each, checks.POSITIVE) for name, each in by_name.items()}


def _statistics(statistics: Any) -> dict[str, Callable[..., Any]]:
    if statistics is None:
        return {}
    if not isinstance(statistics, Mapping) or not all(map(callable, statistics.values())):
        raise TypeError(f"statistics must be a dict of names and functions, got {statistics!r}")
    for name in statistics:
        if not (isinstance(name, str) and name.isidentifier()):
            raise ValueError(f"a statistic's name must be a word such as bias, got {name!r}")
    return dict(statistics)
