"""What a policy may know: the problem and its own observations, never the true means."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.model.schedule import Schedule

FAMILIES = ("bernoulli", "gaussian")


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Problem:
    """What is known before the first item.

    Attributes:
        family: "bernoulli" or "gaussian".
        sd: One per arm. For Bernoulli arms it is 1/2, the largest possible.
    """

    family: str = dataclasses.field(metadata={"static": True})
    sd: Any
    schedule: Schedule

    @property
    def arms(self) -> int:
        return len(self.sd)

    @property
    def horizon(self) -> Any:
        return self.schedule.horizon


@dataclasses.dataclass(frozen=True)
class Seen:
    """One replication so far.

    Attributes:
        counts: Items per arm, exactly (int32). Formulas should use `n`, which cannot overflow.
        totals: Reward per arm: int32 for Bernoulli arms, float32 for Gaussian ones.
        step: The number of steps so far.
        items: The number of items so far.
        state: The policy's own, from `init` and `update`.
    """

    problem: Problem
    counts: Array
    totals: Array
    step: Array
    items: Array
    state: Any = None

    @property
    def family(self) -> str:
        return self.problem.family

    @property
    def arms(self) -> int:
        return self.problem.arms

    @property
    def sd(self) -> Array:
        return jnp.asarray(self.problem.sd)

    @property
    def horizon(self) -> Array:
        """The horizon N, as a float."""
        return jnp.asarray(self.problem.horizon, jnp.float32)

    @property
    def t(self) -> Array:
        """The items so far plus one, as a float."""
        return jnp.asarray(self.items, jnp.float32) + 1

    @property
    def n(self) -> Array:
        """Items per arm, as floats."""
        return self.counts.astype(jnp.float32)

    @property
    def means(self) -> Array:
        """Sample means; NaN for an untried arm."""
        return self.totals.astype(jnp.float32) / self.n

    @property
    def lag(self) -> Array:
        """The items by which each arm trails the most played. As scores, these alternate."""
        return self.counts.max() - self.counts

    def excess(self, level: Any) -> Array:
        """Sample means minus `level`, with 4 of 5 against 0.8 exactly zero on any hardware."""
        excess = self.means - level
        # A GPU's division may be two units off in the last place.
        return jnp.where(jnp.abs(excess) <= 3e-7 * jnp.abs(level), 0, excess)
