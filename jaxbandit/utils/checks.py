"""Checks of users' arguments, made on the host before anything compiles."""

import dataclasses
import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

LARGEST_COUNT = 2**31 - 1
#: The most numbers in a grid or a result, or kept for its quantiles.
MOST_VALUES = 50_000_000
#: A replication's number is an int32, with room for a block's padding.
MOST_REPLICATIONS = 2_000_000_000


@dataclasses.dataclass(frozen=True)
class Range:
    """The valid values of a number, from `low` to `high`. They are always finite."""

    low: float = -math.inf
    high: float = math.inf
    includes_low: bool = True
    includes_high: bool = True

    def holds(self, values: Any) -> Any:
        """For each of a NumPy or a JAX array's values."""
        above = values >= self.low if self.includes_low else values > self.low
        below = values <= self.high if self.includes_high else values < self.high
        return above & below & (abs(values) < math.inf)

    def nearest(self, value: float) -> float:
        """The valid value nearest to this one, kept off the limits."""
        return float(np.clip(value, self.low + 1e-6, self.high - 1e-6))

    def __str__(self) -> str:
        limits = []
        if self.low > -math.inf:
            limits.append(f"{'at least' if self.includes_low else 'above'} {self.low:g}")
        if self.high < math.inf:
            limits.append(f"{'at most' if self.includes_high else 'below'} {self.high:g}")
        return " and ".join(limits if len(limits) == 2 else ["finite", *limits])


FINITE = Range()
POSITIVE = Range(0, includes_low=False)
NOT_NEGATIVE = Range(0)
PROBABILITY = Range(0, 1)


def reals(name: str, values: Any, valid: Range = FINITE) -> np.ndarray:
    """`values` as a new float64 array, all of it within `valid`."""
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers, got {values!r}") from None
    if array.size == 0:
        raise ValueError(f"{name} must not be empty, got {values!r}")
    wrong = array[~valid.holds(array)]
    if wrong.size:
        raise ValueError(f"{name} must be {valid}, got {wrong[0]:g}")
    return array


def vector(name: str, values: Any, valid: Range = FINITE) -> np.ndarray:
    array = np.atleast_1d(reals(name, values, valid))
    if array.ndim > 1:
        raise ValueError(f"{name} must be a number or a 1-D array, got shape {array.shape}")
    return array


def real(name: str, value: Any, valid: Range = FINITE) -> float:
    array = reals(name, value, valid)
    if array.ndim:
        raise ValueError(f"{name} must be one number, got {value!r}")
    return float(array)


def whole(name: str, value: Any, low: int = 1, high: int = LARGEST_COUNT) -> int:
    """`value` as an int. Floats such as 1e6 count as whole numbers."""
    if hasattr(value, "item") and np.ndim(value) == 0:
        value = value.item()
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and value == int(value)):
        raise ValueError(f"{name} must be a whole number from {low} to {high:,}, got {value!r}")
    return int(value)


def wholes(name: str, values: Any, low: int = 1, high: int = LARGEST_COUNT) -> np.ndarray:
    return np.array([whole(name, value, low, high) for value in vector(name, values)])


def replications(value: Any, default: int) -> int:
    return whole("replications", default if value is None else value, high=MOST_REPLICATIONS)


def seed(value: Any) -> int:
    return whole("seed", value, 0, 2**64 - 1)


def values_fit(subject: str, values: int, remedy: str) -> None:
    if values > MOST_VALUES:
        raise ValueError(
            f"{subject} would need {values:,} numbers, and the limit is {MOST_VALUES:,}; {remedy}"
        )


def one_of(name: str, value: Any, options: Sequence[str]) -> None:
    if value not in options:
        raise ValueError(f"{name} must be one of {', '.join(options)}; got {value!r}")


def either(names: Sequence[str]) -> str:
    """As "a, b or c"."""
    return " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
