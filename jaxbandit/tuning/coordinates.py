"""A policy's tuned parameters as one unconstrained vector, so that they stay in their ranges."""

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from jaxbandit.model.parameters import DATA, parameters, unchecked_replace
from jaxbandit.model.policy import Policy
from jaxbandit.numerics.precision import AnyArray
from jaxbandit.utils import checks


class Coordinates:
    """Logits between two limits, logarithms beyond one, and multiples of the start with none.

    Attributes:
        start: The given policy. A parameter left at None starts at zero.
        slices: Where each parameter lies in the vector.
    """

    def __init__(self, policy: Policy, names: Sequence[str] | str | None, horizon: int) -> None:
        self._horizon, self._filled = horizon, policy.for_horizon(horizon)
        self._parameters = parameters(self._filled)
        self.slices, self._scales, parts = {}, {}, []
        for name in _chosen(policy, names):
            value = self._parameters[name].value
            self._scales[name] = 1.0 if value is None else float(np.abs(value).max()) or 1.0
            parts.append(np.zeros(1) if value is None else self._free(name, np.ravel(value)))
            end = sum(map(len, parts))
            self.slices[name] = slice(end - len(parts[-1]), end)
        self.start = np.concatenate(parts)

    def traced(self, point: jax.Array) -> Policy:
        return unchecked_replace(self._filled, self.values(point, jnp))

    def policy(self, point: np.ndarray) -> Policy | None:
        """The policy at a point, or None if its parameters contradict each other there."""
        try:
            policy = self._filled.replace(**self.values(point, np))
            policy.for_horizon(self._horizon)
        except ValueError:
            return None
        return policy

    def values(self, point: Float[AnyArray, " coordinates"], numpy: ModuleType) -> dict[str, Any]:
        values = {}
        for name, where in self.slices.items():
            _, start, declared = self._parameters[name]
            valid = declared.valid
            free = point[where].reshape(np.shape(start)) if np.ndim(start) else point[where.start]
            # Further out, float32 would round onto a limit.
            bounded = numpy.clip(
                free, -25 if valid.low == 0 else -12, 25 if valid.high == math.inf else 12
            )
            match math.isfinite(valid.low), math.isfinite(valid.high):
                case True, True:
                    values[name] = valid.low + (valid.high - valid.low) / (1 + numpy.exp(-bounded))
                case True, False:
                    values[name] = valid.low + numpy.exp(bounded)
                case False, True:
                    values[name] = valid.high - numpy.exp(-bounded)
                case _:
                    values[name] = free * self._scales[name]
        return values

    def _free(self, name: str, value: np.ndarray) -> np.ndarray:
        valid = self._parameters[name].declared.valid
        if not (math.isfinite(valid.low) or math.isfinite(valid.high)):
            return value / self._scales[name]

        def log_distance(limit: float) -> np.ndarray:
            distance = np.abs(value - limit) if math.isfinite(limit) else np.ones_like(value)
            # A start on a limit moves inside.
            return np.log(np.where(distance > 0, distance, 0.01))

        return log_distance(valid.low) - log_distance(valid.high)


def _chosen(policy: Policy, names: Sequence[str] | str | None) -> list[str]:
    """The parameters that `names` stand for. A container's name stands for all its numbers."""
    tunable = {
        name: each
        for name, each in parameters(policy).items()
        if not each.declared.static and not callable(each.value)
    }
    if names is None:
        names = [name for name, each in tunable.items() if each.declared.tune]
    if not names:
        hint = "; a field can be tuned if it is declared with jaxbandit.param"
        if tunable:
            hint = f" by default; name one of {', '.join(tunable)} in params"
        raise ValueError(f"{type(policy).__name__} has no parameter to tune{hint}")
    chosen = []
    for asked in [names] if isinstance(names, str) else names:
        within = [
            name
            for name, (path, _, declared) in tunable.items()
            if path == asked
            or (path.startswith(f"{asked}.") and (declared is DATA or declared.tune))
        ]
        if not within:
            checks.one_of("params", asked, list(tunable))
        chosen += within or [asked]
    return list(dict.fromkeys(chosen))
