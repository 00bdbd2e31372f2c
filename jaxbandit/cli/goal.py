"""The options that name a bandit, in place of a set whose worst case is taken."""

import dataclasses
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jaxbandit as jb
from jaxbandit.cli.numerals import numbers
from jaxbandit.cli.setting import Setting
from jaxbandit.cli.user_files import defined_in

if TYPE_CHECKING:
    from jaxbandit.bandits import Bandit, ParameterSet
    from jaxbandit.cli.arm_files import ArmFile

#: Each distribution's parameters and their defaults, if it has any.
_PRIORS: dict[str, dict[str, float | None]] = {
    "uniform": {"low": 0, "high": 1},
    "normal": {"mean": 0, "sd": 1},
    "beta": {"a": None, "b": None},
    "gamma": {"shape": None, "rate": None},
}


@dataclasses.dataclass(frozen=True)
class Goal:
    """As typed. With none of the first four, the goal is the worst case."""

    means: str | None = None
    prior: str | None = None
    over_time: str | None = None
    samples: str | None = None
    decimal: str | None = None

    @property
    def options(self) -> list[str]:
        given = [name for name, text in dataclasses.asdict(self).items() if text is not None]
        return [f"--{name.replace('_', '-')}" for name in given if name != "decimal"]

    def check(self, setting: Setting) -> None:
        """Against the other options that were typed."""
        if len(of_means := [each for each in self.options if each != "--samples"]) > 1:
            raise ValueError(
                f"{' and '.join(of_means)} each give the means, so choose one; a --prior can drift "
                "if its file has the columns instance and period"
            )
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be . or , and got {self.decimal!r}")
        if self.samples and (setting.sd or (setting.family and not _is_normal(setting))):
            raise ValueError(
                "--samples gives the rewards, so it takes no --sd, and no --family but gaussian, "
                "which lets policies take them for normal"
            )
        limits = setting.limits.keys() - ({"arms"} if self._named_prior else set())
        if self.options and limits:
            option = min(limits).replace("_", "-")
            raise ValueError(
                f"--{option} describes a worst case, so it does not go with {self.options[0]}"
            )

    def arms(self, setting: Setting) -> "Bandit | ParameterSet":
        if not self.options:
            return setting.parameter_set()
        return jb.Delayed(self._bandit(setting), setting.delay or 0)

    def _bandit(self, setting: Setting) -> "Bandit":
        family: Any
        if self.samples:
            samples = self._file(self.samples).samples()
            family, scale = jb.Empirical(samples, _is_normal(setting)), {}
        else:
            family, scale = setting.distribution, setting.scale
        if self.prior is not None:
            return family.prior(self._source(self.prior, setting.arms or 2), **scale)
        if (text := self.over_time) is not None:
            if _is_file(text):
                return family.over_time(self._file(text).periods(), **scale)
            rows = [numbers("--over-time", row) for row in text.strip("; ").split(";")]
            if len({*map(len, rows)}) > 1:
                raise ValueError(f"--over-time needs every arm's mean in each period, got {text!r}")
            return family.over_time(rows, **scale)
        if (text := self.means) is None:
            return family
        means = self._file(text).means() if _is_file(text) else numbers("--means", text)
        return family.with_means(means) if self.samples else family(means, **scale)

    @property
    def _named_prior(self) -> re.Match[str] | None:
        return re.fullmatch(
            rf"({'|'.join(_PRIORS)})\s*(?:\((.*)\))?", (self.prior or "").strip().lower()
        )

    def _source(self, text: str, arms: int) -> Any:
        if named := self._named_prior:
            return _independent(named[1], numbers("--prior", named[2]) if named[2] else [], arms)
        if ".py:" in text:
            return defined_in("--prior", text)
        if not _is_file(text):
            shown = ", ".join(f"{name}({','.join(each)})" for name, each in _PRIORS.items())
            raise ValueError(
                f"--prior {text} is neither a CSV file nor FILE.py:FUNCTION, nor one of {shown}"
            )
        return self._file(text).instances()

    def _file(self, path: str) -> "ArmFile":
        from jaxbandit.cli.arm_files import ArmFile

        return ArmFile(path, self.decimal)


def _is_normal(setting: Setting) -> bool:
    return (setting.family or "").lower() == jb.Gaussian.family


def _is_file(text: str) -> bool:
    """A missing file with a file's ending counts, so that it is reported as missing."""
    return bool(re.search(r"\.[a-z]{3,4}$", text, re.IGNORECASE)) or (
        "," not in text and Path(text).is_file()
    )


def _independent(name: str, given: list[float], arms: int) -> Callable[[Any], Any]:
    """A prior that draws each arm's mean from one distribution."""
    from jax import random

    from jaxbandit.utils import checks

    values: Any = given or list(_PRIORS[name].values())
    usage, shape = f"{name}({','.join(_PRIORS[name])})", (checks.whole("--arms", arms, low=2),)
    if len(values) != 2 or None in values:
        raise ValueError(f"--prior {name} needs two numbers, as in {usage}")
    first, second = values
    lowest = {"uniform": second - first, "normal": second}.get(name, min(values))
    if not lowest > 0:
        raise ValueError(f"--prior {usage} is not a distribution at {first:g} and {second:g}")

    def draw(key: Any) -> Any:
        match name:
            case "uniform":
                return random.uniform(key, shape, minval=first, maxval=second)
            case "normal":
                return first + second * random.normal(key, shape)
        # JAX's own Beta and Gamma draws would take longer than a short simulation.
        from jaxbandit.numerics.gammas import Betas, Gammas

        if name == "gamma":
            return Gammas.of(random.bits(key, shape, "uint32"))(first, second)
        return Betas.of(Gammas.of(random.bits(key, (2 * arms,), "uint32")))(first, second)

    draw.__name__ = f"{name}({first:g}, {second:g})"
    return draw
