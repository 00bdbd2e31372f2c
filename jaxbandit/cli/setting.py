"""The arms and the schedule as typed, and their conversion to the package's arguments."""

import dataclasses
import re
from typing import TYPE_CHECKING, Any

import jaxbandit as jb
from jaxbandit.cli.numerals import check_one_reading, numbers, plain_number

if TYPE_CHECKING:
    from jaxbandit.model.bandit import Bandit
    from jaxbandit.model.parameter_set import ParameterSet

_HORIZON = 1000


@dataclasses.dataclass(frozen=True)
class Setting:
    """None takes a saved policy's value, or the default."""

    family: str | None = None
    sd: str | None = None
    low: float | None = None
    high: float | None = None
    max_gap: float | None = None
    arms: int | None = None
    horizon: float | None = None
    batch_size: str | None = None

    def __post_init__(self) -> None:
        check_one_reading("--sd", self.sd or "")
        # Sizes that fill the horizon are plainly a list.
        if sum(numbers("--batch-size", self.batch_size or "1")) != (self.horizon or _HORIZON):
            check_one_reading("--batch-size", self.batch_size or "")

    def given(self) -> dict[str, Any]:
        return {
            name: value for name, value in dataclasses.asdict(self).items() if value is not None
        }

    def over(self, saved: dict[str, Any]) -> "Setting":
        """These options, with a saved policy's in place of those not given."""
        if self.family and self.family.lower() != saved.get("family", "bernoulli").lower():
            saved = {name: saved[name] for name in ("horizon", "batch_size") if name in saved}
        # What was saved was read as a list, and is not to be questioned again.
        lists: dict[str, Any] = {
            name: re.sub(", *", ", ", str(saved[name]).strip("[]"))
            for name in saved.keys() & {"sd", "batch_size"}
        }
        return Setting(**saved | lists | self.given())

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
        horizon = _HORIZON if self.horizon is None else self.horizon
        horizon = sum(sizes) if self.horizon is None and len(sizes) > 1 else horizon
        return {
            "horizon": plain_number(horizon),
            "batch_size": sizes if len(sizes) > 1 else sizes[0],
        }

    @property
    def limits(self) -> dict[str, Any]:
        """The options given that describe a set of means."""
        names = "low", "high", "max_gap", "arms"
        return {name: value for name, value in self.given().items() if name in names}

    def parameter_set(self) -> "ParameterSet":
        limits = self.limits
        if self.gaussian:
            limits.setdefault("max_gap", 1.0)
            return jb.Gaussian.within(**limits, sd=numbers("--sd", self.sd or "1"))
        return jb.Bernoulli.within(**limits)

    def bandit(self, means: str) -> "Bandit":
        values = numbers("--means", means)
        if self.gaussian:
            return jb.Gaussian(values, numbers("--sd", self.sd or "1"))
        return jb.Bernoulli(values)


def check_one_goal(setting: Setting, means: str | None) -> None:
    if means is not None and setting.limits:
        option = next(iter(setting.limits)).replace("_", "-")
        raise ValueError(f"--{option} describes a worst case, so it does not go with --means")
