"""The arms and the schedule as typed, and their conversion to the package's arguments."""

import dataclasses
import re
from typing import TYPE_CHECKING, Any

import jaxbandit as jb
from jaxbandit.cli.numerals import check_one_reading, numbers, plain_number
from jaxbandit.cli.user_files import defined_in

if TYPE_CHECKING:
    from jaxbandit.bandits import Bandit, ParameterSet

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
    delay: int | None = None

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
        if self.family and _family(self.family) != _family(saved.get("family")):
            saved = {
                name: saved[name] for name in ("horizon", "batch_size", "delay") if name in saved
            }
        if "family" in saved:  # By name alone, so that a saved policy cannot have a file run.
            saved = saved | {"family": _family(saved["family"])}
        # What was saved was read as a list, and is not to be questioned again.
        lists: dict[str, Any] = {
            name: re.sub(", *", ", ", str(saved[name]).strip("[]"))
            for name in saved.keys() & {"sd", "batch_size"}
        }
        return Setting(**saved | lists | self.given())

    @property
    def distribution(self) -> "type[Bandit]":
        """The family's class. A user's own is known once the file with their policy is loaded."""
        from jaxbandit.bandits import families

        text = self.family or ""
        is_own = ".py:" in text
        name = getattr(defined_in("--family", text), "family", "") if is_own else _family(text)
        by_name = {each.family: each for each in families()}
        chosen = by_name.get(name)
        if chosen is jb.Empirical:
            raise ValueError(f"--family {self.family} needs its rewards; give them with --samples")
        if not chosen:
            raise ValueError(
                f"--family must be {' or '.join(by_name)}, or a Bandit as FILE.py:CLASS; "
                f"got {self.family!r}"
            )
        if not chosen.takes_sd and self.sd is not None:
            others = " or ".join(name for name, each in by_name.items() if each.takes_sd)
            raise ValueError(f"--sd {self.sd} needs --family {others}")
        return chosen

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
        gap: dict[str, Any] = {"max_gap": 1.0} if self.distribution.shiftable else {}
        over = self.distribution.within(**gap | self.limits, **self.scale)
        return jb.Delayed(over, self.delay or 0)

    @property
    def scale(self) -> dict[str, Any]:
        return {} if self.sd is None else {"sd": numbers("--sd", self.sd)}


def _family(name: str | None) -> str:
    return (name or jb.Bernoulli.family).rpartition(":")[2].lower()
