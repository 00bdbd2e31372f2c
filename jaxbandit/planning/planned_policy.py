"""The policy that a plan's file describes: `Adaptive` on the stages and boundary written there."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxbandit.model.schedule import Schedule
from jaxbandit.model.seen import Problem
from jaxbandit.numerics.precision import AnyArray
from jaxbandit.policies.batched import Adaptive


class BoundaryByShare(NamedTuple):
    """A boundary for counts that need not be the planned ones: it goes by the first arm's share."""

    shares: Float[AnyArray, "batches states"]
    limit: Float[AnyArray, "batches states"]

    def at(self, decision: Int[Array, ""], first: Array, items: Array) -> Float[Array, ""]:
        row = jnp.clip(decision, 0, len(self.limit) - 1)
        shares, limit = jnp.asarray(self.shares)[row], jnp.asarray(self.limit)[row]
        return jnp.interp(first / items, shares, limit)


class Planned(Adaptive):
    """Solving for the boundary again would be slow, and could round it otherwise on this machine.

    Attributes:
        screened: The items used by the end of each screening stage.
        limits: A row for each batch, padded with its last value.
    """

    screened: tuple[int, ...]
    limits: np.ndarray

    @classmethod
    def of(cls, policy: Adaptive, looks: list[int], boundary: list[list[float]]) -> "Planned":
        limits = np.array([np.pad(row, (0, len(boundary) - len(row)), "edge") for row in boundary])
        return cls(alpha=policy.alpha, batches=len(limits), screened=tuple(looks), limits=limits)

    def for_horizon(self, horizon: int) -> "Planned":
        return self

    def schedule(self, horizon: int, whole: bool) -> Schedule:
        # Only the number of looks is read: real stages need not have the planned sizes.
        return Schedule(horizon, looks=len(self.screened))

    def prepare(self, problem: Problem) -> BoundaryByShare:  # type: ignore[override]
        screened, done = self.screened[-1], np.arange(self.batches)
        size = (problem.horizon - screened) / self.batches
        return BoundaryByShare(
            (screened / 2 + size * done) / (screened + size * done[:, None]), self.limits
        )
