"""`param`: what a policy declares about one of its numbers."""

import dataclasses
import math
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbandit.utils import checks


class Param(NamedTuple):
    """What `param` declares about a field."""

    valid: checks.Range
    static: bool
    vector: bool
    smooth: bool
    tune: bool


def param(
    default: Any = dataclasses.MISSING,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    above: float | None = None,
    below: float | None = None,
    static: bool = False,
    vector: bool = False,
    smooth: bool = False,
    tune: bool = True,
) -> Any:
    """Declare a number of a policy that can be checked, swept and tuned.

    The field takes a number, a 1-D array (which becomes a dimension of the result) or a
    function of the true means (which follows the grid).

    Args:
        default: Leave it out to make the field required.
        low, high: Limits that are valid values themselves.
        above, below: Limits that are not.
        static: A whole number that fixes a shape. Each value compiles anew; it is never tuned.
        vector: The value is itself a 1-D array, which is tuned but not swept.
        smooth: On Gaussian arms the value only moves boundaries or real stage sizes, so the exact
            recursion can differentiate it. Other parameters are differentiated by perturbation.
        tune: False keeps `tune` from changing the field unless it is named in `params`.
    """
    valid = checks.Range(
        low if above is None else above,
        high if below is None else below,
        includes_low=above is None,
        includes_high=below is None,
    )
    declared = Param(valid, static, vector, smooth, tune)
    return dataclasses.field(default=default, metadata={"param": declared})


def declaration(field: dataclasses.Field[Any]) -> Param | None:
    return field.metadata.get("param")


def checked(name: str, value: Any, declared: Param) -> Any:
    """A parameter's value as a Python number or a 1-D array."""
    if value is None or callable(value) or isinstance(value, jax.core.Tracer):
        return value
    values = checks.vector(name, value, declared.valid)
    if declared.static:
        values = checks.wholes(name, values, low=0)
    return values if declared.vector or np.ndim(value) else values.item()
